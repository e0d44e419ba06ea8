#ifndef TENON_FRONTEND_ONNX_WEIGHTS_H
#define TENON_FRONTEND_ONNX_WEIGHTS_H

#include "Frontend/ONNX/Model.h"
#include "Support/File.h"
#include "mlir/IR/BuiltinAttributes.h"

namespace tenon::onnx {

/// Turns a model's tensors into attributes. Large ones stay in the mapped
/// files, which the attributes keep open.
class WeightReader {
public:
  WeightReader(const std::string &modelPath, std::shared_ptr<MappedFile> model,
               mlir::MLIRContext *context);

  mlir::ElementsAttr read(const TensorProto &tensor);
  mlir::ElementsAttr read(const proto::SparseTensor &tensor);

private:
  Array load(TensorProto tensor);
  mlir::ElementsAttr wrap(const Array &array, int32_t dataType);

  std::string modelPath;
  std::shared_ptr<MappedFile> model;
  std::map<std::string, std::shared_ptr<MappedFile>> externalFiles;
  /// A function's tensors are read again at each call of it.
  std::map<const void *, mlir::ElementsAttr> finished;
  mlir::MLIRContext *context;
};

/// Where a model's external data lies. Throws if that is outside its folder.
std::string resolveExternalData(const std::string &modelPath,
                                const std::string &location);

} // namespace tenon::onnx

#endif // TENON_FRONTEND_ONNX_WEIGHTS_H
