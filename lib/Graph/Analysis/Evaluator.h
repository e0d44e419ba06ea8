#ifndef TENON_GRAPH_ANALYSIS_EVALUATOR_H
#define TENON_GRAPH_ANALYSIS_EVALUATOR_H

#include "Graph/IR/Stage.h"

namespace tenon::tuned {

/// Runs a stage at compile time and makes its buffer a constant. It declines
/// where an input is not constant, an operation is not known here, or the
/// result would have many more elements than the inputs. All folding and
/// packing comes here.
bool evaluate(const Stage &stage);

/// The same without the limits on size, for unpacking weights.
bool evaluateAnySize(const Stage &stage);
/// Whether that would succeed.
bool canEvaluate(const Stage &stage);

/// Like `evaluate`, for all the stages that write a concatenation or a pad.
/// Each has to be a copy or a fill, so that narrow weights are not widened.
bool evaluateParts(llvm::ArrayRef<const Stage *> parts);

} // namespace tenon::tuned

#endif // TENON_GRAPH_ANALYSIS_EVALUATOR_H
