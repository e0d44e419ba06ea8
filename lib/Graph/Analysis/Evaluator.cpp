// An interpreter that works on a row of the innermost loop at a time.

#include "Graph/Analysis/Evaluator.h"

#include "Graph/Analysis/Costs.h"
#include "Graph/Analysis/RowArithmetic.h"
#include "Support/File.h"
#include "Support/Parallel.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace tenon::tuned {
namespace {

using Counters = SmallVector<int64_t, 8>;

struct Address {
  Counters steps;
  int64_t offset = 0;

  int64_t at(const Counters &counters) const {
    return std::inner_product(steps.begin(), steps.end(), counters.begin(),
                              offset);
  }
};

template <typename T>
void copyElements(char *to, int64_t toStep, const char *from, int64_t fromStep,
                  int64_t count) {
  if (toStep == 1 && fromStep == 1)
    return void(std::memcpy(to, from, count * sizeof(T)));
  for (int64_t index = 0; index < count; ++index)
    std::memcpy(to + index * toStep * int64_t(sizeof(T)),
                from + index * fromStep * int64_t(sizeof(T)), sizeof(T));
}

/// The factors, if the stage sums products of two f32 loads.
template <typename A>
std::optional<std::pair<int, int>> factorsOf(const Nest<A> &stage) {
  if (!stage.hasPlainFactors())
    return std::nullopt;
  int left = stage.factor(0), right = stage.factor(1);
  const NodeBase &sum = stage.nodes[stage.reduction()];
  if (!sum.reducesBy<arith::AddFOp>() || !sum.type.isF32() ||
      !stage.nodes[left].type.isF32() || !stage.nodes[right].type.isF32())
    return std::nullopt;
  return std::pair(left, right);
}

class Interpreter {
public:
  explicit Interpreter(const Stage &original)
      : stage(FlatStage::of(original)), reduction(stage.reduction()),
        inTerm(stage.needs(reduction)), nest(stage.parallelLoops()),
        reduced(stage.reductionLoops()), factors(factorsOf(stage)) {}

  bool prepare() {
    const FlatAccess &target = stage.result();
    sortByStep(nest, target.address);
    // Each node takes a call for each row, so a row is not short if it can be
    // helped.
    auto isLong = [&](int loop) { return extent(loop) >= Row::kLength / 4; };
    if (auto last = llvm::find_if(llvm::reverse(nest), isLong);
        last != nest.rend())
      std::rotate(last.base() - 1, last.base(), nest.end());
    // The innermost loop becomes two: rows, and the elements of one.
    inner = target.stripLoop >= 0 ? target.stripLoop
            : nest.empty()        ? int(stage.loops.size())
                                  : nest.back();
    stage.addLoop(1);
    length = *stage.extent(inner).constant();
    rowLength =
        target.stripLoop >= 0 ? target.buffer->strips->width : Row::kLength;
    rowLoop = int(stage.loops.size());
    stage.addLoop(llvm::divideCeil(length, rowLength));
    llvm::erase(nest, inner);
    nest.push_back(rowLoop);

    for (const FlatNode &node : stage.nodes) {
      Address &address = addresses.emplace_back();
      RowFunction &function = functions.emplace_back();
      if (!toAddress(node.kind == Node::Kind::Index
                         ? FlatAccess{.address = node.index}
                         : node.access,
                     address))
        return false;
      if (node.name &&
          !(function = rowFunction(node, stage.nodes[node.operands[0]].type)))
        return false;
    }
    if (!toAddress(target, stored))
      return false;
    llvm::sort(nest,
               [&](int a, int b) { return stored.steps[a] > stored.steps[b]; });
    return true;
  }

  void run(const Elements &result) {
    int64_t rows = *stage.count(nest).constant();
    int64_t share = std::max<int64_t>((1 << 18) / rowLength, 1);
    forEachInParallel(llvm::divideCeil(rows, share), [&](int64_t part) {
      runRows(part * share, std::min(rows, (part + 1) * share),
              result.mutableData());
    });
  }

private:
  bool toAddress(const FlatAccess &access, Address &address) const {
    const Linear &index = access.address;
    address.steps.resize(stage.loops.size());
    for (const auto &[loop, step] : index.terms) {
      if (!step.isConstant())
        return false;
      address.steps[loop] = *step.constant();
    }
    address.steps[rowLoop] = access.stripLoop >= 0
                                 ? *access.stripStride.constant()
                                 : address.steps[inner] * rowLength;
    address.offset = index.offset.constant().value_or(0);
    return index.offset.isConstant();
  }

  int64_t extent(int loop) const { return *stage.extent(loop).constant(); }

  /// Steps to the next iteration of `loops`. Gives false after the last.
  bool advance(Counters &counters, ArrayRef<int> loops) const {
    for (int loop : llvm::reverse(loops)) {
      if (++counters[loop] < extent(loop))
        return true;
      counters[loop] = 0;
    }
    return false;
  }

  void runRows(int64_t first, int64_t last, char *output) const {
    Counters counters(stage.loops.size());
    for (int64_t rest = first; int loop : llvm::reverse(nest)) {
      counters[loop] = rest % extent(loop);
      rest /= extent(loop);
    }
    std::vector<Row> rows(stage.nodes.size());
    for (auto [row, node] : llvm::zip(rows, stage.nodes))
      if (node.kind == Node::Kind::Constant)
        row.fill(mlir::cast<TypedAttr>(node.attribute));
    Type type = stage.output()->element;
    int64_t width = elementBytes(type);
    auto copy = width == 1   ? copyElements<int8_t>
                : width == 2 ? copyElements<int16_t>
                : width == 4 ? copyElements<int32_t>
                             : copyElements<int64_t>;
    bool onlyCopies = stage.isView() && stage.nodes[0].isPlainLoad();

    for (; first < last; ++first, advance(counters, nest)) {
      int64_t count =
          std::min(rowLength, length - counters[rowLoop] * rowLength);
      char *to = output + stored.at(counters) * width;
      if (onlyCopies) {
        copy(to, stored.steps[inner],
             stage.nodes[0].access.buffer->constant->data +
                 addresses[0].at(counters) * width,
             addresses[0].steps[inner], count);
        continue;
      }
      if (reduction >= 0)
        reduce(rows, counters, count);
      for (int number : llvm::seq<int>(rows.size()))
        if (!inTerm[number])
          compute(number, rows, counters, count);
      rows[stage.stores[0].value].write(type, to, stored.steps[inner] * width,
                                        count);
    }
  }

  /// Sums the products of two f32 loads in one loop. The result is that of
  /// evaluating node by node, which would take a call for each term.
  void sumProducts(int left, int right, Row &sum, Counters &counters,
                   int64_t count) const {
    auto reader = [&](int load) {
      return [data = stage.nodes[load].access.buffer->constant->data +
                     addresses[load].at(counters) * sizeof(float),
              step = addresses[load].steps[inner] *
                     int64_t(sizeof(float))](int64_t index) {
        float element;
        std::memcpy(&element, data + index * step, sizeof element);
        return element;
      };
    };
    float sums[Row::kLength] = {};
    do {
      auto a = reader(left), b = reader(right);
      for (int64_t index = 0; index < count; ++index)
        sums[index] += a(index) * b(index);
    } while (advance(counters, reduced));
    for (int64_t index = 0; index < count; ++index)
      sum.elements[index].real = sums[index];
  }

  void reduce(std::vector<Row> &rows, Counters &counters, int64_t count) const {
    if (factors)
      return sumProducts(factors->first, factors->second, rows[reduction],
                         counters, count);
    const FlatNode &node = stage.nodes[reduction];
    Row &sum = rows[reduction];
    sum.fill(node.identity());
    do {
      for (int number : llvm::seq(reduction))
        if (inTerm[number])
          compute(number, rows, counters, count);
      functions[reduction](sum, {&sum, &rows[node.operands[0]]}, count);
    } while (advance(counters, reduced));
  }

  void compute(int number, std::vector<Row> &rows, const Counters &counters,
               int64_t count) const {
    const FlatNode &node = stage.nodes[number];
    Row &row = rows[number];
    if (node.kind == Node::Kind::Apply)
      return functions[number](
          row,
          llvm::map_to_vector<3>(
              node.operands,
              [&](int operand) -> const Row * { return &rows[operand]; }),
          count);
    if (node.kind == Node::Kind::Constant)
      return;
    int64_t start = addresses[number].at(counters),
            step = addresses[number].steps[inner];
    for (int64_t index = 0; index < count && !node.isPlainLoad(); ++index)
      row.elements[index].integer = start + index * step;
    if (node.kind == Node::Kind::Index)
      return;

    const Elements &source = *node.access.buffer->constant;
    int64_t width = elementBytes(node.type);
    if (node.isPlainLoad())
      return row.read(node.type, source.data + start * width, step * width,
                      count);
    Dims strides = node.access.buffer->strides();
    char gathered[Row::kLength * sizeof(int64_t)];
    for (auto [operand, axis] : llvm::zip(node.operands, node.gatheredAxes))
      for (int64_t index = 0, stride = *strides[axis].constant(); index < count;
           ++index)
        row.elements[index].integer =
            int64_t(uint64_t(row.elements[index].integer) +
                    uint64_t(rows[operand].elements[index].integer) * stride);
    // An index out of range is for a check to report, at run time.
    auto last = uint64_t(source.bytes / width - 1);
    for (int64_t index = 0; index < count; ++index)
      std::memcpy(gathered + index * width,
                  source.data +
                      std::min<uint64_t>(row.elements[index].integer, last) *
                          width,
                  width);
    row.read(node.type, gathered, width, count);
  }

  FlatStage stage;
  int reduction;
  std::vector<bool> inTerm;
  SmallVector<int> nest, reduced;
  std::optional<std::pair<int, int>> factors;
  int inner = 0, rowLoop = 0;
  int64_t length = 0, rowLength = 0;
  std::vector<Address> addresses;
  std::vector<RowFunction> functions;
  Address stored;
};

/// Whether the access provably stays inside its constant buffer. One that does
/// not may be guarded by a check that fails at run time.
bool staysInside(const Stage &stage, const Access &access) {
  for (auto [index, size] : llvm::zip(access.indices, access.buffer->shape)) {
    if (!index.offset.isConstant())
      return false;
    double low = double(*index.offset.constant()), high = low;
    for (const auto &[loop, step] : index.terms) {
      if (!step.isConstant())
        return false;
      double reach =
          double(*step.constant()) * double(*stage.extent(loop).constant() - 1);
      (reach < 0 ? low : high) += reach;
    }
    if (low < 0 || high >= double(*size.constant()))
      return false;
  }
  return true;
}

bool canInterpret(const Stage &stage) {
  auto isKnown = [&](const Node &node) {
    const Buffer *input = node.access.buffer;
    return node.kind != Node::Kind::Outer &&
           (!input || (input->constant && staysInside(stage, node.access)));
  };
  return !stage.isAttention() && stage.stores.size() == 1 &&
         product(stage.output()->storedShape()).isConstant() &&
         llvm::all_of(
             stage.loops,
             [](const Loop &loop) { return loop.extent.constant() >= 1; }) &&
         llvm::all_of(stage.nodes, isKnown) && Interpreter(stage).prepare();
}

/// The stages together write all of one buffer.
void interpret(ArrayRef<const Stage *> stages) {
  Buffer &output = *stages.front()->output();
  output.isWhole = true;
  output.constant = Elements::allocate(
      *product(output.storedShape()).constant() * elementBytes(output.element));
  for (const Stage *stage : stages) {
    Interpreter interpreter(*stage);
    interpreter.prepare();
    interpreter.run(*output.constant);
    for (const Buffer *input : stage->inputs())
      MappedFile::release(
          {input->constant->data, size_t(input->constant->bytes)});
  }
}

double elementsOf(const Buffer *buffer) {
  return buffer ? double(typical(product(buffer->shape))) : 0;
}

} // namespace

bool canEvaluate(const Stage &stage) {
  return stage.output()->isWhole && canInterpret(stage);
}

bool evaluateAnySize(const Stage &stage) {
  if (!canEvaluate(stage))
    return false;
  interpret(&stage);
  return true;
}

bool evaluateParts(ArrayRef<const Stage *> parts) {
  const Buffer *output = parts.front()->output();
  DenseSet<const Buffer *> inputs;
  double inputElements = 0;
  for (const Stage *part : parts) {
    if (!part->isView() || !canInterpret(*part) ||
        !staysInside(*part, part->result()))
      return false;
    if (const Buffer *input = part->nodes[0].access.buffer;
        inputs.insert(input).second)
      inputElements += elementsOf(input);
  }
  if (output->initial ||
      elementsOf(output) > inputElements + cost::folding::kMostGrowth)
    return false;
  interpret(parts);
  return true;
}

bool evaluate(const Stage &stage) {
  double inputElements = 0, rounds = 1;
  for (const Loop &loop : stage.loops)
    rounds *= double(typical(loop.extent));
  for (const Node &node : stage.nodes)
    inputElements += elementsOf(node.access.buffer);
  using namespace cost::folding;
  double mostRounds = factorsOf(stage) ? kMostProducts : kMostIterations;
  return elementsOf(stage.output()) <= inputElements + kMostGrowth &&
         rounds <= std::max(inputElements, mostRounds) &&
         evaluateAnySize(stage);
}

} // namespace tenon::tuned
