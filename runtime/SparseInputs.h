#ifndef TENON_RUNTIME_SPARSEINPUTS_H
#define TENON_RUNTIME_SPARSEINPUTS_H

#include "runtime/Context.h"

namespace tenon::runtime {

/// Checks the sparse inputs that are not flagged canonical, and replaces an
/// untidy one with a tidy copy. Generated code can then trust them all.
void tidySparseInputs(Context &context, const TenonEntry &entry);

} // namespace tenon::runtime

#endif // TENON_RUNTIME_SPARSEINPUTS_H
