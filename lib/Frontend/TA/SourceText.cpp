#include "Frontend/TA/SourceText.h"

#include "llvm/Support/ConvertUTF.h"

#include <algorithm>

namespace tenon::ta {

SourceText::SourceText(std::string name, std::string_view bytes)
    : path(std::move(name)) {
  std::string narrow;
  llvm::ArrayRef<char> wide(bytes.data(), bytes.size());
  if (llvm::hasUTF16ByteOrderMark(wide) &&
      llvm::convertUTF16ToUTF8String(wide, narrow))
    bytes = narrow;
  if (bytes.starts_with("\xef\xbb\xbf"))
    bytes.remove_prefix(3);
  for (size_t at = 0; at < bytes.size(); ++at) {
    if (bytes.substr(at).starts_with("\r\n"))
      continue;
    contents += bytes[at] == '\r' ? '\n' : bytes[at];
    if (contents.back() == '\n')
      lineStarts.push_back(contents.size());
  }
}

std::pair<unsigned, unsigned> SourceText::lineAndColumn(Place place) const {
  auto next = std::ranges::upper_bound(lineStarts, place);
  return {next - lineStarts.begin(), place - next[-1] + 1};
}

std::string SourceText::diagnose(Place place, const std::string &cause) const {
  constexpr size_t kContext = 100;
  auto [line, column] = lineAndColumn(place);
  size_t before = std::min<size_t>(column - 1, kContext);
  std::string shown(text().substr(place - before, before + kContext));
  shown.resize(std::min(shown.size(), shown.find('\n')));
  std::ranges::replace(shown, '\t', ' ');
  size_t indent = std::min(before, shown.find_first_not_of(' '));
  return concatenate(line, ":", column, ": error: ", cause, "\n  ",
                     shown.substr(indent), "\n  ",
                     std::string(before - indent, ' '), "^");
}

} // namespace tenon::ta
