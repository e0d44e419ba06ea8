// Subscripts that are worked out from labels: shifts such as `x[i + 1]`, which
// find nothing outside the tensor, and gathers such as `x[p[i]]`, which must
// stay inside it.
//
// A dense tensor is sliced or looked into. A sparse one is multiplied by a
// selection, a sparse tensor with a 1 at (i, p[i]), so that the planner treats
// it as any other product.

#include "Frontend/TA/Expressions.h"

#include "Dialect/IT/ITOps.h"
#include "IR/RT/RTOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

#include <numeric>

using namespace mlir;

namespace tenon::ta {

using syntax::Expression;
using Kind = Expression::Kind;

/// A shift beyond this is not worth a border of zeros.
static constexpr int64_t kWidestBorder = 1 << 16;
/// Nor is a window whose labels take longer steps.
static constexpr int64_t kLongestWindowStep = 4;

static Value rangeOf(Scalar end, int64_t begin = 0, int64_t step = 1) {
  return create<IndexLabelOp>(builder().getType<LabelType>(), end.value(),
                              begin, step);
}

bool Evaluator::isComputed(const Expression &subscript) {
  return subscript.kind != Kind::Name && labelsOf(subscript);
}

bool Evaluator::hasComputedSubscript(const Expression &access) {
  return llvm::any_of(access.operands, [&](const Expression &subscript) {
    return isComputed(subscript);
  });
}

std::optional<Evaluator::Linear>
Evaluator::linearOf(const Expression &subscript) const {
  if (isCoordinate(subscript))
    return Linear{{{subscript.text, 1}}};
  if (subscript.kind == Kind::Number && subscript.integer &&
      *subscript.integer <= kWidestBorder)
    return Linear{.offset = *subscript.integer};
  if (!llvm::is_contained({Kind::Add, Kind::Subtract, Kind::Multiply},
                          subscript.kind))
    return std::nullopt;
  std::optional<Linear> a = linearOf(subscript.operands[0]),
                        b = linearOf(subscript.operands[1]);
  bool multiplies = subscript.kind == Kind::Multiply;
  if (!a || !b || (multiplies && !a->steps.empty() && !b->steps.empty()))
    return std::nullopt;
  int64_t sign = subscript.kind == Kind::Subtract ? -1 : 1;
  Linear both{.offset = multiplies ? a->offset * b->offset
                                   : a->offset + sign * b->offset};
  for (auto &[label, step] : a->steps)
    both.steps.emplace_back(label, step * (multiplies ? b->offset : 1));
  for (auto &[label, step] : b->steps)
    both.steps.emplace_back(label, step * (multiplies ? a->offset : sign));
  auto isWide = [](int64_t number) { return std::abs(number) > kWidestBorder; };
  if (isWide(both.offset) ||
      llvm::any_of(llvm::make_second_range(both.steps), isWide))
    return std::nullopt;
  return both;
}

std::optional<Evaluator::Shift>
Evaluator::shiftOf(const Expression &subscript) const {
  std::optional<Linear> linear = linearOf(subscript);
  if (!linear || linear->steps.size() > 1)
    return std::nullopt;
  if (linear->steps.empty())
    return Shift{.offset = linear->offset};
  return Shift{linear->steps[0].first, linear->steps[0].second, linear->offset};
}

bool Evaluator::isOnSparseTensors() const {
  return llvm::any_of(
      statement, [&](const Expression *part) { return readsSparse(*part); });
}

unsigned Evaluator::sizedLabel(const std::string &name, Place place) {
  unsigned label = labelNamed(name, place);
  if (terms.sizes[label])
    return label;
  // The first dimension that it indexes alone, and the first in a shift.
  std::pair<Value, std::string> plain, shifted;
  std::function<void(const Expression &)> search = [&](const Expression &part) {
    auto tensor = emitter.variables.find(part.text);
    if (part.kind == Kind::Access && tensor != emitter.variables.end())
      for (auto [subscript, size] :
           llvm::zip(part.operands, tensor->second.sizes)) {
        bool hasLabel = false, gathers = false;
        subscript.walk([&](const Expression &inner) {
          hasLabel |= inner.kind == Kind::Name && inner.text == name;
          gathers |= inner.kind == Kind::Access;
        });
        if (hasLabel && subscript.kind == Kind::Name && !plain.first)
          plain = {size, part.text};
        if (!hasLabel || gathers || shifted.first)
          continue;
        int64_t step =
            std::max<int64_t>(shiftOf(subscript).value_or(Shift()).step, 1);
        shifted = {(Scalar(size) + (step - 1)) / step, part.text};
      }
    for (const Expression &operand : part.operands)
      if (!operand.owns(name))
        search(operand);
  };
  auto owner = llvm::find_if(llvm::reverse(reductions),
                             [&](auto *call) { return call->owns(name); });
  if (owner != reductions.rend())
    search(**owner);
  else
    for (const Expression *part : statement)
      if (!part->owns(name))
        search(*part);

  const DeclaredLabel *declared = labels[label].declared;
  if (!plain.first && declared && declared->end)
    plain = {declared->end, "its declaration"};
  if (auto [size, tensor] = plain.first ? plain : shifted; size)
    bindSize(label, size, tensor, place);
  checkSized({label}, place);
  return label;
}

Term Evaluator::coordinateAt(unsigned label, Term position) {
  const DeclaredLabel *range = labels[label].declared;
  if (!range || !range->isRange)
    return position;
  return terms.add(
      terms.multiply(position, Term::ofNumber(range->step, range->step)),
      Term::ofNumber(range->begin, range->begin));
}

Term Evaluator::indexOf(const Expression &subscript, Value size,
                        const std::string &tensor) {
  Type word = builder().getI64Type();
  Term index = terms.everywhere(evaluate(subscript, ~LabelSet(0), false));
  checkReal(index, subscript.place, "a subscript");
  bool gathers = false;
  subscript.walk([&](const Expression &part) {
    gathers |= part.kind == Kind::Access && labelsOf(part);
  });
  Scalar length = cast(size, word), isUnused = flag(false);
  for (unsigned label : index.labels)
    isUnused = isUnused || Scalar(terms.sizes[label]) == 0;
  emitter.program.checkThat(
      subscript.place, length > 0 || isUnused,
      concatenate(tensor, " is empty, so nothing can index it"));
  auto whole = [=](Scalar number) { return convert(floor(number), word); };
  if (gathers) {
    Term isWrong = withBody(index, word, [=](Entry entry) {
      Scalar wrong = floor(entry.value) != entry.value ||
                     whole(entry.value).asUnsigned() >= length;
      return Entry{cast(wrong, word), flag(true), flag(true)};
    });
    Scalar count = terms.valueOf(terms.sum(isWrong, ~LabelSet(0), false), word);
    emitter.program.checkThat(
        subscript.place, count == 0,
        concatenate("{0} of these subscripts are outside ", tensor,
                    ", or are not whole numbers"));
  }
  return withBody(index, word, [=](Entry entry) {
    Scalar at = whole(entry.value), isInside = at.asUnsigned() < length;
    Scalar present = gathers ? flag(true) : isInside;
    return Entry{select(isInside, at, 0), present, present};
  });
}

Term Evaluator::selectionOf(Term index, unsigned label, Type element) {
  Type number = builder().getIntegerType(terms.indexWidth);
  Scalar count = indexConstant(1);
  for (unsigned own : index.labels)
    count = count * terms.sizes[own];
  auto flat = [&](Type type, std::function<Scalar(Entry)> value) -> Value {
    Value stored = terms.store(
        withBody(index, type,
                 [=](Entry entry) {
                   return Entry{cast(value(entry), type), flag(true),
                                flag(true)};
                 }),
        index.labels,
        terms.typeFor(index.labels, type, Format::dense(index.labels.size())));
    ReassociationIndices all(index.labels.size());
    std::iota(all.begin(), all.end(), 0);
    if (all.size() == 1)
      return stored;
    return create<tensor::CollapseShapeOp>(
        stored, SmallVector<ReassociationIndices>{all});
  };
  if (terms.indexWidth == 32)
    create<rt::CheckOp>((max(count, terms.sizes[label]) <= INT32_MAX).value(),
                        "a subscript needs 64-bit indices", ValueRange(),
                        TENON_INDEX_OVERFLOW);
  TermBuilder rows(terms.indexWidth);
  rows.sizes = {count + 1};
  Value positions = rows.store(rows.coordinate(0), {0},
                               rows.typeFor({0}, number, Format::dense(1)));

  // Each row has one entry, which is 0 where the index lies outside.
  Labels all = index.labels;
  all.push_back(label);
  Format format = Format::dense(all.size());
  format.levels[format.rank - 1].kind = LevelKind::Compressed;
  bool mayBeOutside = false;
  Value values = flat(partType(element), [&](Entry entry) {
    mayBeOutside = entry.counts.constantInteger() != 1;
    return entry.counts;
  });
  Value ones = create<it::AssembleOp>(
      terms.typeFor(all, partType(element), format),
      llvm::map_to_vector(all, [&](unsigned own) { return terms.sizes[own]; }),
      ValueRange{positions,
                 flat(number, [](Entry entry) { return entry.value; }),
                 values});
  ones.getDefiningOp()->setAttr(kSelection, builder().getUnitAttr());
  Term selection = Term::ofTensor({ones, all});
  return mayBeOutside
             ? terms.asLeaf(terms.mask(selection, terms.isNonzero(selection),
                                       true, false),
                            true)
             : selection;
}

Evaluator::Selection Evaluator::selectionFor(const Expression &access) {
  const Variable &tensor = emitter.lookUp(access.text, access.place);
  checkRank(access, tensor);
  Selection selection{access};
  for (auto [subscript, size] :
       llvm::zip(selection.access.operands, tensor.sizes)) {
    if (!isComputed(subscript))
      continue;
    Term index = indexOf(subscript, size, access.text);
    subscript = {Kind::Name, subscript.place,
                 concatenate("#at", labels.size())};
    unsigned label = labelNamed(subscript.text, subscript.place);
    terms.sizes[label] = size;
    selection.labels |= setOf(label);
    selection.tensors.push_back(
        selectionOf(index, label, tensor.type().getElementType()));
  }
  return selection;
}

/// In a statement on sparse tensors, `j == i + 1` and `j == p[i]` are
/// selections, so that they cost one label's size and not the product of both.
std::optional<Term> Evaluator::diagonalOf(const Expression &equality) {
  for (int side : {1, 0}) {
    const Expression &name = equality.operands[side],
                     &other = equality.operands[1 - side];
    if (!isCoordinate(name) || !(listsDiagonals || isOnSparseTensors()))
      continue;
    unsigned label = sizedLabel(name.text, name.place);
    LabelSet own = labelsOf(other);
    if (llvm::popcount(own) != 1 || own == setOf(label) ||
        (labels[label].declared && labels[label].declared->isRange))
      continue;
    Term place = terms.everywhere(evaluate(other, ~LabelSet(0), false));
    if (place.isComplex())
      continue;
    Type word = builder().getI64Type();
    Scalar length = cast(terms.sizes[label], word);
    Term index = withBody(place, word, [=](Entry entry) {
      Scalar at = convert(entry.value, word);
      Scalar isInside = at.asUnsigned() < length &&
                        cast(at, entry.value.type()) == entry.value;
      return Entry{select(isInside, at, 0), isInside, isInside};
    });
    return selectionOf(index, label, builder().getI32Type());
  }
  return std::nullopt;
}

/// Slices a copy that has a border of zeros, as wide as the statement's
/// furthest shift of that tensor.
std::optional<Term> Evaluator::readShifted(const Expression &access,
                                           const Variable &tensor) {
  SmallVector<Shift> shifts;
  for (const Expression &subscript : access.operands)
    if (shifts.emplace_back(shiftOf(subscript).value_or(Shift())).step != 1)
      return std::nullopt;
  SmallVector<int64_t> borders(shifts.size());
  for (const Expression *part : statement)
    part->walk([&](const Expression &other) {
      if (other.kind == Kind::Access && other.text == access.text)
        for (auto [subscript, border] : llvm::zip(other.operands, borders))
          if (std::optional<Shift> shift = shiftOf(subscript);
              shift && shift->step)
            border = std::max(border, std::abs(shift->offset));
    });

  Labels kept;
  SmallVector<Value> window, inner, sizes;
  bool isShared = true;
  for (auto [subscript, shift, border, size] :
       llvm::zip(access.operands, shifts, borders, tensor.sizes)) {
    unsigned label =
        kept.emplace_back(sizedLabel(shift.label, subscript.place));
    if (subscript.kind == Kind::Name)
      bindSize(label, size, access.text, subscript.place);
    const DeclaredLabel *range = labels[label].declared;
    int64_t first = border + shift.offset, step = shift.step;
    if (range && range->isRange &&
        (llvm::MulOverflow(shift.step, range->step, step) ||
         range->begin > INT32_MAX))
      return std::nullopt;
    first += range ? shift.step * range->begin : 0;
    Scalar end = first + Scalar(terms.sizes[label]) * step;
    window.push_back(rangeOf(end, first, step));
    inner.push_back(rangeOf(Scalar(size) + border, border));
    bool isWithin =
        subscript.kind == Kind::Name
            ? step == 1
            : terms.sizes[label] == size && step == 1 && !labels[label].end;
    Scalar bordered = Scalar(size) + 2 * border;
    sizes.push_back(isWithin ? bordered : max(bordered, end));
    isShared &= isWithin;
  }
  Type element = tensor.type().getElementType();
  Value whole = isShared ? padded.lookup(tensor.value) : Value();
  if (!whole) {
    Type type = RankedTensorType::get(staticShapeOf(sizes), element);
    Value zeros = create<TensorDeclOp>(
        type,
        llvm::map_to_vector(sizes, [](Value size) { return rangeOf(size); }));
    whole = create<SetOp>(type, tensor.value, zeros, inner);
  }
  if (isShared)
    padded[tensor.value] = whole;
  Value slice = create<SliceOp>(
      terms.typeFor(kept, element, Format::dense(kept.size())), whole, window);
  return Term::ofTensor({slice, kept});
}

/// Looks into a copy with a border of zeros that holds every window, as of
/// `x[i + k - 1]`. The subscripts then need no test, and stay linear.
std::optional<Term> Evaluator::readWindows(const Expression &access,
                                           const Variable &tensor) {
  SmallVector<Linear> subscripts;
  LabelSet used = 0;
  for (const Expression &subscript : access.operands) {
    std::optional<Linear> linear = linearOf(subscript);
    if (!linear || linear->steps.empty())
      return std::nullopt;
    for (auto &[name, step] : subscripts.emplace_back(*linear).steps) {
      unsigned label = labelNamed(name, subscript.place);
      const DeclaredLabel *declared = labels[label].declared;
      // Otherwise the border could outgrow the loops.
      if (used & setOf(label) || std::abs(step) > kLongestWindowStep ||
          (declared && declared->isRange))
        return std::nullopt;
      used |= setOf(label);
    }
  }
  if (size_t(llvm::popcount(used)) == subscripts.size() ||
      isComplex(tensor.value) || isOnSparseTensors())
    return std::nullopt;

  SmallVector<Value> ranges;
  SmallVector<OpFoldResult> borders;
  SmallVector<Term> coordinates;
  for (auto [subscript, linear, size] :
       llvm::zip(access.operands, subscripts, tensor.sizes)) {
    Scalar first = indexConstant(linear.offset), last = first;
    SmallVector<std::pair<unsigned, int64_t>> steps;
    for (auto &[name, step] : linear.steps) {
      unsigned label = sizedLabel(name, subscript.place);
      if (subscript.kind == Kind::Name)
        bindSize(label, size, access.text, subscript.place);
      Scalar &end = step < 0 ? first : last;
      end = end + max(Scalar(terms.sizes[label]) - 1, 0) * step;
      steps.emplace_back(label, step);
    }
    Scalar border = max(0 - first, 0);
    borders.push_back(getAsOpFoldResult(border.value()));
    ranges.push_back(rangeOf(border + max(last + 1, size)));
    coordinates.push_back(terms.linear(steps, border + linear.offset));
  }
  SmallVector<int64_t> open(ranges.size(), ShapedType::kDynamic);
  Value whole = create<tensor::InsertSliceOp>(
      tensor.value, create<TensorDeclOp>(tensor.type().clone(open), ranges),
      borders,
      tensor::getMixedSizes(builder(), tensor.value.getLoc(), tensor.value),
      SmallVector<OpFoldResult>(ranges.size(), builder().getIndexAttr(1)));
  return terms.lookUp(whole, coordinates);
}

Term Evaluator::readComputed(const Expression &access, bool exact) {
  const Variable &tensor = emitter.lookUp(access.text, access.place);
  checkRank(access, tensor);
  if (isSparse(tensor.value)) {
    Selection selection = selectionFor(access);
    Term x = read(selection.access);
    for (const Term &ones : selection.tensors)
      x = terms.contract(
          ones, x, setOf(ones.leaves[0].labels) & selection.labels, exact);
    return x;
  }
  if (std::optional<Term> shifted = readShifted(access, tensor))
    return *shifted;
  if (std::optional<Term> windows = readWindows(access, tensor))
    return *windows;
  SmallVector<Term> coordinates;
  for (auto [subscript, size] : llvm::zip(access.operands, tensor.sizes)) {
    if (emitter.isLabel(subscript)) {
      unsigned label = labelNamed(subscript.text, subscript.place);
      bindSize(label, size, access.text, subscript.place);
      coordinates.push_back(coordinateAt(label, terms.coordinate(label)));
    } else {
      coordinates.push_back(
          isComputed(subscript)
              ? indexOf(subscript, size, access.text)
              : Term::ofScalar(positionOf(subscript, size, access.text)));
    }
  }
  return terms.lookUp(tensor.value, coordinates);
}

} // namespace tenon::ta
