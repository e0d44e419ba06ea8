#ifndef TENON_FRONTEND_TA_LEXER_H
#define TENON_FRONTEND_TA_LEXER_H

#include "Frontend/TA/SourceText.h"

namespace tenon::ta {

struct Token {
  enum class Kind { Name, Number, String, Symbol, End };
  Kind kind;
  /// Of a string, without the quotes.
  std::string_view text;
  Place place;
};

/// The last token is the end.
std::vector<Token> tokenise(const SourceText &source);

} // namespace tenon::ta

#endif // TENON_FRONTEND_TA_LEXER_H
