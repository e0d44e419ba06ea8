#include "Dialect/TA/Estimates.h"

#include "IR/Hints.h"
#include "Support/Error.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

#include <algorithm>
#include <cmath>

using namespace mlir;

namespace tenon::ta {

/// The hints for a tensor that is read from a file are on the file's argument.
static Value hinted(Value tensor) {
  while (auto conversion = tensor.getDefiningOp<tensor::CastOp>())
    tensor = conversion.getSource();
  auto read = tensor.getDefiningOp<ReadOp>();
  return read ? Value(read.getFile()) : tensor;
}

static std::optional<double> typicalNumber(Value number) {
  if (std::optional<int64_t> known = Scalar(number).constantInteger())
    return *known;
  Operation *op = number.getDefiningOp();
  if (auto dim = dyn_cast_or_null<tensor::DimOp>(op)) {
    std::optional<int64_t> axis = dim.getConstantIndex();
    return axis ? hintedSize(hinted(dim.getSource()), *axis) : std::nullopt;
  }
  if (isa_and_nonnull<arith::MinSIOp>(op))
    return Scalar(op->getOperand(1)).constantInteger() == 1 ? std::optional(1)
                                                            : std::nullopt;
  // Ranges, borders and blocks have sizes that differ from those by constants.
  if (!isa_and_nonnull<arith::AddIOp, arith::SubIOp, arith::DivSIOp,
                       arith::MaxSIOp>(op))
    return std::nullopt;
  std::optional<double> a = typicalNumber(op->getOperand(0));
  std::optional<int64_t> b = Scalar(op->getOperand(1)).constantInteger();
  if (!a || b <= 0)
    return b == 0 ? a : std::nullopt;
  return isa<arith::DivSIOp>(op) ? *a / *b : a;
}

std::optional<double> typicalSize(Value size) {
  std::optional<double> number = typicalNumber(size);
  return number ? std::max(*number, 1.0) : number;
}

planner::Sizes typicalSizes(ValueRange sizes,
                            function_ref<bool(unsigned)> isStructural) {
  planner::Sizes lengths;
  for (auto [label, size] : llvm::enumerate(sizes))
    lengths.push_back(typicalSize(size).value_or(
        isStructural(label) ? planner::kLongLabel : planner::kShortLabel));
  return lengths;
}

planner::Sizes typicalSizes(const Computation &computation) {
  LabelSet structural = structuralLabels(computation.result);
  for (const Operand &input : computation.inputs)
    structural |= structuralLabels(input);
  return typicalSizes(computation.sizes,
                      [&](unsigned label) { return structural >> label & 1; });
}

/// Of a sparse tensor, with the elements of its dense levels.
static std::optional<double> knownEntries(Value tensor) {
  if (Operation *op = tensor.getDefiningOp())
    if (auto entries = op->getAttrOfType<FloatAttr>(kEntries))
      return entries.getValueAsDouble();
  return hintedEntries(hinted(tensor));
}

planner::StoredOperand planned(Value tensor, ArrayRef<int> labels,
                               const planner::Sizes &sizes) {
  planner::StoredOperand operand;
  Format format = formatOf(tensor.getType());
  double volume = 1, longest = 1;
  operand.hasFixedBlocks = true;
  for (auto [level, stored] : llvm::enumerate(format)) {
    int label = labels[stored.dimension];
    operand.levels.push_back(
        {operand.has(label) ? -1 : label, !stored.hasCoordinates()});
    if (int64_t(level) >= format.sparseDepth()) {
      operand.hasFixedBlocks &= !mlir::cast<ShapedType>(tensor.getType())
                                     .isDynamicDim(stored.dimension);
    } else if (label >= 0) {
      volume *= sizes[label];
      longest = std::max(longest, sizes[label]);
    }
  }
  if (format.isDense())
    return operand;
  double guess = format.sparseDepth() == 1 ? longest / planner::kEntriesInRow
                                           : longest * planner::kEntriesInRow;
  std::optional<double> known = knownEntries(tensor);
  if (Operation *op = tensor.getDefiningOp();
      op && op->hasAttr(kSelection) && labels.back() >= 0)
    known = volume / sizes[labels.back()];
  operand.entries = std::clamp(known ? *known / operand.blockVolume(sizes)
                                     : std::min(guess, volume / 2),
                               1.0, volume);
  return operand;
}

planner::StoredOperand planned(const Operand &operand,
                               const planner::Sizes &sizes) {
  return planned(operand.tensor, llvm::to_vector_of<int>(operand.labels),
                 sizes);
}

double expectedDensity(Operation *op) {
  Computation computation = describe(op);
  planner::Sizes sizes = typicalSizes(computation);
  struct Share {
    double density;
    LabelSet labels = 0;
  };
  auto ofInput = [&](int input) -> Share {
    planner::StoredOperand stored = planned(computation.inputs[input], sizes);
    return {std::min(1.0, stored.entries * stored.blockVolume(sizes) /
                              stored.volume(sizes)),
            stored.structuralLabels()};
  };
  // Patterns over the same labels tend to be alike, and others independent.
  auto both = [](Share a, Share b) -> Share {
    return {a.labels == b.labels ? std::min(a.density, b.density)
                                 : a.density * b.density,
            a.labels | b.labels};
  };
  auto either = [](Share a, Share b) -> Share {
    return {std::min(1.0, a.density + b.density), a.labels | b.labels};
  };
  LabelSet summed = llvm::maskTrailingOnes<LabelSet>(sizes.size()) &
                    ~setOf(computation.result.labels);
  Share terms = presenceOf(op).fold(Share{1}, Share{0}, ofInput, both, either);
  // Along a label that nothing lists, terms fall on the same entries.
  return std::min(1.0, terms.density *
                           planner::volumeOf(summed & terms.labels, sizes));
}

void noteEntries(Operation *op, double density) {
  Computation computation = describe(op);
  double volume = planner::volumeOf(setOf(computation.result.labels),
                                    typicalSizes(computation));
  if (isSparse(computation.result.tensor))
    op->setAttr(kEntries,
                builder().getF64FloatAttr(std::round(density * volume)));
}

LabelSet setOf(ArrayRef<unsigned> labels) {
  LabelSet set = 0;
  for (unsigned label : labels)
    set |= LabelSet(1) << label;
  return set;
}

Labels listOf(LabelSet labels) {
  Labels list;
  for (; labels; labels &= labels - 1)
    list.push_back(llvm::countr_zero(labels));
  return list;
}

LabelSet structuralLabels(const Operand &operand) {
  Format format = formatOf(operand.tensor.getType());
  LabelSet set = 0;
  for (int64_t level = 0; level < format.sparseDepth(); ++level)
    set |= setOf(operand.labels[format.levels[level].dimension]);
  return set;
}

LabelSet affordableLabels(const Operand &operand) {
  LabelSet set = 0;
  for (const Format::Level &level : formatOf(operand.tensor.getType()))
    if (level.kind == LevelKind::Dense)
      set |= setOf(operand.labels[level.dimension]);
  return set;
}

Layout Layout::of(const planner::StoredOperand &operand) {
  if (operand.levels.size() > kMaxLevels)
    fail("an intermediate result has more than ", kMaxLevels, " dimensions");
  Layout layout{{}, Format::dense(operand.levels.size())};
  for (auto [level, stored] : llvm::enumerate(operand.levels)) {
    layout.labels.push_back(stored.label);
    if (!stored.isDense)
      layout.format.levels[level].kind = LevelKind::Compressed;
  }
  return layout;
}

Layout intermediateLayout(ArrayRef<Operand> inputs, const Labels &kept,
                          LabelSet affordable, bool exact) {
  planner::Sizes any(64, 1);
  std::vector<planner::StoredOperand> stored;
  for (const Operand &input : inputs)
    stored.push_back(planned(input, any));
  return Layout::of(planner::intermediateOf(stored, {kept.begin(), kept.end()},
                                            affordable, exact));
}

} // namespace tenon::ta
