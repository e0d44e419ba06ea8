#ifndef TENON_FRONTEND_TA_SOURCETEXT_H
#define TENON_FRONTEND_TA_SOURCETEXT_H

#include "Support/Error.h"

#include <vector>

namespace tenon::ta {

/// An offset in the text.
using Place = size_t;

/// A program's text, which errors point into.
class SourceText {
public:
  /// Drops a byte-order mark, and turns CRLF and CR into LF.
  SourceText(std::string name, std::string_view contents);

  const std::string &name() const { return path; }
  std::string_view text() const { return contents; }
  /// Both from 1.
  std::pair<unsigned, unsigned> lineAndColumn(Place place) const;

  /// `LINE:COLUMN: error: CAUSE`, then the line with a caret under the place.
  std::string diagnose(Place place, const std::string &cause) const;
  template <typename... Parts>
  [[noreturn]] void refuse(Place place, const Parts &...parts) const {
    fail(path, ":", diagnose(place, concatenate(parts...)));
  }

private:
  std::string path, contents;
  std::vector<Place> lineStarts{0};
};

} // namespace tenon::ta

#endif // TENON_FRONTEND_TA_SOURCETEXT_H
