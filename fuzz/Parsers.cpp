// A libFuzzer target for the parser of the extension in TENON_PARSER. A program
// that is read is also lowered to Linalg. An Error is a clean refusal; anything
// else is a finding.

#include "Driver/Frontends.h"
#include "Driver/Registration.h"
#include "Files/Frostt.h"
#include "Files/MatrixMarket.h"
#include "Files/Npy.h"
#include "Files/TensorProto.h"
#include "Support/File.h"

using namespace tenon;

/// A context only grows, but making one takes longer than a parse.
static mlir::MLIRContext *context() {
  static std::unique_ptr<mlir::MLIRContext> shared;
  static int64_t uses = 0;
  if (uses++ % 2000 == 0)
    shared = makeContext();
  return shared.get();
}

static void parse(const std::string &extension, std::string_view contents) {
  if (extension == "npy")
    return void(parseNpy(contents));
  if (extension == "mtx")
    return void(parseMatrixMarket(contents));
  if (extension == "tns")
    return void(parseFrostt(contents, std::nullopt));
  static TemporaryFolder folder;
  std::string path = folder / ("input." + extension);
  writeFile(path, contents);
  if (extension == "pb")
    return void(
        readProto(path, std::array{TENON_TENSOR, TENON_SEQUENCE,
                                   TENON_OPTIONAL}[contents.size() % 3]));
  lowerFrontends(*readSource({path}, {}, context()), {}, Level::Linalg);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static const std::string extension = std::getenv("TENON_PARSER");
  try {
    parse(extension, {reinterpret_cast<const char *>(data), size});
  } catch (const Error &) {
    return 0;
  }
  return 0;
}
