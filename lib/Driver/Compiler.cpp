#include "tenon/Compiler.h"

#include "Driver/Pipeline.h"
#include "Support/File.h"
#include "loader/Library.h"

namespace tenon {

template <typename Result, typename Step> static Result asValue(Step step) {
  try {
    return step();
  } catch (const std::exception &error) {
    return llvm::createStringError(llvm::Twine(error.what()));
  }
}

static void write(mlir::ModuleOp module, const std::string &path,
                  const CompileOptions &options) {
  if (!module)
    fail("the module is null");
  Compilation(module, {.optimise = options.optimise,
                       .device = deviceNamed(options.device),
                       .triple = options.target,
                       .cpus = options.cpus})
      .writeLibrary(path);
}

llvm::Error compileToLibrary(mlir::ModuleOp module, llvm::StringRef path,
                             const CompileOptions &options) {
  return asValue<llvm::Error>([&] {
    write(module, path.str(), options);
    return llvm::Error::success();
  });
}

llvm::Expected<Executable> compile(mlir::ModuleOp module,
                                   const CompileOptions &options) {
  return asValue<llvm::Expected<Executable>>([&] {
    TemporaryFolder folder;
    write(module, folder / "module.so", options);
    auto library = std::make_shared<Library>(folder / "module.so");
    library->setThreads(options.threads);
    return Executable(library);
  });
}

llvm::Expected<std::vector<HostArray>>
Executable::call(llvm::StringRef function,
                 llvm::ArrayRef<HostArray> arguments) const {
  return asValue<llvm::Expected<std::vector<HostArray>>>([&] {
    std::vector<HostValue> inputs;
    for (const HostArray &array : arguments)
      inputs.push_back(
          {TENON_TENSOR,
           {{array.type, array.shape, const_cast<void *>(array.data)}}});
    std::vector<HostArray> results;
    for (const HostValue &value :
         library->call(library->entry(function), inputs))
      for (const Array &array : value.arrays)
        results.push_back({array.type, array.shape, array.data, array.owner});
    return results;
  });
}

} // namespace tenon
