#include "Driver/Crashes.h"
#include "Driver/Tuning.h"
#include "Driver/Version.h"
#include "Support/Bug.h"
#include "tools/tenon/Algebra.h"
#include "tools/tenon/Invocation.h"
#include "tools/tenon/Terminal.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/thread.h"

#include <CLI/CLI.hpp>
#include <csignal>
#include <iostream>

using namespace tenon;

namespace {

/// Takes `NAME=VALUE` any number of times.
void addAssignments(CLI::App &command, const std::string &flag,
                    const std::string &form, const std::string &help,
                    std::function<void(std::string, std::string)> assign) {
  auto assignAll = [=](const std::vector<std::string> &all) {
    for (const std::string &text : all) {
      size_t equals = text.rfind('=');
      if (equals == std::string::npos || equals == 0)
        throw UsageError(concatenate(flag, " takes ", form, ", not ", text));
      assign(text.substr(0, equals), text.substr(equals + 1));
    }
  };
  command.add_option_function<std::vector<std::string>>(flag, assignAll, help)
      ->type_name(form)
      ->allow_extra_args(false);
}

template <typename Strings>
void addList(CLI::App &command, const std::string &flag, Strings &values,
             const std::string &form, const std::string &help) {
  command.add_option(flag, values, help)
      ->type_name(form)
      ->allow_extra_args(false);
}

/// Takes names from `known` any number of times, and adds them to `chosen`.
void addSteps(CLI::App &command, const std::string &flag,
              std::set<std::string> &chosen,
              const std::vector<std::string> &known, const std::string &help) {
  auto choose = [&chosen](const std::vector<std::string> &names) {
    chosen.insert(names.begin(), names.end());
  };
  command.add_option_function<std::vector<std::string>>(flag, choose, help)
      ->check(CLI::IsMember(known))
      ->type_name("STEP")
      ->delimiter(',')
      ->allow_extra_args(false);
}

int64_t parseSize(llvm::StringRef text) {
  int64_t size;
  if (text.getAsInteger(10, size) || size < 0)
    throw UsageError(concatenate("\"", text.str(), "\" is not a size"));
  return size;
}

std::vector<int64_t> parseSizes(llvm::StringRef text) {
  std::vector<int64_t> sizes;
  if (!text.empty())
    for (llvm::StringRef size : llvm::split(text, 'x'))
      sizes.push_back(parseSize(size));
  return sizes;
}

void addAlgebraOptions(CLI::App &command, ta::Settings &settings) {
  addAssignments(
      command, "--type", "NAME=TYPE",
      "With -e: a tensor's elements: f64, f32, i64, i32, c128 or c64",
      [&](std::string name, std::string text) {
        for (TenonType type : {TENON_F64, TENON_F32, TENON_I64, TENON_I32,
                               TENON_C128, TENON_C64})
          if (text == elementInfo(type).name)
            return void(settings.types[name] = type);
        throw UsageError("--type takes f64, f32, i64, i32, c128 or c64, not " +
                         text);
      });
  addList(command, "--result", settings.outputs, "NAME",
          "Make a tensor of -e, or of main, an output");
  command
      .add_option("--index-width", settings.indexWidth,
                  "Bits of sparse positions and coordinates")
      ->check(CLI::IsMember({32, 64}));
}

void addONNXOptions(CLI::App &command, onnx::Settings &settings) {
  addList(
      command, "--feed", settings.fed, "NAME",
      "Make an input of an initializer that the model also lists as an input");
  addList(command, "--separate-dims", settings.separateDims, "NAME",
          "Let the inputs' dimensions of this name differ");
  command.add_flag("--open-ranks", settings.openRanks,
                   "Let an output's rank differ from call to call");
}

void addSourceOptions(CLI::App &command, Request &request, bool takesLibrary) {
  Options &options = request.options;
  command
      .add_option("SOURCE", request.source.path,
                  takesLibrary
                      ? "An .onnx, .mlir or .ta file, or a compiled .so"
                      : "An .onnx, .mlir or .ta file")
      ->type_name("");
  command
      .add_option("-e", request.source.expression,
                  "An expression in place of a file: 'y[i] = A[i,j] * x[j]'")
      ->type_name("EXPRESSION");
  addAssignments(command, "-f", "NAME=FORMAT", "With -e: a tensor's format",
                 [&](std::string name, std::string format) {
                   request.source.algebra.formats[name] = format;
                 });
  addAlgebraOptions(command, request.source.algebra);
  command
      .add_option("--entry", options.entry,
                  "The function, if there are several")
      ->type_name("NAME");
  addAssignments(command, "--dim", "NAME=N", "Fix a symbolic dimension",
                 [&](std::string name, std::string size) {
                   options.dims[name] = parseSize(size);
                 });
  addAssignments(command, "--shape", "NAME=1x3x224x224", "Fix an input's shape",
                 [&](std::string name, std::string sizes) {
                   options.shapes[name] = parseSizes(sizes);
                 });
  addAssignments(command, "--typical", "NAME=N|INPUT=1000x64[:ENTRIES]",
                 "The size to tune a dimension or an input for; it stays open",
                 [&](std::string name, std::string text) {
                   auto [sizes, entries] = llvm::StringRef(text).split(':');
                   options.typical[name] = {
                       parseSizes(sizes),
                       entries.empty() ? 0 : parseSize(entries)};
                 });
  addList(command, "--fix", request.fixed, "NAME=FILE",
          "Treat an input as a constant");
  addONNXOptions(command, options.onnx);
  addList(command, "--state", options.states, "OUTPUT=INPUT|INPUT|auto",
          "Let a stream keep an output, for that input of its next call");
  addList(command, "--last", options.lastOnly, "OUTPUT",
          "Compute only the last position of an output's second axis");
  command
      .add_option("--cpu", options.cpus,
                  "Default: this machine's. A list gives one library for all")
      ->type_name("NAME[,NAME...]")
      ->delimiter(',')
      ->allow_extra_args(false);
  command
      .add_option("--target", options.triple,
                  "Such as aarch64-linux-gnu, x86_64-windows, arm64-macos, "
                  "wasm32 or thumbv7em-none-eabihf")
      ->type_name("TRIPLE");
  command
      .add_option_function<std::string>(
          "--device",
          [&](const std::string &name) { options.device = deviceNamed(name); },
          "cpu, the default, or vulkan for a GPU")
      ->type_name("DEVICE");
  command
      .add_option_function<std::string>(
          "-O",
          [&](const std::string &level) {
            options.optimise = level != "0";
            options.prefersSmall = level == "s";
          },
          "-O0: plain loops on one thread, the reference. -Os: a small library")
      ->check(CLI::IsMember({"0", "1", "2", "3", "s"}).description(""))
      ->type_name("LEVEL");
  command
      .add_option_function<std::string>(
          "--weights",
          [&](const std::string &name) {
            using enum tuned::WeightFormat;
            options.weights = name == "f16"    ? F16
                              : name == "int8" ? Int8
                                               : Int4;
          },
          "Store a float model's large weights as f16, int8 or int4")
      ->check(CLI::IsMember({"f16", "int8", "int4"}).description(""))
      ->type_name("FORMAT");
  command.add_flag_callback(
      "--dense-weights", [&] { options.skippedSteps.insert("store-sparse"); },
      "Multiply by every weight, even if most are zeros");
  addSteps(command, "--skip-step", options.skippedSteps, skippableSteps(),
           "Leave out a step of the optimiser");
  command
      .add_option(
          "--threads", request.threads,
          "Default: TENON_NUM_THREADS, else OMP_NUM_THREADS, else all cores")
      ->check(CLI::Range(1, 256).description(""))
      ->type_name("N");
}

int dispatch(int argc, char **argv) {
  CLI::App app("Compiles ONNX, TOSA and tensor algebra to native libraries.",
               "tenon");
  app.set_version_flag("--version", concatenate("tenon ", version()));
  app.require_subcommand(1);
  app.footer("Examples:\n"
             "  tenon compile model.onnx -o model.so\n"
             "  tenon run model.so -i x.npy -o y.npy\n"
             "  tenon bench model.onnx --dim batch=1 --profile\n"
             "  tenon run -e 'y[i] = A[i,j] * x[j]' -i A=a.mtx -i x=x.npy");
  Request request;
  int (*chosen)(Request) = nullptr;
  auto add = [&](const char *name, int (*action)(Request),
                 const char *help) -> CLI::App & {
    return *app.add_subcommand(name, help)
                ->footer("")
                ->callback([&chosen, action] { chosen = action; });
  };
  CLI::App &compile =
      add("compile", compileCommand, "Write a library and its header");
  CLI::App &run = add("run", runCommand, "Run once");
  CLI::App &bench = add("bench", benchCommand, "Time a program");
  CLI::App &check = add("check", checkCommand, "Compare tuned code with -O0");
  CLI::App &info = add("info", infoCommand,
                       "Show inputs, outputs, operations, weights and CPU");
  CLI::App &cache = add("cache", cacheCommand, "Show the cache of libraries");

  for (CLI::App *command : {&compile, &run, &bench, &check, &info}) {
    addSourceOptions(*command, request,
                     command != &compile && command != &check);
    addList(*command, "-i", request.inputs, "[NAME=]FILE",
            "An input, by name or in order: .npy, .pb, .mtx or .tns");
  }
  addList(compile, "-o", request.outputs, "NAME.so",
          "The file to write: .so, .a, .dll, .dylib or .wasm");
  compile
      .add_option(
          "--name", request.options.name,
          "Start the C functions' names with this, in place of the file's")
      ->type_name("NAME");
  compile
      .add_option("--arena", request.options.arenaBytes,
                  "With no heap: the static arena's size, such as 64K. "
                  "Default: what the program needs")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/false).description(""))
      ->check(CLI::Range(1024, INT32_MAX).description(""))
      ->type_name("BYTES");
  addList(run, "-o", request.outputs, "[NAME=]FILE",
          "An output, by name or in order");
  static const std::map<std::string, Level> stages = {
      {"onnx", Level::ONNX},
      {"tosa", Level::TOSA},
      {"ta", Level::TA},
      {"it", Level::IT},
      {"linalg", Level::Linalg},
      {"graph", Level::Graph},
      {"schedule", Level::Schedule},
      {"loops", Level::Loops},
      {"llvm", Level::LLVM},
      {"asm", Level::Assembly}};
  compile
      .add_option_function<std::string>(
          "--emit",
          [&](const std::string &name) { request.emit = stages.at(name); },
          "Print the program at a stage, and stop")
      ->check(CLI::IsMember(stages))
      ->type_name("STAGE");
  addSteps(compile, "--print-after", request.options.printedSteps,
           printableSteps(), "Print the graph after a step, to standard error");
  request.options.printStep = [](const std::string &text) {
    std::cerr << printable(text, /*keepLines=*/true);
  };
  compile.add_flag("--to-cache", request.toCache,
                   "Keep the library in the cache, and print where as JSON");
  CLI::Option *profile =
      bench.add_flag("--profile", request.profile, "Show the slowest kernels");
  bench
      .add_option("--top", request.top,
                  concatenate("The rows of the profile; default ", request.top,
                              ", and 0 for all"))
      ->check(CLI::NonNegativeNumber.description(""))
      ->needs(profile)
      ->type_name("N");
  for (CLI::App *command : {&run, &bench, &check})
    command
        ->add_option("--seed", request.seed,
                     "Make the random operators' draws repeatable")
        ->type_name("N");
  check
      .add_option("--against", request.against,
                  "Compare with ONNX Runtime, in place of -O0")
      ->check(CLI::IsMember({"onnxruntime"}))
      ->type_name("PEER");
  run.add_flag(
      "--steps", request.steps,
      "Call once for each entry along an extra first axis of the inputs");
  bench
      .add_option("--context", request.context,
                  "Time a step after so many positions of the states that grow")
      ->check(CLI::NonNegativeNumber.description(""))
      ->type_name("N");
  bench.add_option("--seconds", request.seconds, "For how long; default 1")
      ->check(CLI::NonNegativeNumber.description(""));
  for (CLI::App *command : {&bench, &info, &cache})
    command->add_flag("--json", request.json, "Print one JSON object");
  cache.add_flag("--clear", request.clear, "Remove every library from it");

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError &error) {
    return app.exit(error) ? 2 : 0;
  }
  if (chosen != cacheCommand &&
      request.source.path.empty() == request.source.expression.empty())
    throw UsageError("give either a source file or -e EXPRESSION");
  if (!request.isLibrary())
    readFixedInputs(request);
  resolveAlgebra(request, chosen == runCommand);
  try {
    return chosen(request);
  } catch (const CallError &error) {
    if (error.status != TENON_INDEX_OVERFLOW)
      throw;
    if (request.isLibrary() || request.source.algebra.indexWidth == 64)
      fail(error.what(), "; compile with --index-width 64");
    request.source.algebra.indexWidth = 64;
    return chosen(request);
  }
}

int report(const char *message, int status) {
  std::cout.flush();
  std::cerr << printable(message, /*keepLines=*/true) << "\n";
  return status;
}

/// Python and Java set TENON_HOSTED. They learn of success from this line,
/// since a host that ignores SIGCHLD gets no exit status. They answer once they
/// have loaded the library, whose entry in the cache is held until then.
void awaitHost() {
  std::cout << "\ntenon: done" << std::endl;
  std::cin.get();
}

int run(int argc, char **argv) {
  try {
    int status = dispatch(argc, argv);
    if (!std::cout.flush())
      return report("cannot write to standard output", 1);
    if (status == 0 && std::getenv("TENON_HOSTED"))
      awaitHost();
    return status;
  } catch (const UsageError &error) {
    return report(error.what(), 2);
  } catch (const Bug &bug) {
    return report(bug.what(), kBugStatus);
  } catch (const std::bad_alloc &) {
    return report("there is not enough memory", 1);
  } catch (const std::exception &error) {
    return report(error.what(), 1);
  }
}

} // namespace

int main(int argc, char **argv) {
  // Both become failed writes.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  auto giveUp = [](void *, const char *reason, bool) {
    std::_Exit(report(reason, 1));
  };
  llvm::install_fatal_error_handler(giveUp);
  llvm::install_bad_alloc_error_handler(giveUp);

  // MLIR recurses over what nests, as deep as the limits allow.
  constexpr unsigned kStackBytes = 128 << 20;
  int status = 0;
  llvm::thread(std::optional(kStackBytes), [&] {
    reportCrashes();
    status = run(argc, argv);
  }).join();
  return status;
}
