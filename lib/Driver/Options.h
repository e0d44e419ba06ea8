#ifndef TENON_DRIVER_OPTIONS_H
#define TENON_DRIVER_OPTIONS_H

#include "Frontend/ONNX/Settings.h"
#include "Frontend/TA/Settings.h"
#include "Graph/IR/Preferences.h"
#include "Support/Array.h"

#include <functional>
#include <map>
#include <set>

namespace tenon {

/// A program to compile: a file, or else an expression of tensor algebra.
struct Source {
  std::string path;
  std::string expression;
  ta::Settings algebra;
};

/// The sizes to tune for: one for a dimension, or all of an input's.
struct TypicalSizes {
  std::vector<int64_t> sizes;
  /// Of a sparse input, or 0.
  int64_t entries = 0;

  bool isOneSize() const { return sizes.size() == 1 && entries == 0; }
};

enum class Device { CPU, Vulkan };
/// As --device spells it.
Device deviceNamed(const std::string &name);

/// How a source is compiled. `fingerprint` must cover each member that changes
/// the library.
struct Options {
  /// False for -O0.
  bool optimise = true;
  /// True for -Os.
  bool prefersSmall = false;
  tuned::WeightFormat weights = tuned::WeightFormat::AsGiven;

  Device device = Device::CPU;
  std::string triple;
  std::vector<std::string> cpus;
  /// Starts the names of the C functions; by default it is the file's.
  std::string name;
  /// Of a target with no heap; 0 for what the program is found to need.
  int64_t arenaBytes = 0;
  /// Keeps this function alone.
  std::string entry;
  std::map<std::string, int64_t> dims;
  std::map<std::string, std::vector<int64_t>> shapes;
  /// Inputs that become constants.
  std::map<std::string, Array> fixed;
  /// By the name of an input or of a dimension.
  std::map<std::string, TypicalSizes> typical;
  onnx::Settings onnx;
  /// As typed: OUTPUT=INPUT, INPUT or `auto`.
  std::vector<std::string> states;
  /// The outputs of which only the last position is computed.
  std::set<std::string> lastOnly;
  /// Steps of the tuned path that are left out.
  std::set<std::string> skippedSteps;
  /// The graph after each of these steps goes to `printStep`.
  std::set<std::string> printedSteps;
  std::function<void(const std::string &)> printStep;
};

/// A text that differs wherever the settings would give another library: the
/// options, the algebra's settings, and the two variables that tests set. The
/// source's text and the elements of fixed inputs are not in it.
std::string fingerprint(const Source &source, const Options &options);

/// How far a program has been lowered.
enum class Level {
  ONNX,
  TOSA,
  TA,
  IT,
  Linalg,
  Graph,
  Schedule,
  Loops,
  LLVM,
  Assembly
};

} // namespace tenon

#endif // TENON_DRIVER_OPTIONS_H
