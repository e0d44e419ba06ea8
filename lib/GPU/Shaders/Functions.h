// The functions for which the CPU's kernels use f64 or libm. Many GPUs have no
// f64, and Vulkan's own functions promise too little.

#ifndef TENON_GPU_SHADERS_FUNCTIONS_H
#define TENON_GPU_SHADERS_FUNCTIONS_H

#include "Builder/Scalar.h"

namespace tenon::gpu {

/// Of an f32 of any size.
std::pair<Scalar, Scalar> sineAndCosine(Scalar x);
/// Of f32s, as C's `powf`.
Scalar power(Scalar x, Scalar y);
/// Of f32s or f64s, and exact, as C's `fmod`.
Scalar floatRemainder(Scalar x, Scalar y);
/// As `math.ipowi`, which wraps.
Scalar integerPower(Scalar x, Scalar y);

} // namespace tenon::gpu

#endif // TENON_GPU_SHADERS_FUNCTIONS_H
