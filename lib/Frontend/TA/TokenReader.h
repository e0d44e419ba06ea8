#ifndef TENON_FRONTEND_TA_TOKENREADER_H
#define TENON_FRONTEND_TA_TOKENREADER_H

#include "Frontend/TA/Lexer.h"
#include "Frontend/TA/Syntax.h"

namespace tenon::ta {

/// Reads tokens, and the expressions that they make.
class TokenReader {
public:
  explicit TokenReader(const SourceText &source)
      : source(source), tokens(tokenise(source)) {}

protected:
  /// Counts one level of nesting for as long as it lives.
  class Nesting {
  public:
    explicit Nesting(TokenReader &reader);
    ~Nesting() { --depth; }

  private:
    int &depth;
  };

  const Token &peek(size_t ahead = 0) const {
    return tokens[std::min(next + ahead, tokens.size() - 1)];
  }
  bool sees(std::string_view text, size_t ahead = 0) const {
    return peek(ahead).text == text && peek(ahead).kind != Token::Kind::String;
  }
  bool atEnd() const { return peek().kind == Token::Kind::End; }
  bool take(std::string_view text) { return sees(text) && ++next; }
  void expect(std::string_view text);
  [[noreturn]] void refuseToken(const std::string &expected) const;
  syntax::Name expectName(const char *what);
  int64_t expectCount(const char *what);

  /// Items with commas between them, up to and including `closing`.
  template <typename Parse>
  auto parseList(std::string_view closing, Parse parse) {
    std::vector<decltype(parse())> items;
    if (!sees(closing))
      do
        items.push_back(parse());
      while (take(","));
    expect(closing);
    return items;
  }

  syntax::Expression parseExpression();
  /// A name, with its subscripts if it has any.
  syntax::Expression parseVariable();

  const SourceText &source;
  std::vector<Token> tokens;
  size_t next = 0;

private:
  syntax::Expression parseBinary(int precedence);
  bool takeOperator(int precedence, syntax::Expression &node);
  void parseSemiring(syntax::Expression &node);
  syntax::Expression parseUnary();
  syntax::Expression parseCall();

  int depth = 0, operators = 0, expressionDepth = 0;
};

} // namespace tenon::ta

#endif // TENON_FRONTEND_TA_TOKENREADER_H
