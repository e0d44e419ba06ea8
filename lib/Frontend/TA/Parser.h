#ifndef TENON_FRONTEND_TA_PARSER_H
#define TENON_FRONTEND_TA_PARSER_H

#include "Frontend/TA/Syntax.h"

namespace tenon::ta {

/// Both throw at the first error.
std::vector<syntax::Function> parseProgram(const SourceText &source);
/// Statements with no function around them; the last needs no `;`.
syntax::Statements parseStatements(const SourceText &source);

} // namespace tenon::ta

#endif // TENON_FRONTEND_TA_PARSER_H
