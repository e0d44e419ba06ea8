// Where outputs differ, the program is cut short after one operation at a time,
// by bisection, since returning every value at once would undo the fusions.

#include "Builder/Passes.h"
#include "Driver/Pipeline.h"
#include "Support/File.h"
#include "tools/tenon/Invocation.h"
#include "tools/tenon/Terminal.h"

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
std::string difference(const Array &tuned, const Array &plain) {
  if (tuned.shape != plain.shape)
    return concatenate(tuned.describe(), " against ", plain.describe());
  double largest = 0, tolerance = toleranceFor(plain.type);
  for (int64_t index : llvm::seq(plain.size()))
    if (std::isfinite(plain.at(index)))
      largest = std::max(largest, std::abs(plain.at(index)));
  for (int64_t index : llvm::seq(plain.size())) {
    double a = tuned.at(index), b = plain.at(index);
    if (a != b && !(std::isnan(a) && std::isnan(b)) &&
        !(std::abs(a - b) <= tolerance * largest))
      return concatenate("element ", index, " is ", a, ", against ", b,
                         " at -O0");
  }
  return "";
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

/// The values of all intermediates, or of one; adds their places to `places`.
std::vector<HostValue> probe(Request request, const Invocation &invocation,
                             std::optional<size_t> only,
                             std::vector<std::string> &places) {
  request.options.optimise = only.has_value();
  request.options.entry = invocation.entry->name;
  Compilation compilation(request.source, request.options);
  func::FuncOp function = *compilation.linalg().getOps<func::FuncOp>().begin();
  SmallVector<Value> values = intermediates(function);
  if (only)
    values = {values[*only]};
  for (Value value : values)
    places.push_back(describe(value.getLoc()));
  function.front().getTerminator()->setOperands(values);
  function.removeResAttrsAttr();
  function.setType(FunctionType::get(function.getContext(),
                                     function.getArgumentTypes(),
                                     ValueRange(values).getTypes()));
  TemporaryFolder folder;
  compilation.writeLibrary(folder / "probe.so");
  Library library(folder / "probe.so");
  library.setThreads(request.threads);
  return library.call(library.entry(), invocation.inputs);
}

std::string firstDifference(const Request &request,
                            const Invocation &invocation) {
  std::vector<std::string> places, ignored;
  std::vector<HostValue> plain =
      probe(request, invocation, std::nullopt, places);
  std::string found = "no single operation differs by as much";
  for (size_t low = 0, high = plain.size(); low < high;) {
    size_t middle = (low + high) / 2;
    std::string text =
        difference(probe(request, invocation, middle, ignored)[0].arrays[0],
                   plain[middle].arrays[0]);
    if (text.empty()) {
      low = middle + 1;
      continue;
    }
    found = concatenate("the first operation that differs is ", places[middle],
                        ": ", text);
    high = middle;
  }
  return found;
}

} // namespace

int checkCommand(Request request) {
  if (request.isLibrary())
    throw UsageError("check needs the source, not a compiled library");
  request.options.optimise = true;
  Invocation tuned(request, Invocation::Missing::MakeUp);
  std::vector<HostValue> results = tuned.call();
  request.options.optimise = false;
  Library reference(libraryFor(request));
  std::vector<HostValue> expected =
      reference.call(reference.entry(request.options.entry), tuned.inputs);

  for (auto [output, a, b] :
       llvm::zip(outputsOf(*tuned.entry), results, expected))
    for (auto [mine, theirs] : llvm::zip(a.arrays, b.arrays))
      if (std::string text = difference(mine, theirs); !text.empty()) {
        std::cout << printable(concatenate("output \"", output.name,
                                           "\" differs: ", text))
                  << std::endl;
        std::cout << printable(firstDifference(request, tuned)) << "\n";
        return 1;
      }
  std::cout << "tuned code agrees with -O0\n";
  return 0;
}

} // namespace tenon
