#ifndef TENON_RUNTIME_SPARSEREORDERING_H
#define TENON_RUNTIME_SPARSEREORDERING_H

#include "runtime/Context.h"
#include "runtime/SparseStorage.h"

namespace tenon::runtime {

/// Whether the change of format is one that can be made on all threads: into
/// `CU` levels, perhaps under a `D`, with all of an entry's coordinates fitting
/// in one word.
bool isReordering(const SparseView &from, const SparseView &to);

/// Sorts the entries, and sets the lengths of the result's arrays. Gives what
/// `finishReordering` needs, or null where the call has failed.
void *measureReordering(Context &context, const SparseView &from,
                        SparseView &to);
void finishReordering(Context &context, const SparseView &from,
                      const SparseView &to, void *measured);

} // namespace tenon::runtime

#endif // TENON_RUNTIME_SPARSEREORDERING_H
