#include "Graph/IR/Nest.h"

#include "Support/Bug.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

#include <bit>

using namespace mlir;

namespace tenon::tuned {

using Kind = NodeBase::Kind;

TypedAttr NodeBase::identity() const {
  invariant(kind == Kind::Reduce, "only a reduction has an identity");
  if (isa<FloatType>(type)) {
    double identity = reducesBy<arith::MulFOp>()       ? 1
                      : reducesBy<arith::MaximumFOp>() ? -INFINITY
                      : reducesBy<arith::MinimumFOp>() ? INFINITY
                                                       : 0;
    return FloatAttr::get(type, identity);
  }
  unsigned bits = type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
  APInt identity(bits, reducesBy<arith::MulIOp>());
  if (reducesBy<arith::MaxSIOp>())
    identity = APInt::getSignedMinValue(bits);
  if (reducesBy<arith::MinSIOp>())
    identity = APInt::getSignedMaxValue(bits);
  if (reducesBy<arith::MinUIOp>() || reducesBy<arith::AndIOp>())
    identity = APInt::getAllOnes(bits);
  return IntegerAttr::get(type, identity);
}

template <typename A>
SmallVector<int> Nest<A>::activeLoops(bool isReduction) const {
  SmallVector<int> found;
  for (auto [number, loop] : llvm::enumerate(loops))
    if (loop.isReduction == isReduction && !loop.isInner && loop.extent != 1)
      found.push_back(int(number));
  return found;
}

template <typename A> SmallVector<int> Nest<A>::innerLoops() const {
  return llvm::filter_to_vector(llvm::seq<int>(loops.size()), [&](int loop) {
    return loops[loop].isInner && extent(loop) != 1;
  });
}

template <typename A> Dim Nest<A>::count(ArrayRef<int> chosen) const {
  Dim total = 1;
  for (int loop : chosen)
    total *= extent(loop);
  return total;
}

template <typename A> SmallVector<Linear> Nest<A>::counters() const {
  return llvm::map_to_vector(llvm::seq<int>(loops.size()), [&](int loop) {
    return extent(loop) == 1 ? Linear() : Linear::loop(loop);
  });
}

template <typename A> int Nest<A>::firstOf(Kind kind) const {
  for (auto [number, node] : llvm::enumerate(nodes))
    if (node.kind == kind)
      return int(number);
  return -1;
}

template <typename A> int Nest<A>::multiplication() const {
  int sum = reduction();
  if (sum < 0)
    return -1;
  int number = nodes[sum].operands[0];
  if (nodes[sum].sumsBlocks)
    while (!nodes[number].template is<arith::MulIOp>())
      number = nodes[number].operands[0];
  return nodes[number].template is<arith::MulFOp, arith::MulIOp>() ? number
                                                                   : -1;
}

template <typename A> int Nest<A>::widenedLoad(int side) const {
  if (multiplication() < 0)
    return -1;
  auto onlyWidens = [&](const NodeBase &node) {
    return node.is<arith::ExtFOp, arith::ExtSIOp, arith::ExtUIOp>() ||
           (node.is<arith::MulFOp>() && nodes[reduction()].isBalanced) ||
           (node.is<arith::XOrIOp>() &&
            nodes[node.operands[1]].kind == Kind::Constant);
  };
  int number = factor(side);
  while (onlyWidens(nodes[number]))
    number = nodes[number].operands[0];
  return nodes[number].isPlainLoad() ? number : -1;
}

template <typename A> int Nest<A>::factorLoad(int side) const {
  int main = widenedLoad(side);
  if (main >= 0 || multiplication() < 0 || !constants()[factor(side)])
    return main;
  std::vector<uint64_t> masks = dependences();
  uint64_t parallel = masks[factor(side)] & maskOf(parallelLoops());
  auto rank = [&](int load) {
    return std::pair(std::popcount(masks[load]),
                     nodes[load].access.buffer->constant->bytes);
  };
  for (auto [number, isNeeded] : llvm::enumerate(needs(factor(side))))
    if (isNeeded && nodes[number].kind == Kind::Load &&
        !(parallel & ~nodes[number].access.loops()) &&
        (main < 0 || rank(int(number)) > rank(main)))
      main = int(number);
  return main;
}

template <typename A> bool Nest<A>::hasPlainFactors() const {
  return multiplication() >= 0 && !nodes[reduction()].sumsBlocks &&
         nodes[factor(0)].isPlainLoad() && nodes[factor(1)].isPlainLoad();
}

template <typename A> uint64_t Nest<A>::blockLoops() const {
  if (!nodes[reduction()].sumsBlocks)
    return 0;
  std::vector<uint64_t> masks = dependences();
  uint64_t mask = masks[nodes[nodes[reduction()].operands[0]].operands[1]];
  if (int offset = blockOffset(); offset >= 0)
    mask |= masks[nodes[offset].operands[1]];
  return mask & maskOf(reductionLoops());
}

template <typename A> int Nest<A>::blockOffset() const {
  const NodeBase &sum = nodes[reduction()];
  if (!sum.sumsBlocks)
    return -1;
  const NodeBase &real = nodes[nodes[sum.operands[0]].operands[0]],
                 &total = nodes[real.operands[0]];
  return total.is<arith::AddIOp>() ? total.operands[1] : -1;
}

template <typename A> bool Nest<A>::isFill() const {
  return llvm::none_of(nodes, [&](const Node &node) {
    return node.kind == Kind::Load &&
           (output()->isWhole || !node.isPlainLoad() || node.access.loops() ||
            parallelLoops().empty());
  });
}

template <typename A> std::vector<bool> Nest<A>::constants() const {
  std::vector<bool> known;
  for (const Node &node : nodes)
    known.push_back(
        node.kind != Kind::Outer && node.kind != Kind::Reduce &&
        node.kind != Kind::InnerSum && node.kind != Kind::Softmax &&
        (node.kind != Kind::Load || node.access.buffer->constant) &&
        llvm::all_of(node.operands, [&](int input) { return known[input]; }));
  return known;
}

template <typename A> std::vector<uint64_t> Nest<A>::dependences() const {
  std::vector<uint64_t> masks;
  for (const Node &node : nodes) {
    uint64_t mask = node.access.loops() | node.index.loops();
    for (int operand : node.operands)
      mask |= masks[operand];
    if (node.kind == Kind::Reduce)
      mask = maskOf(parallelLoops());
    if (node.kind == Kind::InnerSum)
      mask &= ~maskOf(innerLoops());
    masks.push_back(mask);
  }
  return masks;
}

template <typename A> std::vector<bool> Nest<A>::needs(int root) const {
  std::vector<bool> needed(nodes.size());
  for (int node = root; node >= 0; --node)
    if (node == root || needed[node]) {
      needed[node] = true;
      for (int operand : nodes[node].operands)
        needed[operand] = true;
    }
  return needed;
}

template <typename A>
Linear Nest<A>::addLoop(const Dim &extent, bool isReduction) {
  invariant(loops.size() < 64, "a stage has more loops than a mask has bits");
  loops.push_back({extent, isReduction});
  return extent == 1 ? Linear() : Linear::loop(int(loops.size()) - 1);
}

template <typename A> int Nest<A>::add(Node node) {
  for (int operand : node.operands)
    invariant(size_t(operand) < nodes.size(), "a new node uses node ", operand,
              ", of ", nodes.size());
  auto same = llvm::find(nodes, node);
  if (same == nodes.end())
    same = nodes.insert(same, std::move(node));
  return int(same - nodes.begin());
}

template <typename A> int Nest<A>::load(const A &access) {
  return add({{Kind::Load, access.buffer->element}, access});
}

template <typename A> int Nest<A>::constant(TypedAttr value) {
  return add(
      {{.kind = Kind::Constant, .type = value.getType(), .attribute = value}});
}

template <typename A>
int Nest<A>::apply(OperationName name, ArrayRef<int> operands) {
  return add({{Kind::Apply, nodes[operands.back()].type,
               SmallVector<int, 2>(operands), name}});
}

template <typename A>
int Nest<A>::copy(const Nest &from, int root, ArrayRef<Linear> loops,
                  llvm::SmallDenseMap<int, int> &known) {
  if (auto found = known.find(root); found != known.end())
    return found->second;
  Node node = from.nodes[root];
  for (int &operand : node.operands)
    operand = copy(from, operand, loops, known);
  for (Linear &index : node.access.linears())
    index = index.substitute(loops);
  if (node.kind == Kind::Index)
    node.index = node.index.substitute(loops);
  return known[root] = add(std::move(node));
}

template <typename A> void Nest<A>::prune() { replace({}); }

template <typename A>
void Nest<A>::replace(ArrayRef<std::pair<int, int>> replacements) {
  Nest rebuilt;
  llvm::SmallDenseMap<int, int> before, after;
  SmallVector<Linear> same = counters();
  for (auto [old, replacement] : replacements)
    after[old] = rebuilt.copy(*this, replacement, same, before);
  for (Store &store : stores)
    store.value = rebuilt.copy(*this, store.value, same, after);
  nodes = std::move(rebuilt.nodes);
}

template <typename A>
void Nest<A>::forEachAccess(function_ref<void(A &)> visit) {
  for (Node &node : nodes)
    if (node.kind == Kind::Load)
      visit(node.access);
  for (Store &store : stores)
    visit(store.access);
}

template <typename A>
void Nest<A>::forEachIndex(function_ref<void(Linear &)> visit) {
  forEachAccess([&](A &access) { llvm::for_each(access.linears(), visit); });
  for (Node &node : nodes)
    if (node.kind == Kind::Index)
      visit(node.index);
}

template <typename A>
void Nest<A>::substitute(int loop, const Linear &replacement) {
  SmallVector<Linear> all = counters();
  all[loop] = replacement;
  forEachIndex([&](Linear &index) { index = index.substitute(all); });
}

template <typename A>
int Nest<A>::split(int loop, const Dim &outer, const Dim &inner) {
  Linear within = addLoop(inner, loops[loop].isReduction);
  loops.back().isInner = loops[loop].isInner;
  loops[loop].extent = outer;
  substitute(loop, counters()[loop] * inner + within);
  return int(loops.size()) - 1;
}

template <typename A>
void Nest<A>::mergeLoops(ArrayRef<int> chosen, uint64_t fixed) {
  SmallVector<Linear *> indices;
  forEachIndex([&](Linear &index) { indices.push_back(&index); });
  auto merge = [&](int outer, int inner) {
    Dim &length = loops[inner].extent;
    if (outer == inner || length == 1 || extent(outer) == 1 ||
        (fixed & maskOf({outer, inner})) ||
        !llvm::all_of(indices, [&](const Linear *index) {
          return index->step(outer) == index->step(inner) * length;
        }))
      return false;
    length *= std::exchange(loops[outer].extent, 1);
    for (Linear *index : indices)
      llvm::erase_if(index->terms,
                     [&](auto &term) { return term.first == outer; });
    return true;
  };
  for (bool changed = true; std::exchange(changed, false);)
    for (int outer : chosen)
      for (int inner : chosen)
        changed |= merge(outer, inner);
}

template <typename A>
void Nest<A>::narrow(int loop, const Dim &start, const Dim &length) {
  loops[loop].extent = length;
  substitute(loop, counters()[loop] + start);
}

template struct Nest<Access>;
template struct Nest<FlatAccess>;

} // namespace tenon::tuned
