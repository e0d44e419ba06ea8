// An interpreter that works on a row of the innermost loop at a time.

#include "Graph/Evaluator.h"

#include "Graph/RowArithmetic.h"
#include "Kernels/Math.h"
#include "Support/Parallel.h"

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
std::optional<std::pair<int, int>> factorsOf(const Stage &stage) {
  if (stage.reduction() < 0)
    return std::nullopt;
  const Node &sum = stage.nodes[stage.reduction()],
             &term = stage.nodes[sum.operands[0]];
  if (!sum.reducesBy<arith::AddFOp>() || !sum.type.isF32() ||
      !term.is<arith::MulFOp>() || !llvm::all_of(term.operands, [&](int load) {
        return stage.nodes[load].isPlainLoad();
      }))
    return std::nullopt;
  return std::pair(term.operands[0], term.operands[1]);
}

class Interpreter {
public:
  explicit Interpreter(const Stage &original)
      : stage(original.flattened()), reduction(stage.reduction()),
        inTerm(stage.needs(reduction)), nest(stage.activeLoops(false)),
        reduced(stage.activeLoops(true)), factors(factorsOf(stage)) {}

  bool prepare() {
    const Access &target = stage.stores[0].access;
    sortByStep(nest, target.indices[0]);
    // The innermost loop becomes two: rows, and the elements of one.
    inner = target.stripLoop >= 0 ? target.stripLoop
            : nest.empty()        ? int(stage.loops.size())
                                  : nest.back();
    stage.addLoop(1);
    length = *stage.loops[inner].extent.constant();
    rowLength =
        target.stripLoop >= 0 ? target.buffer->stripWidth() : Row::kLength;
    rowLoop = int(stage.loops.size());
    stage.addLoop(llvm::divideCeil(length, rowLength));
    llvm::erase(nest, inner);
    nest.push_back(rowLoop);

    for (const Node &node : stage.nodes) {
      Address &address = addresses.emplace_back();
      RowFunction &function = functions.emplace_back();
      if (!node.access.indices.empty() && !toAddress(node.access, address))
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

  Elements run(int64_t bytes) {
    Elements result = Elements::allocate(bytes);
    int64_t rows = *stage.count(nest).constant();
    int64_t share = std::max<int64_t>((1 << 18) / rowLength, 1);
    forEachInParallel(llvm::divideCeil(rows, share), [&](int64_t part) {
      runRows(part * share, std::min(rows, (part + 1) * share),
              result.mutableData());
    });
    return result;
  }

private:
  bool toAddress(const Access &access, Address &address) const {
    const Linear &index = access.indices[0];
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

  int64_t extent(int loop) const {
    return *stage.loops[loop].extent.constant();
  }

  /// Gives false once it has gone round.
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

  /// The same as node by node, without a call for each term.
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
    const Node &node = stage.nodes[reduction];
    Row &sum = rows[reduction];
    sum.fill(identityOf(node));
    do {
      for (int number : llvm::seq(reduction))
        if (inTerm[number])
          compute(number, rows, counters, count);
      functions[reduction](sum, {&sum, &rows[node.operands[0]]}, count);
    } while (advance(counters, reduced));
  }

  void compute(int number, std::vector<Row> &rows, const Counters &counters,
               int64_t count) const {
    const Node &node = stage.nodes[number];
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
    Row one;
    for (int64_t index = 0; index < count; ++index) {
      uint64_t position = row.elements[index].integer;
      for (auto [operand, axis] : llvm::zip(node.operands, node.gatheredAxes))
        position += uint64_t(rows[operand].elements[index].integer) *
                    *strides[axis].constant();
      // An index out of range is for a check to report, at run time.
      position = std::min<uint64_t>(position, source.bytes / width - 1);
      one.read(node.type, source.data + position * width, 0, 1);
      row.elements[index] = one.elements[0];
    }
  }

  Stage stage;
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

/// A check that fails at run time may guard a load that is out of range.
bool staysInside(const Stage &stage, const Access &access) {
  for (auto [index, size] : llvm::zip(access.indices, access.buffer->shape)) {
    double low = double(index.offset.estimate()), high = low;
    for (const auto &[loop, step] : index.terms) {
      double reach = double(step.estimate()) *
                     double(stage.loops[loop].extent.estimate() - 1);
      (reach < 0 ? low : high) += reach;
    }
    if (low < 0 || high >= double(size.estimate()))
      return false;
  }
  return true;
}

} // namespace

bool evaluate(const Stage &stage) {
  Buffer &output = *stage.output();
  if (!output.isWhole || stage.stores.size() != 1)
    return false;
  double inputElements = 0, rounds = 1;
  for (const Loop &loop : stage.loops) {
    if (loop.extent.constant() < 1)
      return false;
    rounds *= double(*loop.extent.constant());
  }
  for (const Node &node : stage.nodes) {
    const Buffer *input = node.access.buffer;
    if (node.kind == Node::Kind::Outer ||
        (input && (!input->constant || !staysInside(stage, node.access))))
      return false;
    if (input)
      inputElements += double(*product(input->shape).constant());
  }
  constexpr double kSmall = 1 << 18;
  // Longer work is left to the kernels, which are much faster at it.
  double mostRounds = factorsOf(stage) ? 1 << 29 : 1 << 26;
  std::optional<int64_t> stored = product(output.storedShape()).constant();
  std::optional<int64_t> count = product(output.shape).constant();
  if (!stored || double(*count) > inputElements + kSmall ||
      rounds > std::max(inputElements, mostRounds))
    return false;

  Interpreter interpreter(stage);
  if (!interpreter.prepare())
    return false;
  output.constant = interpreter.run(*stored * elementBytes(output.element));
  return true;
}

} // namespace tenon::tuned
