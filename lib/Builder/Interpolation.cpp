#include "Builder/Interpolation.h"

namespace tenon {

Scalar linearWeight(Scalar distance) { return max(1 - abs(distance), 0); }

Scalar cubicWeight(Scalar distance, double a) {
  Scalar x = abs(distance);
  return select(x <= 1, ((a + 2) * x - (a + 3)) * x * x + 1,
                select(x < 2, a * (((x - 5) * x + 8) * x - 4), 0));
}

Scalar floorToIndex(Scalar x) {
  return toIndex(select(isNaN(x), 0, clamp(floor(x), -0x1p60, 0x1p60)));
}

Scalar clampIndex(Scalar index, const Dim &size) {
  return max(min(index, (size - 1).scalar()), 0);
}

} // namespace tenon
