#ifndef TENON_GRAPH_SCHEDULE_MICROKERNEL_H
#define TENON_GRAPH_SCHEDULE_MICROKERNEL_H

#include "Target/Target.h"
#include "mlir/IR/Types.h"

namespace tenon::tuned {

/// The instructions at the centre of a register tile: one vector of sums takes
/// the products of a broadcast left element and a right vector.
/// Kernels/Sequences.cpp emits each sequence.
struct MicroKernel {
  enum class Sequence {
    /// One multiply-add, fused where the target can.
    MultiplyAdd,
    /// The same for one step in three. The other two take two additions and one
    /// multiply-add, as Kernels/PairedRows.h explains.
    PairedSteps,
    /// Pairs of 16-bit integers, by x86's `pmaddwd` and an addition. LLVM joins
    /// the two where the target has VNNI.
    PairsX86,
    /// The same by WebAssembly's `i32x4.dot_i16x8_s`, and lane by lane with the
    /// `smlad` of a Cortex-M that has no vectors.
    PairsWasm,
    PairsCortexM,
    /// The same by widening, for LLVM to match as it can.
    PairsWidened,
    /// Four bytes in one instruction: `vpdpbusd`, and Arm's `sdot` or `udot`.
    BytesVNNI,
    BytesArm,
    /// By `pmaddubsw`, which saturates pairs at 16 bits, so only where no pair
    /// can; then by `pmaddwd` with ones, and an addition.
    BytesX86,
    /// The same where a whole block's sums fit 16 bits. They are widened once.
    ShortBytesX86,
    /// Exact for any bytes: the even ones and the odd ones, as 16-bit pairs.
    HalvesX86,
    HalvesWasm,
    HalvesCortexM,
    HalvesWidened,
    /// Helium's dot products sum across the lanes. So each byte of the right
    /// operand gets a lane of its own, and `vmla` takes a left one as a scalar.
    BytesHelium
  };

  Sequence sequence;
  /// Of the sums, and of the operands as they are stored.
  mlir::Type sum, left, right;
  /// The sums in one vector.
  int64_t lanes;
  /// The steps of the depth that each lane takes at once.
  int64_t laneDepth;
  /// The registers that it needs beside the sums and the right vectors.
  int64_t spareRegisters;
  /// The registers that one right vector takes.
  int64_t rightRegisters = 1;
  /// Of bytes.
  bool signsLeft = true, signsRight = true;

  /// The right operand's elements that one vector of sums takes at once.
  int64_t rightElements() const { return lanes * laneDepth; }
  const char *name() const;

  /// The fastest that the target has for such operands.
  static MicroKernel choose(mlir::Type sum, mlir::Type left, mlir::Type right,
                            int64_t laneDepth, const Target &target);

  /// What is known of a product of bytes, four to a lane.
  struct Bytes {
    bool signsLeft, signsRight;
    /// As in `Product`.
    int64_t mostPairSum;
    /// The lanes' worth of depth that one sum takes, or 0 if that is open.
    int64_t steps;
  };
  static MicroKernel choose(mlir::Type sum, const Bytes &bytes,
                            const Target &target);
};

} // namespace tenon::tuned

#endif // TENON_GRAPH_SCHEDULE_MICROKERNEL_H
