#ifndef TENON_CONVERSION_ONNXTOLINALG_GRAPHLOWERING_H
#define TENON_CONVERSION_ONNXTOLINALG_GRAPHLOWERING_H

#include "Conversion/ONNXToLinalg/Datum.h"
#include "Support/Error.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/MapVector.h"

namespace tenon::onnx {

/// An error that has been given its place.
struct PlacedError : Error {
  PlacedError(const std::string &message, mlir::Location place)
      : Error(message), place(place) {}
  mlir::Location place;
};

/// Goes through a function's operations in order and builds what each one means
/// at the builder's place, leaving the source as it is. So a subgraph can be
/// lowered again when more is known of its arguments.
class GraphLowering {
public:
  /// Lowers all but the terminator.
  void lowerOperations(mlir::Block &block);
  /// Gives what the terminator does.
  Data lowerGraph(mlir::Block &block, llvm::ArrayRef<Datum> arguments);

  void bind(mlir::Value source, const Datum &datum) { data[source] = datum; }
  /// For what is no value of an ONNX graph, such as a scalar.
  void bind(mlir::Value source, mlir::Value value) {
    foreign.map(source, value);
  }
  Datum read(mlir::Value source);
  /// What `source` has become, in the type that it was declared with.
  mlir::Value readAsDeclared(mlir::Value source);

  Tensor constant(mlir::ElementsAttr elements);
  /// Strings are held as their numbers in `labels`.
  Tensor labelTensor(llvm::ArrayRef<llvm::StringRef> strings);
  llvm::ArrayRef<llvm::StringRef> labels() const { return labelList; }

  /// The first size that went by `name`, which is `size` if there was none.
  Dim nameSize(llvm::StringRef name, const Dim &size);
  /// Empty for a size that has no name.
  llvm::StringRef nameOf(const Dim &size) const;

private:
  void lowerOperator(mlir::Operation *op);
  Tensor withShortSizes(const Tensor &tensor, llvm::ArrayRef<Datum> inputs);
  Dim shortened(const Dim &size);
  void cloneForeign(mlir::Operation *op);
  std::string describe(const Datum &datum) const;

  llvm::DenseMap<mlir::Value, Datum> data;
  mlir::IRMapping foreign;
  llvm::SmallVector<llvm::StringRef> labelList;
  llvm::StringMap<int64_t> labelNumbers;
  llvm::MapVector<llvm::StringRef, Dim> namedSizes;
  /// The latest sizes that were cut short, and what stands for each.
  std::vector<std::pair<Dim, Dim>> standIns;
  int64_t lowered = 0;
};

} // namespace tenon::onnx

#endif // TENON_CONVERSION_ONNXTOLINALG_GRAPHLOWERING_H
