#ifndef TENON_FRONTEND_TA_OUTLINE_H
#define TENON_FRONTEND_TA_OUTLINE_H

#include "Frontend/TA/Syntax.h"

namespace tenon::ta {

/// What errors call statements that come from no file.
inline constexpr const char *kBareName = "<expression>";

/// The tensors of statements with no declarations.
struct Outline {
  struct Tensor {
    std::string name;
    /// For each dimension, its label where it first comes, or none.
    std::vector<std::string> labels;
  };
  /// Those that are read before they are written, and those that are written.
  std::vector<Tensor> inputs, written;
  /// The target of the last assignment.
  std::string result;
  int accessCount = 0;
};

Outline outlineOf(const syntax::Statements &statements);
Outline outlineStatements(std::string_view text);

} // namespace tenon::ta

#endif // TENON_FRONTEND_TA_OUTLINE_H
