// Expressions.cpp says which labels each part of an expression sums over.
// Subscripts.cpp and ComputedSubscripts.cpp read tensors, Functions.cpp has
// the functions by element, Reductions.cpp those over labels, and
// Regrouping.cpp and SumsInProducts.cpp the rewrites that let the planner see a
// whole product.

#ifndef TENON_FRONTEND_TA_EXPRESSIONS_H
#define TENON_FRONTEND_TA_EXPRESSIONS_H

#include "Frontend/TA/Emitter.h"
#include "Frontend/TA/Term.h"

namespace tenon::ta {

/// The labels of one statement, and the values of its expressions.
class Evaluator {
public:
  /// `statement` is the value that it will evaluate, and the tensor that takes
  /// it, if there is one.
  Evaluator(Emitter &emitter,
            llvm::ArrayRef<const syntax::Expression *> statement);

  /// A tensor with its subscripts checked against its sizes.
  struct Reference {
    /// One for each subscript that is a label.
    Labels labels;
    /// The subscripts of `ta.slice` and `ta.set`.
    llvm::SmallVector<mlir::Value> window;
    /// Whether one of them is a range or a position.
    bool isPart = false;

    /// Whether it is neither such a part nor a diagonal.
    bool isWhole() const {
      return !isPart && listOf(setOf(labels)).size() == labels.size();
    }
  };
  /// A name alone has a label for each dimension, by its position.
  Reference refer(const syntax::Expression &access, const Variable &tensor);
  /// The labels of a tensor that does not exist yet.
  Labels labelsOfNew(const syntax::Expression &access);
  Term read(const syntax::Expression &access, bool exact = true);

  /// Whether a subscript is worked out from labels, as in `x[i + 1]`.
  bool hasComputedSubscript(const syntax::Expression &access);
  /// An access with new labels in place of its computed subscripts. For each
  /// of those, a sparse tensor has a 1 where it equals its new label.
  struct Selection {
    syntax::Expression access;
    llvm::SmallVector<Term> tensors;
    LabelSet labels = 0;
  };
  Selection selectionFor(const syntax::Expression &access);

  /// The outermost sum, each of whose terms is summed over all but `kept`.
  Term evaluateSum(const syntax::Expression &expression, LabelSet kept,
                   bool exact);
  /// The labels that an expression has, but for those of its own sums.
  LabelSet labelsOf(const syntax::Expression &expression);
  /// Refuses a label that nothing gives a size.
  void checkSized(const Labels &labels, Place place) const;
  /// Refuses a complex term as `what`.
  void checkReal(const Term &x, Place place, std::string_view what) const;

  TermBuilder terms;

private:
  struct Label {
    std::string name;
    /// Where its size is from, as in "in A".
    std::string source;
    /// Null for a label that is not declared.
    const DeclaredLabel *declared;
    /// Its `ta.index_label`, once a window has needed one.
    mlir::Value range, end;
  };
  /// `step * label + offset`
  struct Shift {
    std::string label;
    int64_t step = 0, offset = 0;
  };
  /// The same with any number of labels.
  struct Linear {
    llvm::SmallVector<std::pair<std::string, int64_t>> steps;
    int64_t offset = 0;
  };

  unsigned labelNamed(const std::string &name, Place place);
  /// The same, with a size from elsewhere in the statement if it has none yet.
  unsigned sizedLabel(const std::string &name, Place place);
  /// Whether a name stands for a label's coordinate.
  bool isCoordinate(const syntax::Expression &name) const;
  /// Of a range, `position` counts the coordinates that it visits.
  Term coordinateAt(unsigned label, Term position);
  std::vector<syntax::Name>
  subscriptNames(const syntax::Expression &access) const;
  void checkRank(const syntax::Expression &access,
                 const Variable &tensor) const;
  void bindSize(unsigned label, mlir::Value size, const std::string &tensor,
                Place place);
  mlir::Value positionOf(const syntax::Expression &subscript, mlir::Value size,
                         const std::string &tensor);

  bool isComputed(const syntax::Expression &subscript);
  std::optional<Linear> linearOf(const syntax::Expression &subscript) const;
  std::optional<Shift> shiftOf(const syntax::Expression &subscript) const;
  /// A `long` inside the dimension, which has no entry where it was outside.
  Term indexOf(const syntax::Expression &subscript, mlir::Value size,
               const std::string &tensor);
  Term selectionOf(Term index, unsigned label, mlir::Type element);
  std::optional<Term> diagonalOf(const syntax::Expression &equality);
  Term readComputed(const syntax::Expression &access, bool exact);
  std::optional<Term> readShifted(const syntax::Expression &access,
                                  const Variable &tensor);
  std::optional<Term> readWindows(const syntax::Expression &access,
                                  const Variable &tensor);
  bool isOnSparseTensors() const;

  Term evaluateTerms(const syntax::Expression &expression, LabelSet outside,
                     LabelSet summed, bool exact);
  /// `summed` are labels that the caller is about to sum over.
  Term evaluate(const syntax::Expression &expression, LabelSet outside,
                bool exact, LabelSet summed = 0);
  Term evaluateProduct(const syntax::Expression &expression, LabelSet outside,
                       bool exact, LabelSet summed);
  std::optional<Term> divideFactor(const syntax::Expression &quotient,
                                   LabelSet outside, bool exact,
                                   LabelSet summed);
  LabelSet labelsLeft(const syntax::Expression &expression, LabelSet outside);
  std::optional<Term> sumBesidePattern(const syntax::Expression &product,
                                       LabelSet outside, LabelSet summed);
  std::optional<Term> distribute(const syntax::Expression &product,
                                 LabelSet outside, bool exact);
  syntax::Expression withScaleInside(const syntax::Expression &scaled);
  struct Split {
    llvm::SmallVector<const syntax::Expression *> terms;
    llvm::SmallVector<bool> areNegated;
  };
  Split splitBeside(const syntax::Expression &sum,
                    const syntax::Expression &other, LabelSet outside);
  std::optional<Term> groupAroundSum(const syntax::Expression &product,
                                     LabelSet outside, bool exact,
                                     LabelSet summed);
  std::optional<Term> reassociate(const syntax::Expression &product,
                                  LabelSet outside, bool exact);
  /// Whether a zero over it is sure to be zero, as a missing entry is.
  static bool keepsZeros(const syntax::Expression &divisor);
  bool hasIntegers(const syntax::Expression &expression) const;
  bool readsSparse(const syntax::Expression &expression) const;
  bool isBesideDense(const syntax::Expression &product,
                     const syntax::Expression &other) const;
  Term pairCoordinates(const syntax::Expression &product, Term x, Term y);
  Term evaluateCall(const syntax::Expression &call, LabelSet outside,
                    bool exact);
  Term evaluateTranspose(const syntax::Expression &call, LabelSet outside,
                         bool exact);

  /// None where there is no function of that name.
  std::optional<Term> evaluateFunction(const syntax::Expression &call,
                                       LabelSet outside, bool exact);
  Term evaluateCondition(const syntax::Expression &condition, LabelSet outside);
  Term power(Term base, Term exponent);
  void checkOperands(const syntax::Expression &call, size_t count,
                     bool takesLabels = false) const;

  Term evaluateReduction(const syntax::Expression &call, LabelSet outside,
                         bool exact);
  Term positionOfExtremum(Reduction which, Term x, const Labels &over,
                          bool countsMissing);
  Term firstMissing(Term x, unsigned label);

  Emitter &emitter;
  const SourceText &source;
  std::vector<Label> labels;
  std::map<std::string, unsigned> visible;
  /// The statement's expressions, and the reductions around the current one.
  llvm::SmallVector<const syntax::Expression *> statement, reductions;
  /// The factors of the products around the current expression.
  llvm::SmallVector<const syntax::Expression *> factors;
  /// Whether `i == j` is a sparse tensor even among dense ones.
  bool listsDiagonals = false;
  /// The names that are labels wherever the statement has them.
  std::set<std::string> labelNames;
  /// Dense tensors with a border of zeros, which all their shifts share.
  llvm::DenseMap<mlir::Value, mlir::Value> padded;
};

} // namespace tenon::ta

#endif // TENON_FRONTEND_TA_EXPRESSIONS_H
