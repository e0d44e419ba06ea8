// The steps from a block of Linalg to a graph that is ready to be scheduled.
// They know only the `Preferences`, so a library for several has one set of
// weights. Each leaves a valid graph, and may be left out.
// lib/Driver/Tuning.cpp has their order.

#ifndef TENON_GRAPH_TRANSFORMS_STEPS_H
#define TENON_GRAPH_TRANSFORMS_STEPS_H

#include "Graph/IR/Graph.h"

namespace tenon::tuned {

/// String, on an operation that `importBlock` left out: the reason.
inline constexpr llvm::StringLiteral kNoStage = "tenon.no_stage";

/// Makes a stage of each tensor operation that can be one.
Graph importBlock(mlir::Block &block);

/// Turns reshapes, transposes and slices into their readers' indices, and
/// evaluates stages of constants.
void inlineViews(Graph &graph);
/// Has a quantised model compute on its codes, and multiply them as integers.
void keepCodes(Graph &graph);
/// Has the inputs of pads and concatenations written straight into the result.
void placeInPlace(Graph &graph);
/// Moves each stage into its only reader, where that repeats no work.
void fuse(Graph &graph);
/// Merges the constant scales on the way from one layer's integers to the
/// next's.
void foldRequantisations(Graph &graph);
/// Makes one stage of a product, its softmax and the product after it.
void findAttention(Graph &graph);
/// Sets `Stage::product` where register tiles will pay.
void findProducts(Graph &graph);
/// Folds constant scales and shifts after a product into its weights and bias.
void foldScales(Graph &graph);
/// Rounds large float weights to the format that the preferences ask for.
void compressWeights(Graph &graph);
/// Renumbers the channels around a convolution with narrow groups, so that its
/// vectors can run along the groups.
void interleaveGroups(Graph &graph);
/// Rewrites convolutions by Winograd's algorithm, where that is cheaper.
void applyWinograd(Graph &graph);
/// Orders the axes of each buffer that the graph has to itself.
void chooseLayouts(Graph &graph);
/// Stores a product's weights sparse, where enough of them are zeros.
void storeSparse(Graph &graph);
/// Decides how each other product's operands are packed, and packs them.
void packOperands(Graph &graph);
/// Scales dense f32 weights so that their products can take steps in pairs.
void balanceProducts(Graph &graph);

} // namespace tenon::tuned

#endif // TENON_GRAPH_TRANSFORMS_STEPS_H
