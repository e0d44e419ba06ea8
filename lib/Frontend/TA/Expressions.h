#ifndef TENON_FRONTEND_TA_EXPRESSIONS_H
#define TENON_FRONTEND_TA_EXPRESSIONS_H

#include "Frontend/TA/Emitter.h"
#include "Frontend/TA/Term.h"

namespace tenon::ta {

/// The labels of one statement, and the values of its expressions.
class Evaluator {
public:
  explicit Evaluator(Emitter &emitter);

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
  Term read(const syntax::Expression &access);

  /// The outermost sum, each of whose terms is summed over all but `kept`.
  Term evaluateSum(const syntax::Expression &expression, LabelSet kept,
                   bool exact);
  /// The labels that an expression has, but for those of its own sums.
  LabelSet labelsOf(const syntax::Expression &expression);
  /// Refuses a label that nothing gives a size.
  void checkSized(const Labels &labels, Place place) const;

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

  unsigned labelNamed(const std::string &name, Place place);
  std::vector<syntax::Name>
  subscriptNames(const syntax::Expression &access) const;
  void bindSize(unsigned label, mlir::Value size, const std::string &tensor,
                Place place);
  mlir::Value positionOf(const syntax::Expression &subscript, mlir::Value size,
                         const std::string &tensor);

  Term evaluateTerms(const syntax::Expression &expression, LabelSet outside,
                     LabelSet summed, bool exact);
  /// `summed` are labels that the caller is about to sum over.
  Term evaluate(const syntax::Expression &expression, LabelSet outside,
                bool exact, LabelSet summed = 0);
  Term evaluateProduct(const syntax::Expression &expression, LabelSet outside,
                       bool exact, LabelSet summed);
  Term evaluateCall(const syntax::Expression &call, LabelSet outside,
                    bool exact);
  Term evaluateReduction(const syntax::Expression &call, LabelSet outside,
                         bool exact);
  Term evaluateTranspose(const syntax::Expression &call, LabelSet outside,
                         bool exact);

  Emitter &emitter;
  const SourceText &source;
  std::vector<Label> labels;
  std::map<std::string, unsigned> visible;
};

} // namespace tenon::ta

#endif // TENON_FRONTEND_TA_EXPRESSIONS_H
