// ONNX Runtime is installed as a Python package, so this only reads or makes up
// the inputs, and tenon.onnxruntime._check compares.

#include "tools/tenon/PeerCheck.h"

#include "Files/Npy.h"
#include "Support/File.h"
#include "tools/tenon/Invocation.h"
#include "tools/tenon/Terminal.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/Program.h"

#include <csignal>
#include <filesystem>

namespace json = llvm::json;

namespace tenon {
namespace {

/// From each input's name to its file. Fixed inputs are inputs again, since
/// ONNX Runtime has to be given them.
json::Object writeInputs(const Request &request, const Invocation &invocation,
                         const TemporaryFolder &folder) {
  json::Object files;
  auto write = [&](const std::string &name, const Array &array) {
    std::string path = folder / concatenate(files.size(), ".npy");
    writeNpy(path, array);
    files[json::fixUTF8(name)] = jsonText(path);
  };
  for (auto [declared, value] :
       llvm::zip(inputsOf(*invocation.entry), invocation.inputs)) {
    if (value.kind != TENON_TENSOR || declared.shape.type == TENON_LABEL)
      fail("input \"", declared.name, "\" is not a tensor of numbers; use ",
           "tenon.onnxruntime.compare in Python");
    write(declared.name, value.arrays.front());
  }
  for (const auto &[name, array] : request.options.fixed)
    write(name, array);
  return files;
}

/// As keywords of `tenon.compile`.
json::Object keywordsOf(const Request &request) {
  const Options &options = request.options;
  bool isDense = options.skippedSteps.contains("store-sparse");
  if (options.skippedSteps.size() > size_t(isDense))
    fail("--skip-step does not go with --against; compare with -O0 instead");
  if (options.weights != tuned::WeightFormat::AsGiven)
    fail(
        "--weights does not go with --against; check alone says what it costs");
  if (!options.states.empty() || !options.lastOnly.empty())
    fail("--state and --last do not go with --against; compare with -O0 "
         "instead");
  json::Object dims, shapes, typical;
  for (const auto &[name, size] : options.dims)
    dims[json::fixUTF8(name)] = size;
  for (const auto &[name, shape] : options.shapes)
    shapes[json::fixUTF8(name)] = shape;
  for (const auto &[name, given] : options.typical)
    typical[json::fixUTF8(name)] = given.sizes;
  return json::Object{
      {"typical", std::move(typical)},
      {"dims", std::move(dims)},
      {"shapes", std::move(shapes)},
      {"cpu", options.cpus},
      {"device", options.device == Device::Vulkan ? "vulkan" : "cpu"},
      {"threads", request.threads},
      {"optimize",
       options.prefersSmall ? json::Value("size") : options.optimise},
      {"dense_weights", isDense}};
}

int runPython(llvm::ArrayRef<llvm::StringRef> arguments) {
  const char *chosen = std::getenv("TENON_PYTHON");
  llvm::ErrorOr<std::string> python =
      llvm::sys::findProgramByName(chosen && *chosen ? chosen : "python3");
  if (!python)
    fail("comparing needs a Python that has tenon and onnxruntime; name it in "
         "TENON_PYTHON");
  setenv("TENON_COMPILER",
         std::filesystem::read_symlink("/proc/self/exe").c_str(), true);
  // An ignored SIGCHLD is inherited, and would lose the exit status.
  std::signal(SIGCHLD, SIG_DFL);
  llvm::SmallVector<llvm::StringRef> words = {*python};
  llvm::append_range(words, arguments);
  std::string problem;
  int status = llvm::sys::ExecuteAndWait(*python, words, std::nullopt, {}, 0, 0,
                                         &problem);
  if (status < 0)
    fail(*python, ": ", problem);
  return status ? 1 : 0;
}

/// It drops the working folder from the path, where `-c` puts it first.
constexpr llvm::StringLiteral kProgram = R"(import sys
sys.path[:] = filter(None, sys.path)
try:
    from tenon.onnxruntime._check import main
except ImportError as error:
    sys.exit(f"{sys.executable}: {error}; name a Python that has tenon and onnxruntime in TENON_PYTHON")
sys.exit(main(sys.argv[1])))";

} // namespace

int checkAgainstONNXRuntime(Request request) {
  if (request.source.path.empty() || request.source.path.ends_with(".ta"))
    throw UsageError("--against needs an ONNX model");
  Invocation invocation(request, Invocation::Missing::MakeUp);
  TemporaryFolder folder;
  json::Value message =
      json::Object{{"source", jsonText(request.source.path)},
                   {"inputs", writeInputs(request, invocation, folder)},
                   {"options", keywordsOf(request)}};
  writeFile(folder / "request.json", llvm::formatv("{0}", message).str());
  return runPython({"-c", kProgram, folder / "request.json"});
}

} // namespace tenon
