// Reading a tensor between its elements.
#ifndef TENON_BUILDER_INTERPOLATION_H
#define TENON_BUILDER_INTERPOLATION_H

#include "Builder/Tensor.h"

namespace tenon {

/// The weights of an element at some distance from the point that is read.
Scalar linearWeight(Scalar distance);
/// Keys' cubic convolution, whose slope at distance 1 is `a`.
Scalar cubicWeight(Scalar distance, double a);

/// The floor of any float, held far enough inside an index's range to add to.
Scalar floorToIndex(Scalar x);
/// The nearest index along an axis of `size`, which must not be 0.
Scalar clampIndex(Scalar index, const Dim &size);

} // namespace tenon

#endif // TENON_BUILDER_INTERPOLATION_H
