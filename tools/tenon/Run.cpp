#include "tools/tenon/Invocation.h"
#include "tools/tenon/Values.h"

#include <iostream>

namespace tenon {

int runCommand(Request request) {
  Invocation invocation(request, Invocation::Missing::Refuse);
  std::span<const TenonValue> declared = outputsOf(*invocation.entry);
  std::vector<std::string> names;
  for (const TenonValue &output : declared)
    names.emplace_back(output.name);
  std::vector<std::string> files = matchFiles(request.outputs, names, "output");
  std::set<std::filesystem::path> written;
  for (auto [file, output] : llvm::zip(files, declared)) {
    if (file.empty())
      continue;
    checkWritable(file, output);
    if (!written.insert(std::filesystem::absolute(file).lexically_normal())
             .second)
      throw UsageError(file + ": two outputs would go to this file");
  }

  std::vector<HostValue> results = invocation.call();
  for (auto [file, output, value] : llvm::zip(files, declared, results))
    if (!file.empty())
      writeValue(file, value, output);
    else if (request.outputs.empty())
      std::cout << summarise(value, output) << "\n";
  return 0;
}

} // namespace tenon
