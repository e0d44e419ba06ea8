// Where outputs differ, the program is cut short after one operation at a time,
// by bisection, since returning every value at once would undo the fusions.

#include "Driver/Pipeline.h"
#include "IR/Diagnostics.h"
#include "Support/File.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "tools/tenon/Invocation.h"
#include "tools/tenon/PeerCheck.h"
#include "tools/tenon/Terminal.h"
#include "llvm/Support/FormatVariadic.h"

#include <iostream>

using namespace mlir;

namespace tenon {
namespace {

double toleranceFor(TenonType type) {
  if (type == TENON_F16 || type == TENON_BF16)
    return type == TENON_F16 ? 1e-2 : 5e-2;
  return type == TENON_F32 ? 1e-3 : type == TENON_F64 ? 1e-9 : 0;
}

/// Relative to the largest finite element; empty where they agree.
std::string difference(const Array &tuned, const Array &plain,
                       double tolerance) {
  if (tuned.shape != plain.shape)
    return concatenate(tuned.describe(), " against ", plain.describe());
  double largest = 0;
  for (int64_t index : llvm::seq(plain.size()))
    if (std::isfinite(plain.at(index)))
      largest = std::max(largest, std::abs(plain.at(index)));
  for (int64_t index : llvm::seq(plain.size())) {
    double a = tuned.at(index), b = plain.at(index);
    bool agrees = a == b || (std::isnan(a) && std::isnan(b)) ||
                  std::abs(a - b) <= tolerance * largest;
    // A double cannot tell all wide integers apart.
    if (plain.type == TENON_I64 || plain.type == TENON_U64)
      agrees = tuned.as<int64_t>()[index] == plain.as<int64_t>()[index];
    if (!agrees)
      return concatenate("element ", index, " is ", tuned.format(index),
                         ", against ", plain.format(index), " at -O0");
  }
  return "";
}

std::string difference(const Array &tuned, const Array &plain) {
  if (isComplexType(plain.type))
    return difference(tuned.parts(), plain.parts());
  return difference(tuned, plain, toleranceFor(plain.type));
}

/// How far `actual` is from `expected`, as a share of that one's L2 norm.
double distance(const Array &actual, const Array &expected) {
  double error = 0, norm = 0;
  for (int64_t index : llvm::seq(expected.size())) {
    error += std::pow(actual.at(index) - expected.at(index), 2);
    norm += std::pow(expected.at(index), 2);
  }
  return error == 0 ? 0 : std::sqrt(error / norm);
}

/// The arrays that the algebra's `print` has written to a file.
std::vector<Array> readPrinted(const std::string &path) {
  std::vector<Array> arrays;
  std::shared_ptr<MappedFile> file = MappedFile::open(path);
  for (StringRef line : llvm::split(file->contents(), '\n')) {
    if (!line.ends_with(","))
      continue;
    Array &array = arrays.emplace_back(
        Array::zeros(TENON_F64, {int64_t(line.count(','))}));
    for (double &number : array.as<double>()) {
      number = std::strtod(line.data(), nullptr);
      line = line.split(',').second;
    }
  }
  return arrays;
}

/// What a call gives, and what it prints.
struct Outcome {
  explicit Outcome(function_ref<std::vector<HostValue>()> call) {
    TemporaryFolder folder;
    DivertedOutput diverted(folder / "printed");
    outputs = call();
    printed = readPrinted(folder / "printed");
  }

  std::vector<HostValue> outputs;
  std::vector<Array> printed;
};

std::string difference(const TenonEntry &entry, const Outcome &tuned,
                       const Outcome &plain) {
  for (auto [output, a, b] :
       llvm::zip(outputsOf(entry), tuned.outputs, plain.outputs))
    for (auto [mine, theirs] : llvm::zip(a.arrays, b.arrays))
      if (std::string text = difference(mine, theirs); !text.empty())
        return concatenate("output \"", output.name, "\" differs: ", text);
  if (tuned.printed.size() != plain.printed.size())
    return concatenate("the program prints ", tuned.printed.size(),
                       " arrays, against ", plain.printed.size(), " at -O0");
  // The text has six digits and no type.
  for (auto [index, a, b] : llvm::enumerate(tuned.printed, plain.printed))
    if (std::string text = difference(a, b, toleranceFor(TENON_F32));
        !text.empty())
      return concatenate("printed array ", index, " differs: ", text);
  return "";
}

void printDistances(const TenonEntry &entry, const Outcome &actual,
                    const Outcome &expected, StringRef cause) {
  for (auto [output, a, b] :
       llvm::zip(outputsOf(entry), actual.outputs, expected.outputs))
    for (auto [mine, theirs] : llvm::zip(a.arrays, b.arrays)) {
      std::string change = mine.shape == theirs.shape
                               ? llvm::formatv("moves by {0:e2} of its L2 norm",
                                               distance(mine, theirs))
                                     .str()
                               : "has another shape";
      std::cout << printable(concatenate(cause.str(), ", output \"",
                                         output.name, "\" ", change))
                << "\n";
    }
}

/// Whether both hold bytes, and a few differ by 1 and none by more. A value
/// within rounding of a tie does that when it is quantised.
bool differByTies(const Array &tuned, const Array &plain) {
  if ((plain.type != TENON_I8 && plain.type != TENON_U8) ||
      tuned.shape != plain.shape)
    return false;
  int64_t count = 0;
  for (int64_t index : llvm::seq(plain.size())) {
    double gap = std::abs(tuned.at(index) - plain.at(index));
    if (gap > 1)
      return false;
    count += gap != 0;
  }
  return count <= 1 + plain.size() / 1000;
}

/// The tensors that one operation of the source hands to another.
SmallVector<Value> intermediates(func::FuncOp function) {
  SmallVector<Value> values;
  for (Operation &op : function.front())
    for (Value result : op.getResults())
      if (isa<RankedTensorType>(result.getType()) &&
          !isa<tensor::EmptyOp, arith::ConstantOp, linalg::FillOp>(op) &&
          llvm::any_of(result.getUsers(), [&](Operation *user) {
            return user->getLoc() != op.getLoc() || isa<func::ReturnOp>(user);
          }))
        values.push_back(result);
  return values;
}

/// The numbers of the values, up to `last`, that the rest of the program has
/// yet to read. Any earlier difference that matters shows in one of them.
SmallVector<size_t> liveAfter(ArrayRef<Value> values, size_t last) {
  Operation *cut = values[last].getDefiningOp();
  SmallVector<size_t> live;
  for (size_t index = 0; index <= last; ++index)
    if (llvm::any_of(values[index].getUsers(), [&](Operation *user) {
          return cut->isBeforeInBlock(
              cut->getBlock()->findAncestorOpInBlock(*user));
        }))
      live.push_back(index);
  return live;
}

struct Intermediate {
  std::string place;
  Array value;
};

/// By their numbers: all intermediates at -O0, or those of tuned code that is
/// cut short after `last`.
std::map<size_t, Intermediate> probe(Request request,
                                     const Invocation &invocation,
                                     std::optional<size_t> last) {
  request.options.optimise = last.has_value();
  if (!last)
    request.options.device = Device::CPU;
  request.options.entry = invocation.entry->name;
  // These name outputs, which the probe replaces.
  request.options.states.clear();
  request.options.lastOnly.clear();
  Compilation compilation(request.source, request.options);
  func::FuncOp function = *compilation.linalg().getOps<func::FuncOp>().begin();
  SmallVector<Value> all = intermediates(function), values;
  std::map<size_t, Intermediate> found;
  for (size_t index :
       last ? liveAfter(all, *last) : llvm::to_vector(llvm::seq(all.size()))) {
    values.push_back(all[index]);
    found[index].place = describe(all[index].getLoc());
  }
  function.front().getTerminator()->setOperands(values);
  function.removeResAttrsAttr();
  function.setType(FunctionType::get(function.getContext(),
                                     function.getArgumentTypes(),
                                     ValueRange(values).getTypes()));
  TemporaryFolder folder;
  compilation.writeLibrary(folder / "probe.so");
  Library library(folder / "probe.so");
  library.setThreads(request.threads);
  library.setSeed(request.seed);
  DivertedOutput silence;
  std::vector<HostValue> results =
      library.call(library.entry(), invocation.inputs);
  for (auto [entry, result] : llvm::zip(found, results))
    entry.second.value = result.arrays[0];
  return found;
}

std::string firstDifference(const Request &request,
                            const Invocation &invocation) {
  std::map<size_t, Intermediate> plain =
      probe(request, invocation, std::nullopt);
  std::string found = "no single operation differs by as much";
  for (size_t low = 0, high = plain.size(); low < high;) {
    size_t middle = (low + high) / 2;
    for (const auto &[index, tuned] : probe(request, invocation, middle))
      if (std::string text = difference(tuned.value, plain[index].value);
          !text.empty()) {
        found = concatenate("the first operation that differs is ", tuned.place,
                            ": ", text);
        if (differByTies(tuned.value, plain[index].value))
          found += "\nonly a few of its codes differ, and by 1. Rounding does "
                   "that in a quantised model, and later layers spread it";
        high = index;
        break;
      }
    if (high > middle)
      low = middle + 1;
  }
  return found;
}

} // namespace

int checkCommand(Request request) {
  if (request.isLibrary())
    throw UsageError("check needs the source, not a compiled library");
  if (!request.against.empty())
    return checkAgainstONNXRuntime(std::move(request));
  // Each library makes one call, so with one seed they all draw the same.
  request.seed = request.seed.value_or(0);
  request.options.optimise = true;
  auto format =
      std::exchange(request.options.weights, tuned::WeightFormat::AsGiven);
  Invocation tuned(request, Invocation::Missing::MakeUp);
  Outcome results([&] { return tuned.call(); });
  auto outcomeOf = [&](Request &variant) {
    Library library(libraryFor(variant));
    library.setThreads(variant.threads);
    library.setSeed(variant.seed);
    return Outcome([&] {
      return library.call(library.entry(variant.options.entry), tuned.inputs);
    });
  };
  Request plain = request;
  plain.options.optimise = false;
  plain.options.device = Device::CPU;
  Outcome expected = outcomeOf(plain);

  if (format != request.options.weights) {
    Request variant = request;
    variant.options.weights = format;
    printDistances(*tuned.entry, outcomeOf(variant), expected,
                   "with --weights");
  }
  std::string text = difference(*tuned.entry, results, expected);
  if (text.empty()) {
    std::cout << "tuned code agrees with -O0\n";
    return 0;
  }
  std::cout << printable(text) << std::endl;
  std::string first = firstDifference(request, tuned);
  std::cout << printable(first) << "\n";
  printDistances(*tuned.entry, results, expected, "in all");
  return 1;
}

} // namespace tenon
