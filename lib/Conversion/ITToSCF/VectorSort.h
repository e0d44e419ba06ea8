#ifndef TENON_CONVERSION_ITTOSCF_VECTORSORT_H
#define TENON_CONVERSION_ITTOSCF_VECTORSORT_H

#include "Conversion/ITToSCF/Memory.h"

namespace tenon::it {

/// Sorts the first `length` integers of a list, in vectors of `lanes`. It
/// overwrites the rest of the last vector.
void sortInVectors(const Buffer &list, Scalar length, int64_t lanes);

} // namespace tenon::it

#endif // TENON_CONVERSION_ITTOSCF_VECTORSORT_H
