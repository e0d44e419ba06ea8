#include "tools/tenon/Terminal.h"

#include <condition_variable>
#include <iostream>
#include <unistd.h>

namespace tenon {

std::string printable(std::string_view text, bool keepLines) {
  std::string safe;
  for (unsigned char letter : text)
    if ((letter >= ' ' && letter != 0x7f) ||
        (keepLines && (letter == '\n' || letter == '\t')))
      safe += char(letter);
    else
      safe += "\\x" + llvm::utohexstr(letter, true, 2);
  return safe;
}

llvm::json::Value jsonText(std::string_view text) {
  return llvm::json::isUTF8(text) ? std::string(text)
                                  : llvm::json::fixUTF8(text);
}

void printJSON(llvm::json::Object object) {
  std::cout
      << llvm::formatv("{0}\n", llvm::json::Value(std::move(object))).str();
}

Progress::Progress(const std::string &subject) {
  if (!isatty(STDERR_FILENO))
    return;
  thread =
      std::jthread([name = printable(subject)](const std::stop_token &stop) {
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any never;
        int seconds = 0;
        while (!never.wait_for(lock, stop, std::chrono::seconds(1),
                               [&] { return stop.stop_requested(); }))
          std::cerr << "\rcompiling " << name << " (" << ++seconds << " s)";
        if (seconds)
          std::cerr << "\r\x1b[K";
      });
}

} // namespace tenon
