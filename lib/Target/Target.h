#ifndef TENON_TARGET_TARGET_H
#define TENON_TARGET_TARGET_H

#include "Target/Platform.h"

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tenon {

/// All that the kernels know of a processor.
struct Target {
  const Platform *platform = &Platform::host();
  /// As LLVM names it, or for WebAssembly the level of its vectors.
  std::string cpu;
  /// A mask of runtime::kCpuFeatures.
  uint64_t features = 0;
  int64_t vectorBytes = 16, vectorRegisters = 16;
  /// For each core.
  int64_t l1Bytes = 32 << 10, l2Bytes = 512 << 10;

  /// Whether there is an instruction for it, and a cache to serve.
  bool prefetches = true;
  /// A WebAssembly engine may issue all the loads of straight code before any
  /// of its arithmetic. Each then needs a register, so products are not
  /// unrolled.
  bool hoistsLoads = false;
  /// Whether it starts as many vector additions in a cycle as multiply-adds,
  /// and both at once.
  bool addsBesideMultiplying = false;

  /// Set by -Os: loops are not unrolled, and tiles have fewer variants.
  bool prefersSmallCode = false;

  bool has(std::string_view feature) const;
  bool is(Architecture wanted) const {
    return platform->architecture == wanted;
  }
  bool isX86() const { return is(Architecture::X86_64); }
  bool isCortexM() const {
    return is(Architecture::ArmV7EM) || is(Architecture::ArmV81M);
  }
  /// For the code that runs before the CPU has been tested.
  Target baseline() const;
  std::vector<std::string> featureNames() const;

  /// The targets of one library, best first. Without a triple or a CPU, this
  /// machine. Throws for names that are unknown or not supported.
  static std::vector<Target> choose(const std::string &triple,
                                    const std::vector<std::string> &cpus);
};

} // namespace tenon

#endif // TENON_TARGET_TARGET_H
