#include "GPU/Kernels/Nodes.h"

#include "GPU/Shaders/Numbers.h"
#include "Kernels/Iteration.h"
#include "Support/Bug.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir;

namespace tenon::gpu {

using tuned::FlatNode, tuned::Linear, tuned::maskOf;
using Kind = tuned::NodeBase::Kind;

SmallVector<Scalar> digitsOf(Shader &shader, Scalar position,
                             ArrayRef<Dim> sizes) {
  SmallVector<Scalar> radices;
  for (const Dim &size : sizes)
    radices.push_back(radices.empty() ? position : shader.count(size));
  return tuned::digitsOf(position, radices);
}

Nodes Nodes::at(ArrayRef<int> loops, Scalar position) const {
  Nodes inner = *this;
  Dims extents = llvm::map_to_vector<4>(
      loops, [&](int loop) { return stage->extent(loop); });
  for (auto [loop, counter] :
       llvm::zip(loops, digitsOf(*shader, position, extents)))
    inner.counters[loop] = counter;
  return inner;
}

SmallVector<Steps> Nodes::stepsOf(ArrayRef<int> loops, Steps from) const {
  if (loops.empty())
    return {from};
  SmallVector<Steps> all;
  for (int64_t step : llvm::seq(*stage->extent(loops[0]).constant())) {
    from[loops[0]] = step;
    all.append(stepsOf(loops.drop_front(), from));
  }
  return all;
}

/// Equal for the steps at which the node has the same value. A load is known by
/// its offset, since overlapping windows reach one element from several points.
Nodes::Key Nodes::keyOf(int node, const Steps &steps) const {
  const FlatNode &own = stage->nodes[node];
  Steps relevant = steps;
  int64_t offset = 0;
  for (int loop : llvm::seq<int>(steps.size())) {
    std::optional<int64_t> step = own.access.step(loop).constant();
    if (own.isPlainLoad() && step)
      offset += *step * steps[loop];
    if ((own.isPlainLoad() && step) || !(dependences[node] & maskOf(loop)))
      relevant[loop] = 0;
  }
  relevant.push_back(offset);
  return {node, relevant};
}

Scalar Nodes::value(int node, const Steps &steps) {
  Key key = keyOf(node, steps);
  if (auto found = known.find(key); found != known.end())
    return found->second;
  Scalar result = compute(node, steps);
  return known[key] = result;
}

void Nodes::bind(int node, const Steps &steps, Scalar value) {
  known[keyOf(node, steps)] = value;
}

Nodes::Place Nodes::placeOf(const Linear &index, const Steps &steps) const {
  Place place{shader->count(index.offset.isConstant() ? 0 : index.offset),
              index.offset.constant().value_or(0)};
  for (const auto &[loop, step] : index.terms)
    if (!counters[loop].isNull())
      place.computed = place.computed + counters[loop] * shader->count(step);
  for (const auto &[loop, step] : index.terms)
    if (step.isConstant())
      place.offset += *step.constant() * steps[loop];
    else if (steps[loop])
      place.computed = place.computed + shader->count(step) * steps[loop];
  return place;
}

Scalar Nodes::position(const Linear &index, const Steps &steps) const {
  Place place = placeOf(index, steps);
  return place.computed + place.offset;
}

Memory Nodes::memoryOf(const tuned::Buffer *buffer) const {
  auto [memory, use] = bindings->at(buffer);
  return shader->memory(memory, use);
}

/// The elements that one load takes: neighbours that the unrolled loops reach,
/// as far as their place is sure to be a multiple of their number.
int64_t Nodes::loadWidth(const FlatNode &load) const {
  const Linear &address = load.access.address;
  int64_t bytes = elementBytes(load.type), span = 1;
  for (bool grew = true; std::exchange(grew, false);)
    for (const auto &[loop, step] : address.terms)
      if (counters[loop].isNull() && step == span) {
        span *= *stage->extent(loop).constant();
        grew = true;
      }
  for (int64_t width = 16 / bytes; bytes <= 4 && width * bytes >= 4; width /= 2)
    if (span % width == 0 &&
        (address.offset.isConstant() || exactQuotient(address.offset, width)) &&
        llvm::all_of(address.terms, [&](const auto &term) {
          return (counters[term.first].isNull() && term.second.isConstant()) ||
                 exactQuotient(term.second, width);
        }))
      return width;
  return 1;
}

Scalar Nodes::load(int number, const Steps &steps) {
  const FlatNode &node = stage->nodes[number];
  auto [computed, offset] = placeOf(node.access.address, steps);
  Memory memory = memoryOf(node.access.buffer);
  int64_t width = loadWidth(node);
  if (width == 1)
    return memory.load(computed, offset);
  int64_t within = llvm::mod(offset, width);
  Key key = keyOf(number, steps), neighbour = key;
  neighbour.second.back() -= within;
  for (Scalar bits : memory.loadBits(computed, offset - within, width)) {
    known[neighbour] = fromBits(bits, node.type, stage->reduction() >= 0);
    ++neighbour.second.back();
  }
  return known[key];
}

/// A kernel runs before the checks on its indices are read, so it keeps within
/// the buffer by itself.
Scalar Nodes::gather(const FlatNode &node, const Steps &steps) {
  const tuned::Buffer &buffer = *node.access.buffer;
  Scalar place = position(node.access.address, steps);
  for (auto [operand, axis] : llvm::zip(node.operands, node.gatheredAxes))
    place = place + cast(value(operand, steps), place.type()) *
                        shader->count(buffer.strides()[axis]);
  Scalar last = shader->count(max(product(buffer.shape) - 1, 0));
  return memoryOf(&buffer).load(min(place.asUnsigned(), last));
}

Scalar Nodes::compute(int number, const Steps &steps) {
  const FlatNode &node = stage->nodes[number];
  if (node.kind == Kind::Constant)
    return heldConstant(mlir::cast<TypedAttr>(node.attribute));
  if (node.kind == Kind::Outer)
    return shader->outer(node.outer);
  if (node.kind == Kind::Load)
    return node.isPlainLoad() ? load(number, steps) : gather(node, steps);
  if (node.kind == Kind::Index) {
    // Unlike an address, it may need all 64 bits.
    Scalar sum = shader->wide(node.index.offset);
    for (const auto &[loop, step] : node.index.terms)
      sum = sum + shader->wide(step) *
                      (counters[loop].isNull()
                           ? steps[loop]
                           : cast(counters[loop].asUnsigned(), sum.type())
                                 .asUnsigned(false));
    return sum;
  }
  invariant(node.kind == Kind::Apply,
            "a reduction is used before it is computed");
  return apply(node, stage->nodes[node.operands[0]].type,
               llvm::map_to_vector(node.operands, [&](int operand) {
                 return value(operand, steps);
               }));
}

void Nodes::store(const Steps &steps) {
  for (const FlatStage::Store &store : stage->stores) {
    auto [computed, offset] = placeOf(store.access.address, steps);
    memoryOf(store.access.buffer)
        .store(value(store.value, steps), computed, offset);
  }
}

} // namespace tenon::gpu
