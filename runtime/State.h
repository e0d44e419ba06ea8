#ifndef TENON_RUNTIME_STATE_H
#define TENON_RUNTIME_STATE_H

#include "runtime/Program.h"
#include "runtime/Storage.h"

namespace tenon::runtime {

/// A state's elements, seen as [blocks, length, row], where `length` is along
/// the axis that grows. In memory each block has room for `capacity` rows, so
/// appending moves nothing. A state that does not grow is one row.
struct Rows {
  Rows(const TenonState &state, const int64_t *sizes);

  /// Saturates rather than wraps.
  uint64_t bytesFor(int64_t capacity) const;
  /// Copies `length` rows of each block, to those from `toRow` on.
  void copy(char *to, int64_t toCapacity, const void *from,
            int64_t fromCapacity, int64_t toRow = 0) const;

  uint64_t blocks = 1, rowBytes;
  int64_t length = 1;
};

/// One state's value in one stream. A call never harms the value before it has
/// succeeded: it writes a draft, or appends after the last row, or keeps what
/// it overwrites in the stream's undo log.
struct State {
  /// What the call at hand makes of it, with the sizes `nextSizes`.
  enum class Change { None, Drafted, InPlace };

  Rows rows() const { return {*declared, sizes}; }
  TenonArray asArray(void *data) const {
    return {data, nullptr, sizes, declared->shape.rank, declared->shape.type};
  }

  // These give false once they have failed the call.

  /// Where there is no value, gives it the first one, with the sizes that it
  /// has in `sizes`. That value stays only if no input decided its sizes.
  bool start(Context &context, const char *initial);
  /// Makes room for `length` rows in each block. With `isExact` it is for no
  /// more, and its pages are touched.
  bool makeRoom(Context &context, int64_t length, bool isExact);
  /// Makes `next` the draft. It may lie in the draft already.
  bool setDraft(Context &context, const TenonArray &next, int64_t nextCapacity);
  bool fitDraft(Context &context, uint64_t bytes);

  void commit();
  void destroy();

  const TenonState *declared;
  int64_t *sizes, *nextSizes;
  int64_t capacity;
  Storage value, draft;
  /// What `value` was before it grew, while the call may still read that.
  Storage outgrown;
  Change change;
  bool hasValue, isBeingRead;
};

} // namespace tenon::runtime

#endif // TENON_RUNTIME_STATE_H
