// How the compiler describes a kernel for the GPU to the runtime. It is a run
// of 32-bit words among the weights: a ShaderHeader, a Slot for each argument,
// and then each variant as a ShaderVariant followed by its SPIR-V.

#ifndef TENON_RUNTIME_SHADERS_H
#define TENON_RUNTIME_SHADERS_H

#include <stdint.h>

namespace tenon::runtime {

/// Every Vulkan device allows a workgroup so many threads, and so much shared
/// memory. A variant that needs more is only ever an alternative.
inline constexpr int64_t kGroupThreads = 128, kSureSharedBytes = 16384;
/// Shaders count in 32 bits, with room to round a count up.
inline constexpr int64_t kLargestCount = INT32_MAX - (1 << 20);

/// What a kernel does with a buffer.
enum class Use : uint8_t {
  Read,
  /// It writes all of it.
  Write,
  /// It is one of several that together write all of it, and each element once.
  WritePart,
  /// It writes some elements, and the others keep their values.
  Update
};

/// A shader finds its arguments as 64-bit words at the address in its push
/// constant: the number of workgroups, then one for each slot.
struct Slot {
  enum class Kind : uint8_t {
    /// Generated code passes its host address and its bytes.
    Buffer,
    /// A number that has to be within kLargestCount.
    Count,
    Bits
  };
  Kind kind;
  Use use;
  uint16_t elementBytes;
};

struct ShaderHeader {
  uint32_t slotCount, variantCount;
};

/// The first that the device can run is taken.
struct ShaderVariant {
  uint32_t needsDoubles, sharedBytes;
  /// Of the cooperative matrices that it multiplies, f16 into f32; or zeros.
  uint32_t rows, columns, depth;
  uint32_t codeWords;
};

/// A variant with cooperative matrices shares its work among so many subgroups.
inline constexpr int64_t kMatrixSubgroups = 4;

/// The arguments of the shader that does all copying. It moves `units` of
/// `unitBytes`, which is 1, 2, 4 or 16, in rows of `rowUnits`.
struct CopyArguments {
  uint64_t to, from, toStride, fromStride, rowUnits, units, unitBytes;
};

} // namespace tenon::runtime

#endif // TENON_RUNTIME_SHADERS_H
