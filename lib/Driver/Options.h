#ifndef TENON_DRIVER_OPTIONS_H
#define TENON_DRIVER_OPTIONS_H

#include "Frontend/TA/Settings.h"
#include "Support/Array.h"

#include <map>

namespace tenon {

/// A program to compile: a file, or else an expression of tensor algebra.
struct Source {
  std::string path;
  std::string expression;
  ta::Settings algebra;
};

/// All that decides what a source compiles to. The cache's key must cover it.
struct Options {
  /// False for -O0.
  bool optimise = true;
  /// Whether weights that are mostly zeros may be stored sparse.
  bool sparsify = true;
  std::string triple;
  std::vector<std::string> cpus;
  /// Keeps this function alone.
  std::string entry;
  std::map<std::string, int64_t> dims;
  std::map<std::string, std::vector<int64_t>> shapes;
  /// Inputs that become constants.
  std::map<std::string, Array> fixed;
};

/// How far a program has been lowered.
enum class Level { ONNX, TOSA, TA, IT, Linalg, Loops, LLVM, Assembly };

} // namespace tenon

#endif // TENON_DRIVER_OPTIONS_H
