#include "Dialect/IT/LoopCost.h"
#include "Dialect/IT/Passes.h"
#include "Dialect/IT/Tree.h"
#include "Dialect/TA/Estimates.h"

using namespace mlir;

namespace tenon::it {
namespace {

/// Each level of producers multiplies the plans to weigh.
constexpr int kDeepestProducer = 2;

class LoopOrderer {
public:
  explicit LoopOrderer(TreeOp tree) : tree(tree) {}

  /// Gives the trees that it took in.
  SmallVector<TreeOp> run() {
    ComputeOp root = resultStatement(tree);
    numberLabels(root, 0);
    std::vector<double> lengths;
    for (auto [label, size] : llvm::enumerate(sizes))
      lengths.push_back(ta::typicalSize(size).value_or(
          structural.contains(label) ? ta::kLongLabel : ta::kShortLabel));
    std::unique_ptr<PlannedStatement> statement = describe(root, lengths);
    LoopPlan plan = planLoops(*statement, lengths);

    Operation *old = &tree.getBody()->front();
    BuilderScope scope(old);
    build(root, plan, 0, tree.getBody()->getArgument(0), Labels(sizes.size()),
          inputsOf(root));
    old->erase();
    return absorbed;
  }

private:
  /// A producer's result has the numbers that its consumer reads it with.
  void numberLabels(ComputeOp statement, int nesting) {
    for (Value label : labelsAround(statement)) {
      if (numbers.try_emplace(label, sizes.size()).second)
        sizes.push_back(sizeOf(label));
      for (const Access &access : accessesOf(statement))
        if (access.isStructural(label))
          structural.insert(numbers[label]);
    }
    for (const Access &input : inputsOf(statement)) {
      TreeOp source = soleProducer(statement, input);
      if (!source || nesting == kDeepestProducer || !input.isPermutation())
        continue;
      ComputeOp producer = producers[input.tensor] = resultStatement(source);
      Access produced = targetOf(producer);
      for (auto [own, read] :
           llvm::zip(produced.subscripts, input.subscripts)) {
        int number = numbers[read.index];
        numbers[own.index] = number;
      }
      numberLabels(producer, nesting + 1);
    }
  }

  StoredOperand describe(const Access &access, Value tensor,
                         ArrayRef<double> lengths) {
    StoredOperand operand;
    Format format = access.format();
    SmallVector<double> shape;
    for (const Subscript &subscript : access.subscripts)
      shape.push_back(
          isLabel(subscript.index) ? lengths[numbers[subscript.index]] : 1);
    operand.entries = ta::typicalEntries(tensor, shape);
    for (auto [level, stored] : llvm::enumerate(format)) {
      Value index = access.subscripts[stored.dimension].index;
      int label =
          isLabel(index) && !operand.has(numbers[index]) ? numbers[index] : -1;
      operand.levels.push_back({label, !stored.hasCoordinates()});
      if (int64_t(level) >= format.sparseDepth())
        operand.entries =
            std::max(1.0, operand.entries / shape[stored.dimension]);
    }
    return operand;
  }

  std::unique_ptr<PlannedStatement> describe(ComputeOp statement,
                                             ArrayRef<double> lengths) {
    auto planned = std::make_unique<PlannedStatement>();
    auto owner = statement->getParentOfType<TreeOp>();
    for (Value label : labelsAround(statement))
      planned->labels.push_back(numbers[label]);
    planned->target = describe(targetOf(statement), owner, lengths);
    planned->presence = presenceOf(statement);
    for (const Access &input : inputsOf(statement)) {
      planned->inputs.push_back(describe(input, input.tensor, lengths));
      ComputeOp producer = producers.lookup(input.tensor);
      planned->producers.push_back(producer ? describe(producer, lengths)
                                            : nullptr);
    }
    if (owner.getMethod() != ta::MaskMethod::Auto)
      planned->wanted = owner.getMethod() == ta::MaskMethod::Push
                            ? Placement::Row
                            : Placement::Scalar;
    return planned;
  }

  /// Builds the plan from `depth` on; `labels` has those of the loops so far.
  void build(ComputeOp statement, const LoopPlan &plan, size_t depth,
             Value target, Labels labels, SmallVector<Access> inputs) {
    size_t next = plan.order.size();
    for (auto [input, inner] : llvm::zip(inputs, plan.producers)) {
      if (inner.placement == Placement::Apart)
        continue;
      if (inner.depth == depth)
        input = buildProducer(input, inner, labels);
      if (inner.depth > depth)
        next = std::min(next, inner.depth);
    }
    if (depth == plan.order.size())
      return buildBody(statement, plan, target, labels, inputs);
    ArrayRef<int> loops = ArrayRef(plan.order).slice(depth, next - depth);
    buildLoops(
        llvm::map_to_vector(loops, [&](int label) { return sizes[label]; }),
        [&](Labels fresh) {
          for (auto [label, value] : llvm::zip(loops, fresh))
            labels[label] = value;
          build(statement, plan, next, target, labels, inputs);
        });
  }

  /// Of an access, the subscript that the loops around a producer leave open.
  Access remainder(Value workspace, const Access &access,
                   const LoopPlan &plan) {
    Access row{workspace};
    for (const Subscript &subscript : access.subscripts)
      if (!llvm::is_contained(ArrayRef(plan.order).take_front(plan.depth),
                              numbers[subscript.index]))
        row.subscripts.push_back(subscript);
    return row;
  }

  Access buildProducer(const Access &input, const LoopPlan &plan,
                       const Labels &labels) {
    ComputeOp producer = producers[input.tensor];
    absorbed.push_back(producer->getParentOfType<TreeOp>());
    Access row = remainder({}, input, plan);
    row.tensor = buildWorkspace(
        getElementTypeOrSelf(input.tensor),
        row.subscripts.empty() ? Value() : sizeOf(row.subscripts[0].index));
    build(producer, plan, plan.depth, row.tensor, labels, inputsOf(producer));
    return row;
  }

  void buildBody(ComputeOp statement, const LoopPlan &plan, Value tensor,
                 const Labels &labels, SmallVector<Access> inputs) {
    IRMapping renamed;
    for (Value label : labelsAround(statement))
      renamed.map(label, labels[numbers[label]]);
    Access target = targetOf(statement);
    if (isWorkspace(tensor))
      target = remainder(tensor, target, plan);
    for (Access &input : inputs)
      input = input.renamed(renamed);
    buildStatement(target.renamed(renamed), inputs, statement.getReduction(),
                   [&](ArrayRef<Element> in) {
                     // What was a dense tensor keeps an entry everywhere.
                     SmallVector<Element> elements(in);
                     for (auto [element, was] : llvm::zip(
                              elements, statement.getTensors().drop_front()))
                       if (!ta::isSparse(was))
                         element.present = ta::flag(true);
                     return repeatBody(statement, elements, renamed);
                   });
  }

  TreeOp tree;
  DenseMap<Value, int> numbers;
  SmallVector<Value> sizes;
  DenseSet<int> structural;
  DenseMap<Value, ComputeOp> producers;
  SmallVector<TreeOp> absorbed;
};

} // namespace

void orderLoops(func::FuncOp function) {
  SetVector<Operation *> trees;
  function.walk([&](TreeOp tree) {
    if (isSimple(tree))
      trees.insert(tree);
  });
  // Consumers first, since they decide on their producers.
  while (!trees.empty())
    for (TreeOp absorbed :
         LoopOrderer(mlir::cast<TreeOp>(trees.pop_back_val())).run()) {
      trees.remove(absorbed);
      absorbed.erase();
    }
}

} // namespace tenon::it
