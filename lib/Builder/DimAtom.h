#ifndef TENON_BUILDER_DIMATOM_H
#define TENON_BUILDER_DIMATOM_H

#include "Builder/Dim.h"

namespace tenon {

struct Dim::Atom {
  enum class Kind { Value, Extent, FloorDiv, Min, Max };
  Kind kind;
  /// An index value, or the tensor whose extent along `axis` this is.
  mlir::Value value;
  int64_t axis = 0;
  Dim a, b;

  // Worked out once, since atoms nest deeply and are shared.
  uint64_t hash = 0;
  std::optional<int64_t> lowerBound;
  /// Atoms that were found equal share it. Comparing them afresh each time
  /// would be exponential in their depth.
  mutable uint64_t serial = 0;

  bool operator==(const Atom &other) const;
};

} // namespace tenon

#endif // TENON_BUILDER_DIMATOM_H
