// What can be learnt of a model without importing it.
#ifndef TENON_FRONTEND_ONNX_SURVEY_H
#define TENON_FRONTEND_ONNX_SURVEY_H

#include "Frontend/ONNX/Model.h"

#include <set>

namespace tenon::onnx {

/// A model's functions, by what a node that calls one says.
class FunctionTable {
public:
  explicit FunctionTable(const proto::Model &model);
  const proto::Function *find(const proto::Node &node) const;

private:
  std::map<std::array<std::string_view, 3>, const proto::Function *> functions;
};

/// Throws one error that lists all operators that are needed and not supported.
/// Also refuses recursion, and calls that expand beyond `kMaxNodes`.
void requireSupported(const proto::Model &model);

inline constexpr int64_t kMaxNodes = 1'000'000;

/// The `location` of every tensor that lies in another file.
std::set<std::string> externalLocations(const proto::Model &model);

} // namespace tenon::onnx

#endif // TENON_FRONTEND_ONNX_SURVEY_H
