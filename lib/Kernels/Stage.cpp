#include "Kernels/Stage.h"

using namespace mlir;

namespace tenon::tuned {

Linear Linear::loop(int number) {
  Linear counter;
  counter.terms.emplace_back(number, 1);
  return counter;
}

Dim Linear::step(int loop) const {
  for (const auto &[number, step] : terms)
    if (number == loop)
      return step;
  return 0;
}

std::optional<int> Linear::asLoop() const {
  if (terms.size() == 1 && terms[0].second == 1)
    return terms[0].first;
  return std::nullopt;
}

uint64_t Linear::loops() const {
  return maskOf(llvm::to_vector(llvm::make_first_range(terms)));
}

Linear Linear::substitute(ArrayRef<Linear> loops) const {
  Linear result(offset);
  for (const auto &[number, step] : terms)
    result = std::move(result) + loops[number] * step;
  return result;
}

Linear operator+(Linear a, const Linear &b) {
  a.offset += b.offset;
  for (const auto &term : b.terms) {
    auto *place = llvm::partition_point(
        a.terms, [&](const auto &own) { return own.first < term.first; });
    if (place == a.terms.end() || place->first != term.first)
      a.terms.insert(place, term);
    else if ((place->second += term.second) == 0)
      a.terms.erase(place);
  }
  return a;
}

Linear operator*(const Linear &a, const Dim &factor) {
  Linear result(a.offset * factor);
  if (factor != 0)
    for (const auto &[number, step] : a.terms)
      result.terms.emplace_back(number, step * factor);
  return result;
}

uint64_t maskOf(ArrayRef<int> loops) {
  uint64_t mask = 0;
  for (int loop : loops)
    mask |= uint64_t(1) << loop;
  return mask;
}

void sortByStep(SmallVectorImpl<int> &loops, const Linear &address) {
  auto key = [&](int loop) {
    return std::pair(-std::abs(address.step(loop).estimate(256)), loop);
  };
  llvm::sort(loops, [&](int a, int b) { return key(a) < key(b); });
}

int64_t Buffer::stripWidth() const {
  // What follows the axis is inside one of a strip's columns.
  int64_t column = elementBytes(element);
  for (const Dim &size : ArrayRef(shape).drop_front(stripAxis + 1))
    column *= *size.constant();
  return kStripBytes / column;
}

Dims Buffer::storedShape() const {
  Dims sizes = shape;
  for (auto [position, axis] : llvm::enumerate(order))
    sizes[position] = shape[axis];
  if (stripAxis >= 0) {
    sizes[stripAxis] = stripWidth();
    sizes.insert(sizes.begin() + firstInStrip,
                 ceilDiv(shape[stripAxis], stripWidth()));
  }
  return sizes;
}

Dims Buffer::strides() const {
  Dims sizes = storedShape(), result(shape.size() + 1);
  Dim stride = 1;
  for (int position = int(sizes.size()) - 1; position >= 0; --position) {
    size_t axis = order.empty() ? position : order[position];
    if (stripAxis >= 0 && position >= firstInStrip)
      axis = position == firstInStrip ? shape.size() : position - 1;
    result[axis] = stride;
    stride *= sizes[position];
  }
  return result;
}

uint64_t Access::loops() const {
  uint64_t mask = 0;
  for (const Linear &index : indices)
    mask |= index.loops();
  return mask;
}

Linear Access::address() const {
  Linear sum;
  for (auto [index, stride] : llvm::zip(indices, buffer->strides()))
    sum = std::move(sum) + index * stride;
  return sum;
}

Linear Stage::addLoop(const Dim &extent, bool isReduction) {
  loops.push_back({extent, isReduction});
  return extent == 1 ? Linear() : Linear::loop(int(loops.size()) - 1);
}

int Stage::add(Node node) {
  auto same = llvm::find(nodes, node);
  if (same == nodes.end())
    same = nodes.insert(same, std::move(node));
  return int(same - nodes.begin());
}

int Stage::load(const Access &access) {
  return add({.kind = Node::Kind::Load,
              .type = access.buffer->element,
              .access = access});
}

int Stage::constant(TypedAttr value) {
  return add({.kind = Node::Kind::Constant,
              .type = value.getType(),
              .attribute = value});
}

int Stage::copy(const Stage &from, int root, ArrayRef<Linear> loops,
                llvm::SmallDenseMap<int, int> &known) {
  if (auto found = known.find(root); found != known.end())
    return found->second;
  Node node = from.nodes[root];
  for (int &operand : node.operands)
    operand = copy(from, operand, loops, known);
  for (Linear &index : node.access.indices)
    index = index.substitute(loops);
  return known[root] = add(std::move(node));
}

SmallVector<Linear> Stage::counters() const {
  return llvm::map_to_vector(llvm::seq<int>(loops.size()), [&](int loop) {
    return loops[loop].extent == 1 ? Linear() : Linear::loop(loop);
  });
}

void Stage::prune() {
  Stage pruned = shell();
  llvm::SmallDenseMap<int, int> known;
  SmallVector<Linear> same = counters();
  for (Store &store : stores)
    store.value = pruned.copy(*this, store.value, same, known);
  nodes = std::move(pruned.nodes);
}

void Stage::forEachAccess(function_ref<void(Access &)> visit) {
  for (Node &node : nodes)
    if (node.kind == Node::Kind::Load || node.kind == Node::Kind::Index)
      visit(node.access);
  for (Store &store : stores)
    visit(store.access);
}

void Stage::substitute(int loop, const Linear &replacement) {
  SmallVector<Linear> all = counters();
  all[loop] = replacement;
  forEachAccess([&](Access &access) {
    for (Linear &index : access.indices)
      index = index.substitute(all);
  });
}

int Stage::split(int loop, const Dim &outer, const Dim &inner) {
  Linear within = addLoop(inner, loops[loop].isReduction);
  loops[loop].extent = outer;
  substitute(loop, counters()[loop] * inner + within);
  return int(loops.size()) - 1;
}

SmallVector<Buffer *> Stage::inputs() const {
  SmallVector<Buffer *> buffers;
  for (const Node &node : nodes)
    if (node.access.buffer && !llvm::is_contained(buffers, node.access.buffer))
      buffers.push_back(node.access.buffer);
  if (onlyIfNaN)
    buffers.push_back(onlyIfNaN);
  if (pruned)
    buffers.append({pruned->positions, pruned->coordinates, pruned->values});
  return buffers;
}

int Stage::reduction() const {
  for (auto [index, node] : llvm::enumerate(nodes))
    if (node.kind == Node::Kind::Reduce)
      return int(index);
  return -1;
}

SmallVector<int> Stage::activeLoops(bool isReduction) const {
  SmallVector<int> found;
  for (auto [number, loop] : llvm::enumerate(loops))
    if (loop.isReduction == isReduction && loop.extent != 1)
      found.push_back(int(number));
  return found;
}

Dim Stage::count(ArrayRef<int> chosen) const {
  Dim total = 1;
  for (int loop : chosen)
    total *= loops[loop].extent;
  return total;
}

std::vector<uint64_t> Stage::dependences() const {
  std::vector<uint64_t> masks;
  for (const Node &node : nodes) {
    uint64_t mask = node.access.loops();
    for (int operand : node.operands)
      mask |= masks[operand];
    if (node.kind == Node::Kind::Reduce)
      mask = maskOf(activeLoops(false));
    masks.push_back(mask);
  }
  return masks;
}

std::vector<bool> Stage::needs(int root) const {
  std::vector<bool> needed(nodes.size());
  for (int node = root; node >= 0; --node)
    if (node == root || needed[node]) {
      needed[node] = true;
      for (int operand : nodes[node].operands)
        needed[operand] = true;
    }
  return needed;
}

bool Stage::isView() const { return nodes.size() == 1 && stores.size() == 1; }

void replaceNode(Stage &stage, int old, int replacement) {
  Stage result = stage.shell();
  llvm::SmallDenseMap<int, int> before, after;
  SmallVector<Linear> same = stage.counters();
  after[old] = result.copy(stage, replacement, same, before);
  for (const Store &store : stage.stores)
    result.stores.push_back(
        {store.access, result.copy(stage, store.value, same, after)});
  stage = std::move(result);
}

Stage Stage::flattened() const {
  Stage flat = *this;
  uint64_t pinned = 0;
  SmallVector<Linear *> indices;
  flat.forEachAccess([&](Access &access) {
    if (const Buffer *buffer = access.buffer) {
      if (buffer->stripAxis >= 0) {
        access.stripLoop = *access.indices[buffer->stripAxis].asLoop();
        access.stripStride = buffer->strides().back();
        pinned |= maskOf(access.stripLoop);
      }
      access.indices = {access.address()};
    }
    indices.push_back(&access.indices[0]);
  });

  auto merge = [&](int outer, int inner) {
    Dim &extent = flat.loops[inner].extent;
    if (outer == inner || extent == 1 || flat.loops[outer].extent == 1 ||
        (pinned & maskOf({outer, inner})) ||
        !llvm::all_of(indices, [&](const Linear *index) {
          return index->step(outer) == index->step(inner) * extent;
        }))
      return false;
    extent *= std::exchange(flat.loops[outer].extent, 1);
    for (Linear *index : indices)
      llvm::erase_if(index->terms,
                     [&](auto &term) { return term.first == outer; });
    return true;
  };
  for (bool isReduction : {false, true})
    for (bool changed = true; std::exchange(changed, false);)
      for (SmallVector<int> active = flat.activeLoops(isReduction);
           int outer : active)
        for (int inner : active)
          changed |= merge(outer, inner);
  return flat;
}

} // namespace tenon::tuned
