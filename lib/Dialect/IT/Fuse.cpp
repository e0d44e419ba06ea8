#include "Dialect/IT/Passes.h"
#include "Dialect/IT/PlannedTree.h"
#include "IR/Diagnostics.h"
#include "Planner/Costs.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"

using namespace mlir;

namespace tenon::it {
namespace {

using planner::kMostInputs;
using planner::kMostLabels;

/// Each merge copies both bodies, so without a bound a long run of statements
/// over the same few tensors would take quadratic time.
constexpr size_t kMostOperations = 256;

size_t operationsIn(ComputeOp statement) {
  return statement.getBody().front().getOperations().size();
}

bool isCheap(ComputeOp statement) {
  constexpr size_t kFewOperations = 8;
  return !statement.getReduction() &&
         operationsIn(statement) <= kFewOperations &&
         llvm::all_of(
             statement.getBody().front().without_terminator(),
             [](Operation &op) {
               return isa<arith::ArithDialect, complex::ComplexDialect>(
                   op.getDialect());
             });
}

bool isWorthJoining(TreeOp tree, unsigned input) {
  PlannedTree planned(tree);
  return !planned.statement.producers[input] ||
         isBetterAbsorbed(planned.statement, input, planned.lengths);
}

bool staysAsFilter(TreeOp tree, unsigned input, ComputeOp producer) {
  // Most producers intersect nothing, and need no tree planned to say so.
  if (llvm::count_if(producer.getTensors().drop_front(),
                     [](Value tensor) { return ta::isSparse(tensor); }) < 2)
    return false;
  PlannedTree planned(tree);
  return isBetterAsFilter(planned.statement, input, planned.lengths);
}

/// A sum of multiples of sums can be one sum.
bool joinsSums(ComputeOp consumer, unsigned input, ComputeOp producer) {
  auto tree = consumer->getParentOfType<TreeOp>();
  bool keepsEntries = ta::isSparse(consumer.getTensors()[input + 1])
                          ? presenceOf(consumer).needs(input)
                          : !ta::isSparse(tree.getType());
  auto isSparse = [](Value tensor) { return ta::isSparse(tensor); };
  return producer.getReduction() == Reduction::Add &&
         consumer.getReduction() == Reduction::Add && keepsEntries &&
         isLinearIn(consumer, input) &&
         tree.getMethod() == ta::MaskMethod::Auto &&
         labelsAround(producer).size() <= kMostLabels &&
         llvm::any_of(producer.getTensors().drop_front(), isSparse) &&
         isWorthJoining(tree, input);
}

/// Whether a producer's labels can simply be replaced by these subscripts.
bool isRenaming(const Access &access) {
  return llvm::all_of(access.subscripts, [](const Subscript &subscript) {
    return subscript.isPlain() ||
           (!isLabel(subscript.index) && subscript.step == 1 &&
            subscript.offset <= 0);
  });
}

/// Rebuilds the tree's body with the producer's in place of one input.
void merge(TreeOp tree, unsigned input, TreeOp source) {
  ComputeOp consumer = resultStatement(tree),
            producer = resultStatement(source);
  SmallVector<Access> inputs = inputsOf(consumer);
  Access produced = targetOf(producer);
  Labels labels = labelsAround(consumer);
  for (Value label : labelsAround(producer))
    if (!produced.uses(label))
      labels.push_back(label);

  Operation *old = &tree.getBody()->front();
  BuilderScope scope(old);
  buildLoops(llvm::map_to_vector(labels, sizeOf), [&](Labels fresh) {
    IRMapping renamed;
    renamed.map(labels, fresh);
    for (auto [own, read] :
         llvm::zip(produced.subscripts, inputs[input].subscripts))
      renamed.map(own.index, renamed.lookupOrDefault(read.index));
    SmallVector<Access> merged;
    for (ComputeOp statement : {consumer, producer})
      for (const Access &access : inputsOf(statement))
        merged.push_back(access.renamed(renamed));
    buildStatement(
        targetOf(consumer).renamed(renamed), merged, consumer.getReduction(),
        [&](ArrayRef<Element> all) {
          Element inner =
              repeatBody(producer, all.drop_front(inputs.size()), renamed);
          SmallVector<Element> outer(all.take_front(inputs.size()));
          outer[input] = inner;
          if (!ta::isSparse(source.getType()) && !producer.getReduction())
            outer[input] = {inner.orZero(), ta::flag(true)};
          Element result = repeatBody(consumer, outer, renamed);
          if (!ta::isSparse(source.getType()) && producer.getReduction())
            result.present = result.present && inner.present;
          return result;
        });
  });
  old->erase();
  if (source.getMethod() != ta::MaskMethod::Auto)
    tree.setMethod(source.getMethod());
  source.erase();
}

bool fuseOneInput(TreeOp tree) {
  ComputeOp consumer = resultStatement(tree);
  for (auto [input, access] : llvm::enumerate(inputsOf(consumer))) {
    TreeOp source = soleProducer(consumer, access);
    if (!source || !isRenaming(access))
      continue;
    ComputeOp producer = resultStatement(source);
    // A loop that the input does not vary with repeats its work. That can still
    // be less than storing a sparse tensor, or all of a sampled one, if the
    // work is a few products.
    if (!llvm::all_of(labelsAround(consumer),
                      [&](Value label) { return access.uses(label); }) &&
        !(access.isPermutation() && isCheap(producer) &&
          (source->hasAttr(ta::kSampled) ||
           (ta::isSparse(access.tensor) && isWorthJoining(tree, input)))))
      continue;
    if (consumer.getTensors().size() + producer.getTensors().size() >
            kMostInputs ||
        operationsIn(consumer) + operationsIn(producer) > kMostOperations ||
        (producer.getReduction() ? !joinsSums(consumer, input, producer)
                                 : staysAsFilter(tree, input, producer)))
      continue;
    merge(tree, input, source);
    return true;
  }
  return false;
}

} // namespace

void fuse(func::FuncOp function) {
  // A tree erases only trees before it.
  for (TreeOp tree : collect<TreeOp>(function))
    while (isSimple(tree) && fuseOneInput(tree))
      ;
}

} // namespace tenon::it
