// The algebra by element.

#include "Frontend/TA/Term.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace tenon::ta {

/// More tensors than this in one operation make a merge that is slow to run.
static constexpr size_t kMostLeaves = 8;

/// A term with no tensor is worked out at once, outside any loop.
static Term settled(Term x) {
  if (x.leaves.empty())
    x.body = [entry = x.body({})](ArrayRef<Element>) { return entry; };
  return x;
}

Term withBody(Term x, Type type, std::function<Entry(Entry)> change) {
  return settled(
      {.type = type,
       .labels = x.labels,
       .leaves = x.leaves,
       .body = [inner = std::move(x.body),
                change](ArrayRef<Element> in) { return change(inner(in)); },
       .fills = x.fills,
       .selects = x.selects,
       .isUntyped = x.isUntyped});
}

Term emptyTerm(Type type) {
  return settled({.type = type, .body = [=](ArrayRef<Element>) {
                    return Entry{constant(0, type), flag(false), flag(false)};
                  }});
}

Term Term::ofNumber(double number, std::optional<int64_t> integer) {
  return {.number = number, .integer = integer, .isUntyped = true};
}

Term Term::ofScalar(Scalar value) {
  return settled({.type = value.type(), .body = [=](ArrayRef<Element>) {
                    return Entry{value, flag(true), flag(true)};
                  }});
}

Term Term::ofTensor(Operand tensor) {
  SetVector<unsigned> labels(tensor.labels.begin(), tensor.labels.end());
  return {.type = getElementTypeOrSelf(tensor.tensor),
          .labels = Labels(labels.getArrayRef()),
          .leaves = {tensor},
          .body =
              [](ArrayRef<Element> in) {
                return Entry{in[0].value, in[0].present, in[0].present};
              },
          .isLeaf = true};
}

bool Term::hasGaps() const {
  return llvm::any_of(leaves, [&](const Operand &leaf) {
    return selects || isSparse(leaf.tensor);
  });
}

static bool fits(const Term &x, Type type) {
  if (x.integer && type.isInteger(64))
    return true;
  if (isa<FloatType, ComplexType>(type))
    return true;
  double number = x.number;
  double bound = std::ldexp(1.0, type.getIntOrFloatBitWidth() - 1);
  return number == std::trunc(number) && number >= -bound && number < bound;
}

Type commonType(const Term &x, const Term &y) {
  if (x.isComplex() || y.isComplex()) {
    // An imaginary number takes its neighbour's precision, as any number does.
    auto parts = [](const Term &z) -> Term {
      return {.type = z.isUntyped ? Type() : partType(z.type)};
    };
    Type part = commonType(parts(x), parts(y));
    return ComplexType::get(isa<FloatType>(part) ? part
                                                 : builder().getF64Type());
  }
  if (x.isNumber() || y.isNumber()) {
    Type type = x.isNumber() ? y.type : x.type;
    return type && fits(x.isNumber() ? x : y, type) ? type
                                                    : builder().getF64Type();
  }
  auto rank = [](Type type) {
    return std::pair(isa<FloatType>(type), type.getIntOrFloatBitWidth());
  };
  return rank(x.type) < rank(y.type) ? y.type : x.type;
}

Term inexact(Term x) {
  return x.isNumber() || isa<IntegerType>(x.type)
             ? converted(x, builder().getF64Type())
             : x;
}

Term converted(Term x, Type type) {
  if (x.isNumber()) {
    Term scalar = Term::ofScalar(x.integer && type.isInteger(64)
                                     ? constant(*x.integer, type)
                                 : fits(x, type) ? constant(x.number, type)
                                                 : convert(x.number, type));
    scalar.isUntyped = true;
    return scalar;
  }
  if (x.type == type)
    return x;
  return withBody(x, type, [=](Entry entry) {
    return Entry{convert(entry.value, type), entry.counts, entry.isStored};
  });
}

/// One term over the leaves and labels of all.
static Term joined(ArrayRef<Term> parts, Type type,
                   std::function<Entry(ArrayRef<Entry>)> rule) {
  Term all{.type = type};
  SmallVector<std::pair<Body, size_t>> bodies;
  for (const Term &part : parts) {
    for (unsigned label : part.labels)
      if (!llvm::is_contained(all.labels, label))
        all.labels.push_back(label);
    all.leaves.append(part.leaves);
    bodies.emplace_back(part.body, part.leaves.size());
  }
  all.body = [=](ArrayRef<Element> in) {
    SmallVector<Entry> entries;
    for (const auto &[body, count] : bodies) {
      entries.push_back(body(in.take_front(count)));
      in = in.drop_front(count);
    }
    return rule(entries);
  };
  return settled(all);
}

Term TermBuilder::combine(Term x, Term y, const Rule &rule) {
  Type type = commonType(x, y);
  for (Term *side : {&x, &y}) {
    if (side->leaves.size() > (side->selects ? 4 : 1) * kMostLeaves &&
        !side->fills)
      *side = asLeaf(*side, true);
    *side = converted(*side, type);
  }
  Term both = joined({x, y}, type,
                     [=](ArrayRef<Entry> in) { return rule(in[0], in[1]); });
  both.fills = x.fills || y.fills;
  both.selects = x.selects || y.selects;
  both.isUntyped = x.isUntyped && y.isUntyped;
  return both;
}

Term TermBuilder::scaled(Term x, Scalar factor) {
  x.scale = x.scale ? Value(factor * x.scale) : factor.value();
  x.body = [inner = x.body, factor](ArrayRef<Element> in) {
    Entry entry = inner(in);
    entry.value = entry.value * factor;
    return entry;
  };
  return x;
}

Term TermBuilder::negate(Term x) {
  if (x.isNumber())
    return Term::ofNumber(-x.number, x.integer ? std::optional(-*x.integer)
                                               : std::nullopt);
  if (x.isLeaf && !x.fills)
    return scaled(x, constant(-1, x.type));
  return withBody(x, x.type, [](Entry entry) {
    return Entry{-entry.value, entry.counts, entry.isStored};
  });
}

static Entry inEither(Scalar value, Entry a, Entry b) {
  return {value, a.counts || b.counts, a.isStored || b.isStored};
}

Term TermBuilder::add(Term x, Term y) {
  if (x.isNumber() && y.isNumber())
    return Term::ofNumber(x.number + y.number);
  return map(x, y, operator+, true);
}

Term TermBuilder::subtract(Term x, Term y) {
  if (x.isNumber() && y.isNumber())
    return Term::ofNumber(x.number - y.number);
  return map(x, y, operator-, true);
}

Term TermBuilder::multiply(Term x, Term y) {
  if (x.isNumber() && y.isNumber())
    return Term::ofNumber(x.number * y.number);
  for (auto [tensor, factor] : {std::pair(&x, &y), std::pair(&y, &x)}) {
    if (!tensor->isLeaf || tensor->fills || !factor->leaves.empty() ||
        commonType(x, y) != tensor->type)
      continue;
    Entry entry = converted(*factor, tensor->type).body({});
    if (entry.isStored.constantInteger() == 1)
      return scaled(*tensor, entry.value);
  }
  return combine(x, y, [](Entry a, Entry b) {
    return Entry{a.value * b.value, a.counts && b.counts,
                 a.isStored && b.isStored};
  });
}

Term TermBuilder::divide(Term x, Term y) {
  if (x.isNumber() && y.isNumber())
    return Term::ofNumber(x.number / y.number);
  if (x.isUntyped && y.isUntyped)
    x = inexact(x);
  Term quotient = combine(x, y, [](Entry a, Entry b) {
    return Entry{safeDivide(a.value, b.orZero()), a.counts, a.isStored};
  });
  quotient.fills = x.fills;
  quotient.selects = x.selects;
  return quotient;
}

Term TermBuilder::pairwise(Pairing pairing, Term x, Term y) {
  Term result = combine(x, y, [=](Entry a, Entry b) {
    Scalar both = a.isStored && b.isStored;
    return Entry{pair(pairing, a.value, b.value), both, both};
  });
  result.fills = false;
  return result;
}

Term TermBuilder::extremum(Pairing which, Term x, Term y) {
  if (x.isNumber())
    std::swap(x, y);
  if (x.isNumber())
    return Term::ofNumber(which == Pairing::Min ? std::min(x.number, y.number)
                                                : std::max(x.number, y.number));
  // Beside such a number, a missing entry stays zero.
  if (y.isNumber() && (which == Pairing::Min ? y.number >= 0 : y.number <= 0))
    return combine(x, y, [=](Entry a, Entry b) {
      return Entry{pair(which, a.value, b.value), a.counts, a.isStored};
    });
  return combine(x, y, [=](Entry a, Entry b) {
    return inEither(pair(which, a.orZero(), b.orZero()), a, b);
  });
}

Term TermBuilder::map(Term x, Term y, Scalar (*function)(Scalar, Scalar),
                      bool keepsZero) {
  Term result = combine(x, y, [=](Entry a, Entry b) {
    Scalar value = function(a.orZero(), b.orZero());
    return keepsZero ? inEither(value, a, b)
                     : Entry{value, flag(true), flag(true)};
  });
  result.fills &= keepsZero;
  result.selects &= keepsZero;
  return result;
}

Term TermBuilder::everywhere(Term x) {
  x = x.isNumber() ? inexact(x) : x;
  return map(x, x.type, std::identity(), false);
}

Term TermBuilder::storedPart(Term x) {
  if (!x.fills)
    return x;
  x = withBody(x, x.type, [](Entry entry) {
    return Entry{entry.value, entry.isStored, entry.isStored};
  });
  x.fills = false;
  return x;
}

/// 1 where `holds` says so of the entry.
static Term truthOf(Term x, std::function<Scalar(Entry)> holds) {
  Type type = builder().getI32Type();
  Term truth = withBody(x, type, [=](Entry entry) {
    Scalar present = holds(entry);
    return Entry{constant(1, type), present, present};
  });
  truth.fills = false;
  truth.selects = true;
  return truth;
}

Term TermBuilder::compare(Term x, Term y, Scalar (*test)(Scalar, Scalar)) {
  Type type = commonType(x, y);
  // Unless it holds of missing entries too, loops need visit only those that
  // are there. Beside a scalar that is known before they start.
  auto ifMissing = [&](const Term &side) {
    return side.leaves.empty() ? valueOf(side, type) : constant(0, type);
  };
  Scalar holdsOfMissing = test(ifMissing(x), ifMissing(y));
  bool isFirstScalar = x.leaves.empty(), isSecondScalar = y.leaves.empty();
  Term tested = combine(x, y, [=](Entry a, Entry b) {
    Scalar mayHold = holdsOfMissing ||
                     (isFirstScalar ? flag(false) : a.counts) ||
                     (isSecondScalar ? flag(false) : b.counts);
    Scalar holds = mayHold && test(a.orZero(), b.orZero());
    return Entry{a.value, holds, holds};
  });
  return truthOf(tested, [](Entry entry) { return entry.counts; });
}

Term TermBuilder::isNonzero(Term x) {
  return truthOf(x.isNumber() ? inexact(x) : x,
                 [](Entry entry) { return entry.counts && entry.value != 0; });
}

Term TermBuilder::negation(Term x) {
  return truthOf(isNonzero(x), [](Entry entry) { return !entry.counts; });
}

Term TermBuilder::where(Term condition, Term x, Term y) {
  Type type = commonType(x, y);
  bool isFull = true, fills = x.fills || y.fills;
  for (Term *side : {&x, &y}) {
    isFull &= !side->isZero() && !side->hasGaps() && !side->hasTerms;
    *side = side->isZero() ? emptyTerm(type) : converted(*side, type);
  }
  condition = isNonzero(condition);
  Term chosen = joined({condition, x, y}, type, [](ArrayRef<Entry> in) {
    Scalar holds = in[0].counts;
    auto either = [&](Scalar a, Scalar b) {
      return a.constantInteger() == 1 && b.constantInteger() == 1
                 ? a
                 : (holds && a) || (!holds && b);
    };
    return Entry{select(holds, in[1].value, in[2].value),
                 either(in[1].counts, in[2].counts),
                 either(in[1].isStored, in[2].isStored)};
  });
  chosen.fills = fills;
  chosen.selects = !isFull;
  return chosen;
}

Term TermBuilder::coordinate(unsigned label) {
  Type word = builder().getI64Type();
  Value range =
      create<IndexLabelOp>(builder().getType<LabelType>(), sizes[label]);
  Value leaf =
      create<TensorDeclOp>(typeFor({label}, word, Format::dense(1)), range);
  coordinateLeaves.insert(leaf);
  Term number =
      withBody(Term::ofTensor({leaf, {label}}), word, [=](Entry entry) {
        return Entry{cast(entry.value, word), flag(true), flag(true)};
      });
  number.isUntyped = true;
  return number;
}

/// The operand of a widened index. Linalg sees a linear index only where all
/// its arithmetic is on that type.
static Scalar narrowed(Scalar coordinate) {
  auto widened = coordinate.value().getDefiningOp<arith::IndexCastOp>();
  return toIndex(widened ? Scalar(widened.getIn()) : coordinate);
}

Term TermBuilder::linear(ArrayRef<std::pair<unsigned, int64_t>> steps,
                         Scalar offset) {
  Type word = builder().getI64Type();
  SmallVector<int64_t> factors(llvm::make_second_range(steps));
  SmallVector<Term> coordinates =
      llvm::map_to_vector(llvm::make_first_range(steps),
                          [&](unsigned label) { return coordinate(label); });
  return joined(coordinates, word, [=](ArrayRef<Entry> in) {
    Scalar sum = offset;
    for (auto [entry, factor] : llvm::zip(in, factors))
      sum = sum + narrowed(entry.value) * factor;
    return Entry{cast(sum, word), flag(true), flag(true)};
  });
}

Term TermBuilder::lookUp(Value tensor, ArrayRef<Term> coordinates) {
  Type element = getElementTypeOrSelf(tensor);
  return joined(coordinates, element, [=](ArrayRef<Entry> in) {
    Scalar isInside = flag(true);
    SmallVector<Value> place;
    for (const Entry &entry : in) {
      isInside = isInside && entry.counts;
      place.push_back(narrowed(entry.value));
    }
    // Outside any body the term is only being asked about its entries.
    Scalar value =
        isa<ElementwiseOp, ReduceOp>(
            builder().getInsertionBlock()->getParentOp())
            ? Scalar(create<LookupOp>(element, tensor, place).getResult())
            : constant(0, element);
    return Entry{select(isInside, value, 0), flag(true), flag(true)};
  });
}

Term TermBuilder::map(Term x, Type type, std::function<Scalar(Scalar)> function,
                      bool keepsZero) {
  Term result = withBody(x, type, [=](Entry entry) {
    return keepsZero
               ? Entry{function(entry.value), entry.counts, entry.isStored}
               : Entry{function(entry.orZero()), flag(true), flag(true)};
  });
  result.selects &= keepsZero;
  result.fills &= keepsZero;
  return result;
}

Term TermBuilder::mask(Term x, Term mask, bool byEntry, bool isComplement) {
  if (x.isNumber())
    x = converted(x, builder().getF64Type());
  mask = withBody(mask, x.type, [=, type = x.type](Entry entry) {
    Scalar allows = byEntry ? entry.isStored : entry.value != 0;
    allows = isComplement ? !allows : allows;
    return Entry{constant(0, type), allows, allows};
  });
  return combine(x, mask, [](Entry a, Entry b) {
    return Entry{a.value, a.counts && b.counts, a.isStored && b.counts};
  });
}

Scalar TermBuilder::valueOf(Term x, Type type) {
  return converted(x, type).body({}).orZero();
}

} // namespace tenon::ta
