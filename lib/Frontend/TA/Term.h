// The values of subexpressions, and the algebra on them. Work by element is put
// off until a sum or the assignment needs it, and then becomes one operation.

#ifndef TENON_FRONTEND_TA_TERM_H
#define TENON_FRONTEND_TA_TERM_H

#include "Dialect/TA/Estimates.h"

namespace tenon::ta {

/// One element of a subexpression. A semiring product with no term has no entry
/// and yet a value, its identity, so there are two flags.
struct Entry {
  /// Zero, whatever it holds, unless `counts`.
  Scalar value, counts;
  /// Whether a sparse result stores it. It then counts.
  Scalar isStored;

  Scalar orZero() const { return select(counts, value, 0); }
};

/// Builds a term's entry from one element for each leaf. Copies share it, since
/// it holds the bodies of all the term's operands.
class Body {
public:
  Body() = default;
  template <typename Build>
  Body(Build build) : shared(std::make_shared<Function>(std::move(build))) {}

  Entry operator()(llvm::ArrayRef<Element> in) const { return (*shared)(in); }

private:
  using Function = std::function<Entry(llvm::ArrayRef<Element>)>;
  std::shared_ptr<const Function> shared;
};

struct Term {
  static Term ofNumber(double number, std::optional<int64_t> integer = {});
  static Term ofScalar(Scalar value);
  static Term ofTensor(Operand tensor);

  bool isNumber() const { return !type; }
  bool isZero() const { return isNumber() && number == 0; }
  bool isComplex() const { return type && tenon::isComplex(type); }
  /// Whether it can have some entries and lack others.
  bool hasGaps() const;

  /// Null for a number, which takes its neighbour's.
  mlir::Type type;
  double number = 0;
  /// The same with all its digits, where it was written as an integer.
  std::optional<int64_t> integer;
  Labels labels;
  llvm::SmallVector<Operand> leaves;
  Body body;
  /// Whether it can count where it is not stored.
  bool fills = false;
  /// Whether values or coordinates decide on its entries, as in a comparison.
  bool selects = false;
  /// Whether it is made of numbers and labels alone, so that no tensor's type
  /// has had a say.
  bool isUntyped = false;

  /// Whether the stored entries are just those of the one leaf, times `scale`,
  /// provided that `hasTerms`. Both may be null.
  bool isLeaf = false;
  mlir::Value scale, hasTerms;
  /// Whether nothing else knows of that leaf's operation, so it may be changed.
  bool isFresh = false;
};

/// Builds the operations of one statement. Where `exact` is false, nothing
/// depends on which entries a result has, so it may be dense.
class TermBuilder {
public:
  explicit TermBuilder(unsigned indexWidth) : indexWidth(indexWidth) {}

  /// By label.
  llvm::SmallVector<mlir::Value> sizes;
  /// As for `intermediateLayout`.
  LabelSet affordable = 0;

  Term negate(Term x);
  Term add(Term x, Term y);
  Term subtract(Term x, Term y);
  /// By element. A missing entry of either makes it zero.
  Term multiply(Term x, Term y);
  Term divide(Term x, Term y);
  Term pairwise(Pairing pairing, Term x, Term y);
  /// `min` or `max` by element, with missing entries as zero.
  Term extremum(Pairing which, Term x, Term y);
  /// A function by element, which gives a `type`.
  Term map(Term x, mlir::Type type, std::function<Scalar(Scalar)> function,
           bool keepsZero);
  /// A function of two, in their common type, with missing entries as zero.
  Term map(Term x, Term y, Scalar (*function)(Scalar, Scalar), bool keepsZero);
  /// With an entry everywhere.
  Term everywhere(Term x);
  /// Only its stored entries count.
  Term storedPart(Term x);

  /// These three are an `int` 1 where they hold, and have no entry elsewhere.
  Term compare(Term x, Term y, Scalar (*test)(Scalar, Scalar));
  Term isNonzero(Term x);
  Term negation(Term x);
  /// The number 0 stands for no entry.
  Term where(Term condition, Term x, Term y);

  /// A label's own number, from 0, as a `long`.
  Term coordinate(unsigned label);
  /// The sum of `offset` and of labels times their steps.
  Term linear(llvm::ArrayRef<std::pair<unsigned, int64_t>> steps,
              Scalar offset);
  /// A dense tensor's element at integer coordinates. It is 0 where one
  /// of those has no entry, though even that must lie inside the tensor.
  Term lookUp(mlir::Value tensor, llvm::ArrayRef<Term> coordinates);
  /// Keeps `x` where the mask has an entry, or else where it is not zero.
  Term mask(Term x, Term mask, bool byEntry, bool isComplement);

  Term reduce(Reduction reduction, Term x, LabelSet labels, bool exact);
  Term sum(Term x, LabelSet labels, bool exact);
  Term contract(Term x, Term y, LabelSet labels, bool exact);
  Term semiring(Reduction reduction, Pairing pairing, Term x, Term y,
                LabelSet labels, bool exact);
  /// `MIN` or `MAX`, with missing entries as zero.
  Term extremumOver(Reduction which, Term x, LabelSet labels);

  /// Stores it in a tensor of its own. With `storedOnly`, what counts without
  /// being stored may be left out.
  Term asLeaf(Term x, bool exact, bool storedOnly = false);
  /// Of a term with no labels.
  Scalar valueOf(Term x, mlir::Type type);
  /// A tensor of `type` over `labels`, which must include the term's.
  mlir::Value store(Term x, const Labels &labels, mlir::RankedTensorType type,
                    MaskMethod method = MaskMethod::Auto);
  /// The type in which to hold a term over `labels`, in their order.
  mlir::RankedTensorType typeFor(const Labels &labels, mlir::Type element,
                                 const Format &format);

private:
  using Rule = std::function<Entry(Entry, Entry)>;
  /// An operation's own numbering of the labels that it has.
  struct Renumbered {
    llvm::SmallVector<mlir::Value> inputs, sizes;
    mlir::ArrayAttr maps;
  };

  Term combine(Term x, Term y, const Rule &rule);
  Term scaled(Term x, Scalar factor);
  Layout layoutFor(const Term &x, const Labels &kept, bool exact) const;
  void buildBody(mlir::Operation *op, const Term &x, bool storedOnly) const;
  /// The term for an operation that has just reduced `labels`.
  Term resultOf(mlir::Value result, const Labels &kept, Reduction reduction,
                LabelSet labels, bool exact);
  Term contractLeaves(Term x, Term y, LabelSet labels, bool exact,
                      std::optional<std::pair<Reduction, Pairing>> semiring);
  Renumbered renumber(llvm::ArrayRef<Operand> inputs,
                      const Labels &result) const;
  bool retarget(const Term &x, const Labels &labels,
                mlir::RankedTensorType type);

  /// The leaves that stand for a label's coordinate, and are never read.
  llvm::DenseSet<mlir::Value> coordinateLeaves;

public:
  const unsigned indexWidth;
};

/// In the order int, long, float, double. A number that is no value of an
/// integer neighbour's type is a double. Beside a complex operand, that is the
/// type of the parts.
mlir::Type commonType(const Term &x, const Term &y);
Term converted(Term x, mlir::Type type);
/// Integers and numbers become doubles.
Term inexact(Term x);
/// The same leaves, with other entries of another type.
Term withBody(Term x, mlir::Type type, std::function<Entry(Entry)> change);
/// It has no entry.
Term emptyTerm(mlir::Type type);

} // namespace tenon::ta

#endif // TENON_FRONTEND_TA_TERM_H
