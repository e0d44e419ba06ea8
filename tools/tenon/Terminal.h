#ifndef TENON_TOOLS_TENON_TERMINAL_H
#define TENON_TOOLS_TENON_TERMINAL_H

#include "llvm/Support/JSON.h"

#include <thread>

namespace tenon {

/// Escapes control characters and what is not UTF-8, so that a name cannot
/// steer the terminal.
std::string printable(std::string_view text, bool keepLines = false);

/// Any bytes as a JSON string.
llvm::json::Value jsonText(std::string_view text);
void printJSON(llvm::json::Object object);

/// While it lives, standard output goes to a file, so that what a program
/// prints does not mix with a command's own result.
class DivertedOutput {
public:
  explicit DivertedOutput(const std::string &path = "/dev/null");
  DivertedOutput(const DivertedOutput &) = delete;
  ~DivertedOutput();

private:
  int original;
};

/// While it lives, and after its first second, a line on a terminal's standard
/// error says what is being compiled.
class Progress {
public:
  explicit Progress(const std::string &subject);

private:
  std::jthread thread;
};

} // namespace tenon

#endif // TENON_TOOLS_TENON_TERMINAL_H
