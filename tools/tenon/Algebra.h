// What the command line does for tensor algebra: formats and types from files,
// the files of `main`, and sparse values.

#ifndef TENON_TOOLS_TENON_ALGEBRA_H
#define TENON_TOOLS_TENON_ALGEBRA_H

#include "Support/Sparse.h"
#include "loader/Library.h"
#include "tools/tenon/Commands.h"

namespace tenon {

/// Completes the source's settings from the files that the request names. With
/// `runs`, its `-o` arguments name tensors.
void resolveAlgebra(Request &request, bool runs);

bool isAlgebra(const Library &library);
/// The file for each input, or none. Those of `main` go by their numbers, the
/// environment, or the names in the program.
std::vector<std::string> matchAlgebraFiles(const Request &request,
                                           const Library &library,
                                           const TenonEntry &entry);

/// Any file of a tensor, in the declared format and type. Throws a
/// CallError where the library's indices are too narrow.
HostValue readTensor(Request &request, const std::string &path,
                     const TenonValue &declared);
Format formatOf(const TenonValue &declared);
/// Seeded, with some entries in each row.
HostValue makeUpSparse(const TenonValue &declared,
                       const std::vector<int64_t> &shape);
std::string summariseSparse(const HostValue &value, const TenonValue &declared);

} // namespace tenon

#endif // TENON_TOOLS_TENON_ALGEBRA_H
