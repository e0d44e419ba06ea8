// A CSR matrix times a vector or a matrix. Each result has a team of threads.
// So that a hub's row holds none of them up, the entries are also cut into
// equal parts, whatever their rows:
//
//   for each part that lies within one row, and each column
//     partial = the sum of its terms
//   for each row and each column
//     result = its terms before and after its whole parts + their partials

#include "GPU/Kernels/SparseRows.h"

#include "Builder/Control.h"
#include "Dialect/IT/Tree.h"
#include "GPU/Kernels/Nodes.h"
#include "GPU/Schedule/Costs.h"
#include "GPU/Shaders/Dispatch.h"
#include "GPU/Shaders/Numbers.h"
#include "IR/Diagnostics.h"
#include "Kernels/GraphTensors.h"
#include "Kernels/Iteration.h"
#include "Support/Sparse.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace tenon::gpu {
namespace {

using it::Access, it::ComputeOp;
using tuned::divide;

constexpr int64_t kPart = cost::kEntriesPart;

tuned::NodeBase nodeOf(Operation &op) {
  return {tuned::NodeBase::Kind::Apply,
          op.getResult(0).getType(),
          {},
          op.getName(),
          op.getPropertiesAsAttribute()};
}

/// Whether shaders can compute the statement from its inputs alone.
bool isComputable(ComputeOp statement) {
  SetVector<Value> outside;
  getUsedValuesDefinedAbove(statement.getBody(), outside);
  auto isHeld = [](Value value) {
    return whyNotHeld(getElementTypeOrSelf(value)).empty();
  };
  return llvm::none_of(outside, it::isLabel) && llvm::all_of(outside, isHeld) &&
         llvm::all_of(statement.getTensors(), isHeld) &&
         llvm::all_of(it::accessesOf(statement),
                      std::mem_fn(&Access::isPlain)) &&
         llvm::all_of(
             statement.getBody().front().without_terminator(),
             [&](Operation &op) {
               return op.getNumResults() == 1 && isHeld(op.getResult(0)) &&
                      (isa<arith::ConstantOp>(op) ||
                       (op.getNumOperands() &&
                        whyNotApplied(nodeOf(op), op.getOperand(0).getType())
                            .empty()));
             });
}

/// `result[row, others...] = last(sum over entry of term(A[row, entry], ...))`,
/// where every other operand is dense.
struct Product {
  static std::optional<Product> match(it::TreeOp tree) {
    SmallVector<ComputeOp> statements = collect<ComputeOp>(tree);
    if (it::updateOf(tree) || ta::isSparse(tree.getType()) ||
        tree.getBackground() != it::Reduction::Add || statements.empty() ||
        statements.size() > 2 || !llvm::all_of(statements, isComputable))
      return std::nullopt;
    Product product{statements.front(), statements.back(),
                    it::targetOf(statements.back())};
    return product.findMatrix() && product.hasOnlyRows()
               ? std::optional(product)
               : std::nullopt;
  }

  bool findMatrix() {
    Value target = it::targetOf(sum).tensor;
    for (ComputeOp statement : {sum, last})
      for (auto [number, input] : llvm::enumerate(it::inputsOf(statement))) {
        if (statement != sum && input.tensor == target)
          continue;
        if (it::isWorkspace(input.tensor))
          return false;
        if (!ta::isSparse(input.tensor))
          continue;
        // The term has to be there just where the matrix has an entry.
        if (statement != sum || formatName(input.format()) != "CSR" ||
            it::yieldOf(sum).present.value() !=
                sum.getBody().getArgument(2 * number + 1))
          return false;
        matrix = input;
      }
    return matrix.tensor && sum.getReduction() == it::Reduction::Add &&
           (sum == last ||
            (it::targetOf(sum).subscripts.empty() && !last.getReduction()));
  }

  /// Whether the loops are the result's, and one along a row's entries.
  bool hasOnlyRows() {
    for (const it::Subscript &subscript : result.subscripts)
      if (subscript.index != row())
        others.push_back(subscript.index);
    size_t rank = result.subscripts.size();
    return result.isPermutation() && result.uses(row()) &&
           !result.uses(entry()) && it::labelsAround(sum).size() == rank + 1 &&
           (sum == last || it::labelsAround(last).size() == rank) &&
           llvm::all_of(others, [&](Value label) {
             return llvm::is_contained(it::labelsAround(sum), label);
           });
  }

  Value row() const { return matrix.subscripts[0].index; }
  Value entry() const { return matrix.subscripts[1].index; }
  Dim rows() const { return Dim::of(it::sizeOf(row())); }
  Dims otherSizes() const {
    return llvm::map_to_vector<4>(
        others, [](Value label) { return Dim::of(it::sizeOf(label)); });
  }
  Dim columns() const { return tenon::product(otherSizes()); }
  int64_t team() const { return others.empty() ? cost::kRowTeam : 1; }

  ComputeOp sum, last;
  Access result, matrix;
  it::Labels others;
};

/// The memory of a product in the host's code.
struct Memories {
  Value positions, coordinates, values, result, partials;
  DenseMap<Value, Value> dense{};
  /// The whole parts that the entries make.
  Dim parts;
};

class RowEmitter {
public:
  /// A team has one column of one of `count` rows or parts.
  RowEmitter(Shader &shader, const Product &product, const Memories &memories,
             const Dim &count)
      : shader(shader), product(product), memories(memories),
        type(getElementTypeOrSelf(it::targetOf(product.sum).tensor)) {
    SmallVector<Scalar> digits =
        digitsOf(shader, shader.group() * kGroupThreads + shader.thread(),
                 {count, product.columns(), product.team()});
    // Teams beyond the last go along, since lanes exchange their sums.
    delivers = digits[0] < shader.count(count) && digits[2] == 0;
    number = min(digits[0], shader.count(count - 1));
    column = digits[1];
    member = digits[2];
    for (auto [label, counter] : llvm::zip(
             product.others, digitsOf(shader, column, product.otherSizes())))
      counters[label] = counter;
  }

  /// Sums a part, if it lies within one row.
  void emitPart() {
    Scalar begin = number * kPart, end = begin + kPart;
    Scalar row = whileLoop(
        {i32(0), shader.count(product.rows())},
        [](const Values &now) { return Scalar(now[1]) - now[0] > 1; },
        [&](const Values &now) -> Values {
          Scalar middle = divide(Scalar(now[0]) + now[1], 2),
                 isReached = startOf(middle) <= begin;
          return {select(isReached, middle, now[0]),
                  select(isReached, now[1], middle)};
        })[0];
    counters[product.row()] = row;
    Scalar sum = ofTeam(addEntries(
        constant(0, type), begin, select(startOf(row + 1) >= end, end, begin)));
    ifThen(delivers, [&] {
      shader.memory(memories.partials, Use::Write).store(sum, placeOf(number));
    });
  }

  void emitRow() {
    counters[product.row()] = number;
    Scalar begin = startOf(number), end = startOf(number + 1);
    Scalar first = divide(begin + (kPart - 1), kPart),
           last = divide(end, kPart);
    Scalar hasParts = first < last;
    Scalar sum = addEntries(constant(0, type), begin,
                            select(hasParts, first * kPart, end));
    sum = addRange(sum, first, last, [&](Scalar part) {
      return shader.memory(memories.partials, Use::Read).load(placeOf(part));
    });
    sum = ofTeam(addEntries(sum, select(hasParts, last * kPart, end), end));
    ifThen(delivers, [&] {
      if (product.last != product.sum)
        sum = evaluate(product.last, {sum, begin < end});
      shader.memory(memories.result, Use::Write)
          .store(sum, positionOf(product.result));
    });
  }

private:
  Scalar placeOf(Scalar part) const {
    return part * shader.count(product.columns()) + column;
  }
  Scalar indexAt(Value array, Scalar position) const {
    return cast(shader.memory(array, Use::Read).load(position),
                builder().getI32Type());
  }
  Scalar startOf(Scalar row) const { return indexAt(memories.positions, row); }

  Scalar positionOf(const Access &access) const {
    Scalar position = i32(0);
    for (const it::Subscript &subscript : access.subscripts)
      position = position * shader.count(Dim::of(it::sizeOf(subscript.index))) +
                 counters.at(subscript.index);
    return position;
  }

  /// The statement's value, where its one input that is not dense is `special`.
  Scalar evaluate(ComputeOp statement, const ta::Element &special) const {
    SmallVector<ta::Element> inputs;
    for (const Access &input : it::inputsOf(statement))
      if (Value memory = memories.dense.lookup(input.tensor))
        inputs.push_back(
            {shader.memory(memory, Use::Read).load(positionOf(input)),
             ta::flag(true)});
      else
        inputs.push_back(special);
    auto fromOutside = [&](Value value) -> Value {
      TypedAttr known;
      if (matchPattern(value, m_Constant(&known)))
        return heldConstant(known);
      return value.getParentRegion() == &statement.getBody()
                 ? Value()
                 : shader.outer(value).value();
    };
    auto build = [](Operation &op, ArrayRef<Value> operands) -> Value {
      return apply(nodeOf(op), op.getOperand(0).getType(),
                   llvm::to_vector_of<Scalar>(operands));
    };
    return ta::inlineBody(statement.getBody(), inputs, fromOutside, build)
        .orZero();
  }

  Scalar addRange(Scalar sum, Scalar begin, Scalar end,
                  function_ref<Scalar(Scalar)> term) const {
    return forLoop(begin + member, end, product.team(), {sum},
                   [&](Scalar at, const Values &now) -> Values {
                     return {now[0] + term(at)};
                   })[0];
  }

  Scalar addEntries(Scalar sum, Scalar begin, Scalar end) {
    return addRange(sum, begin, end, [&](Scalar at) {
      counters[product.entry()] = indexAt(memories.coordinates, at);
      return evaluate(
          product.sum,
          {shader.memory(memories.values, Use::Read).load(at), ta::flag(true)});
    });
  }

  Scalar ofTeam(Scalar sum) const {
    for (int64_t mask = 1; mask < product.team(); mask *= 2)
      sum = sum + Shader::exchange(sum, i32(mask));
    return sum;
  }

  Shader &shader;
  const Product &product;
  const Memories &memories;
  Type type;
  Scalar number, column, member, delivers;
  DenseMap<Value, Scalar> counters;
};

void dispatchProduct(Dispatcher dispatcher, const Product &product,
                     Memories memories) {
  auto run = [&](const Dim &count, void (RowEmitter::*emit)()) {
    Dim threads = count * product.columns() * product.team();
    dispatcher.dispatch(ceilDiv(threads, kGroupThreads), [&](Shader &shader) {
      // The runtime then refuses more threads than can be numbered.
      shader.count(threads);
      (RowEmitter(shader, product, memories, count).*emit)();
    });
  };
  Type type = getElementTypeOrSelf(it::targetOf(product.sum).tensor);
  withScratch(type, memories.parts * product.columns(), [&](Value partials) {
    memories.partials = partials;
    Dim flops = std::exchange(dispatcher.flops, 0);
    run(memories.parts, &RowEmitter::emitPart);
    dispatcher.flops = flops;
    run(product.rows(), &RowEmitter::emitRow);
  });
}

} // namespace

std::optional<it::Expanded>
lowerSparseRows(SPIRVCompiler &compiler, it::TreeOp tree,
                function_ref<it::Expanded(Value)> expand) {
  std::optional<Product> product = Product::match(tree);
  if (!product)
    return std::nullopt;
  SmallVector<Value> inputs = expand(product->matrix.tensor).arrays;
  SetVector<Value> dense;
  for (ComputeOp statement : {product->sum, product->last})
    for (const Access &input : it::inputsOf(statement))
      if (!ta::isSparse(input.tensor) && !it::isWorkspace(input.tensor) &&
          dense.insert(input.tensor))
        inputs.push_back(expand(input.tensor).arrays[0]);

  auto type = mlir::cast<RankedTensorType>(tree.getType());
  it::Expanded result{type, llvm::to_vector(ValueRange(tree.getSizes()))};
  Value empty =
      tuned::emptyTensor(type.getElementType(),
                         llvm::map_to_vector<4>(result.sizes, [](Value size) {
                           return Dim::of(size);
                         }));
  Dim entries = dimOf(inputs[2], 0);
  auto compute = create<rt::ComputeOp>(inputs, empty);
  {
    InBlock inside(compute.getBody());
    Block::BlockArgListType buffers = compute.getBody()->getArguments();
    Memories memories{buffers[0], buffers[1], buffers[2], buffers.back()};
    memories.parts = floorDiv(entries, kPart) * min(product->rows(), 1);
    for (auto [tensor, buffer] : llvm::zip(dense, buffers.drop_front(3)))
      memories.dense[tensor] = buffer;
    dispatchProduct(
        {compiler, nameOf(tree.getLoc()), entries * product->columns() * 2},
        *product, memories);
    create<rt::YieldOp>();
  }
  tuned::hoistSizes(compute);
  result.arrays = {createOrFold<tensor::CastOp>(type, compute.getResult(0))};
  return result;
}

} // namespace tenon::gpu
