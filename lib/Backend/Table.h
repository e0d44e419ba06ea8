#ifndef TENON_BACKEND_TABLE_H
#define TENON_BACKEND_TABLE_H

#include "Backend/Interface.h"
#include "Backend/Weights.h"

namespace llvm {
class Module;
} // namespace llvm

namespace tenon {

/// Ends the names of the functions that were compiled for target `index`.
std::string variantSuffix(size_t index);

/// Defines the library's table, the runtime's view of the program, and the
/// exported functions. `arenaBytes` is 0 where there is a heap. A library for a
/// GPU has a `copyShader`, which is a place among the weights.
void defineTable(llvm::Module &module, const Interface &interface,
                 const std::vector<Target> &targets, const Weights &weights,
                 int64_t arenaBytes, std::optional<int64_t> copyShader,
                 const std::vector<std::string> &kernelNames,
                 const std::string &description);

} // namespace tenon

#endif // TENON_BACKEND_TABLE_H
