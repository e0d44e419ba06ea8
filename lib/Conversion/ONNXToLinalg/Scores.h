// What the predictors of ai.onnx.ml share.
#ifndef TENON_CONVERSION_ONNXTOLINALG_SCORES_H
#define TENON_CONVERSION_ONNXTOLINALG_SCORES_H

#include "Conversion/ONNXToLinalg/Node.h"

namespace tenon::onnx {

/// The first input as `[samples, features]` of `element`.
Tensor features(Node &node, mlir::Type element);

/// The vector that `classlabels_strings` or else the attribute `integers`
/// gives.
Tensor classLabels(Node &node, StringRef integers);
/// For each row of scores, the label of the first that is highest.
Tensor bestLabel(const Tensor &scores, const Tensor &labels);

/// In the order in which TreeEnsemble numbers them.
inline constexpr llvm::StringLiteral kPostTransforms[] = {
    "NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"};
StringRef readPostTransform(Node &node);
Tensor postTransform(const Tensor &scores, StringRef transform);

} // namespace tenon::onnx

#endif // TENON_CONVERSION_ONNXTOLINALG_SCORES_H
