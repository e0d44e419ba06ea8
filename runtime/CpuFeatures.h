#ifndef TENON_RUNTIME_CPUFEATURES_H
#define TENON_RUNTIME_CPUFEATURES_H

#include <stdint.h>

namespace tenon::runtime {

/// Where the processor or the kernel reports a feature.
enum class FeatureWord {
  Leaf1C,
  Leaf7B,
  Leaf7C,
  Leaf7Sub1A,
  Extended1C,
  HwCap
};

struct CpuFeature {
  /// As LLVM spells it.
  const char *name;
  FeatureWord word;
  int bit;
  /// The register state that the operating system must save.
  unsigned state = 0;
};

inline constexpr unsigned kAvxState = 0x6, kAvx512State = 0xe6;

/// The compiler uses no feature but these, so that a library can test for all
/// that it needs. A set of them is a mask of positions in this table.
inline constexpr CpuFeature kCpuFeatures[] = {
    {"sse3", FeatureWord::Leaf1C, 0},
    {"ssse3", FeatureWord::Leaf1C, 9},
    {"sse4.1", FeatureWord::Leaf1C, 19},
    {"sse4.2", FeatureWord::Leaf1C, 20},
    {"popcnt", FeatureWord::Leaf1C, 23},
    {"lzcnt", FeatureWord::Extended1C, 5},
    {"bmi", FeatureWord::Leaf7B, 3},
    {"bmi2", FeatureWord::Leaf7B, 8},
    {"avx", FeatureWord::Leaf1C, 28, kAvxState},
    {"f16c", FeatureWord::Leaf1C, 29, kAvxState},
    {"fma", FeatureWord::Leaf1C, 12, kAvxState},
    {"avx2", FeatureWord::Leaf7B, 5, kAvxState},
    {"avxvnni", FeatureWord::Leaf7Sub1A, 4, kAvxState},
    {"avx512f", FeatureWord::Leaf7B, 16, kAvx512State},
    {"avx512dq", FeatureWord::Leaf7B, 17, kAvx512State},
    {"avx512cd", FeatureWord::Leaf7B, 28, kAvx512State},
    {"avx512bw", FeatureWord::Leaf7B, 30, kAvx512State},
    {"avx512vl", FeatureWord::Leaf7B, 31, kAvx512State},
    {"avx512vnni", FeatureWord::Leaf7C, 11, kAvx512State},
    {"dotprod", FeatureWord::HwCap, 20},
};

/// Those of the running machine.
uint64_t detectCpuFeatures();

} // namespace tenon::runtime

#endif // TENON_RUNTIME_CPUFEATURES_H
