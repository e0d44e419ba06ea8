// f16 and bf16 as 16-bit integers, for targets that cannot compute with them.

#ifndef TENON_BUILDER_HALFBITS_H
#define TENON_BUILDER_HALFBITS_H

#include "Builder/Scalar.h"

namespace tenon {

/// The f32 that the bits stand for in `type`.
Scalar floatOfHalfBits(Scalar half, mlir::Type type);
/// Rounds an f32, an f64 or an integer to `type`, once, with ties to even.
Scalar nearestHalfBits(Scalar x, mlir::Type type);

} // namespace tenon

#endif // TENON_BUILDER_HALFBITS_H
