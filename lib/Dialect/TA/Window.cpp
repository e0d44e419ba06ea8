#include "Dialect/TA/Window.h"

#include "Dialect/TA/Computation.h"

using namespace mlir;

namespace tenon::ta {

Window::Window(ValueRange subscripts) {
  SmallVector<Value> labels;
  for (Value subscript : subscripts) {
    auto label = subscript.getDefiningOp<IndexLabelOp>();
    if (!label) {
      axes.push_back({.position = subscript, .length = indexConstant(1)});
      continue;
    }
    int number = llvm::find(labels, subscript) - labels.begin();
    if (number == int(labels.size())) {
      labels.push_back(subscript);
      lengths.push_back(lengthOf(label));
    }
    axes.push_back({number,
                    {},
                    int64_t(label.getBegin()),
                    int64_t(label.getStep()),
                    lengths[number]});
  }
}

std::pair<Scalar, SmallVector<Scalar>>
Window::locate(ArrayRef<Scalar> coordinates) const {
  Scalar inside = flag(true);
  SmallVector<Scalar> labels;
  for (auto [axis, coordinate] : llvm::zip(axes, coordinates)) {
    if (axis.label < 0) {
      inside = inside && coordinate == axis.position;
      continue;
    }
    Scalar offset = coordinate - axis.begin, label = offset / axis.step;
    inside =
        inside && offset >= 0 && offset % axis.step == 0 && label < axis.length;
    if (axis.label < int(labels.size()))
      inside = inside && label == labels[axis.label];
    else
      labels.push_back(label);
  }
  return {inside, labels};
}

} // namespace tenon::ta
