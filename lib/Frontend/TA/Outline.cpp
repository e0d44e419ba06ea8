#include "Frontend/TA/Outline.h"

#include "Frontend/TA/Parser.h"

using llvm::ArrayRef;

namespace tenon::ta {
namespace {

using namespace syntax;

class Outliner {
public:
  Outline outline(const Statements &statements) {
    walk(statements, [&](const Statement &statement) { visit(statement); });
    return std::move(found);
  }

private:
  void visit(const Statement &statement) {
    auto readAll = [&](ArrayRef<Expression> expressions) {
      for (const Expression &expression : expressions)
        read(expression);
    };
    if (auto *labels = statement.as<LabelDeclaration>())
      for (const Name &name : labels->names)
        ranges.insert(name.text);
    if (auto *tensor = statement.as<TensorDeclaration>())
      known.insert(tensor->name.text);
    if (auto *loop = statement.as<For>()) {
      readAll(loop->bounds);
      known.insert(loop->variable.text);
      scalars.insert(loop->variable.text);
    }
    if (auto *loop = statement.as<While>())
      read(loop->condition);
    if (auto *branch = statement.as<If>())
      read(branch->condition);
    if (auto *call = statement.as<CallStatement>())
      read(call->call);
    if (auto *assignment = statement.as<Assignment>())
      visit(*assignment);
    ++statementCount;
  }

  void visit(const Assignment &assignment) {
    const Expression &target = assignment.targets[0];
    std::set<std::string> labels;
    for (const Expression &subscript : target.operands)
      if (!labelOf(subscript).empty())
        labels.insert(subscript.text);
    if (assignment.kind != Assignment::Kind::Replace ||
        labels.size() < target.operands.size())
      read(target);
    if (assignment.mask) {
      Expression mask = target;
      mask.text = assignment.mask->name.text;
      read(mask);
    }
    read(assignment.value);
    if (target.operands.empty() && !known.contains(target.text))
      scalars.insert(target.text);
    known.insert(found.result = target.text);
    if (llvm::none_of(found.written, [&](const Outline::Tensor &tensor) {
          return tensor.name == target.text;
        }))
      found.written.push_back(
          {target.text, std::vector<std::string>(target.operands.size())});
  }

  std::string labelOf(const Expression &subscript) const {
    bool isLabel = subscript.kind == Expression::Kind::Name &&
                   !scalars.contains(subscript.text) &&
                   !ranges.contains(subscript.text);
    return isLabel ? subscript.text : "";
  }

  /// Only the first statement's labels name dimensions, and not inside a sum:
  /// elsewhere the same label may have another size.
  void read(const Expression &expression, bool isInSum = false) {
    if (expression.isCallOf("size"))
      return;
    if (expression.namesVariable()) {
      found.accessCount += !expression.operands.empty();
      Outline::Tensor input{expression.text};
      for (const Expression &subscript : expression.operands) {
        input.labels.push_back(statementCount || isInSum ? ""
                                                         : labelOf(subscript));
        if (subscript.kind != Expression::Kind::Name)
          read(subscript);
      }
      if (!known.insert(expression.text).second)
        return;
      if (input.labels.empty())
        scalars.insert(input.name);
      return found.inputs.push_back(input);
    }
    for (const Expression &operand : expression.operands)
      read(operand, isInSum || expression.reduces());
  }

  Outline found;
  std::set<std::string> known, scalars, ranges;
  int statementCount = 0;
};

} // namespace

Outline outlineOf(const Statements &statements) {
  return Outliner().outline(statements);
}

Outline outlineStatements(std::string_view text) {
  return outlineOf(parseStatements(SourceText(kBareName, text)));
}

} // namespace tenon::ta
