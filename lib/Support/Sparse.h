// Sparse tensors on the host.

#ifndef TENON_SUPPORT_SPARSE_H
#define TENON_SUPPORT_SPARSE_H

#include "Support/Array.h"
#include "runtime/SparseStorage.h"

namespace tenon {

/// Throws where the text is not a format for that rank.
Format parseFormat(const std::string &text, int64_t rank);
/// Its name where it has one, otherwise its levels.
std::string formatName(const Format &format);

/// How a tensor is to be stored.
struct Storage {
  Format format;
  TenonType type = TENON_F64;
  TenonType indexType = TENON_I32;
};

/// A tensor as a list of entries, in any order and with duplicates.
struct EntryList {
  std::vector<int64_t> shape;
  std::unique_ptr<Entries> entries = std::make_unique<Entries>();

  static EntryList allocate(std::vector<int64_t> shape, TenonType type,
                            int64_t capacity);
  /// Of a dense array, the elements that are not zero.
  static EntryList nonzerosOf(const Array &dense);
  /// The entries of `value`, which is checked. A dense one has them all.
  static EntryList of(const HostValue &value, const Format &format);

  /// Whether 32 bits are too few for its coordinates or its count.
  bool needsWideIndices(const Format &format) const;
  /// Canonical and flagged so; a dense format gives a plain tensor. Reorders
  /// the list.
  HostValue pack(const Storage &storage);
};

std::vector<int64_t> shapeOf(const HostValue &value);

/// The type in which the algebra computes on elements of `type`.
TenonType arithmeticType(TenonType type);
/// Throws where an element is not a value of the integer type asked for.
Array convertElements(const Array &array, TenonType type);

} // namespace tenon

#endif // TENON_SUPPORT_SPARSE_H
