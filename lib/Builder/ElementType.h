#ifndef TENON_BUILDER_ELEMENTTYPE_H
#define TENON_BUILDER_ELEMENTTYPE_H

#include "Builder/Scalar.h"

namespace tenon {

/// The signless type that holds an element. Integers and floats narrower than
/// 16 bits are held in an `i8`, and anything that is not a number in an `i64`.
mlir::Type storageType(mlir::Type element);
/// f32 for the floats narrower than that, otherwise `element` itself.
mlir::Type widenedType(mlir::Type element);
/// Whether this is a float of 8 bits or fewer, which is held as its bits.
bool isSmallFloat(mlir::Type element);

/// The ends of a type's range; for floats, the infinities.
Scalar lowest(mlir::Type element);
Scalar highest(mlir::Type element);

/// How a value that a small float cannot hold is converted.
struct Narrowing {
  /// Gives the largest finite value in place of an infinity or a NaN.
  bool saturate = true;
  /// For f8E8M0, which holds only powers of two.
  enum class Direction { Up, Down, Nearest } direction = Direction::Up;
};

/// Converts between the storage of any two types, and never gives poison. A
/// float is truncated toward zero, held to the range of 32 or 64 bits, and then
/// wrapped like an integer; a NaN gives 0, as does what a type of fewer than 8
/// bits cannot hold.
Scalar convert(Scalar x, mlir::Type from, mlir::Type to,
               Narrowing narrowing = {});

/// As errors spell it: "f32", "u8", "bool".
std::string elementName(mlir::Type element);

} // namespace tenon

#endif // TENON_BUILDER_ELEMENTTYPE_H
