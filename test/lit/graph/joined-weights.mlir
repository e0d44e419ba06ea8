// Weights that are transposed, joined and padded in the model are one constant, which is packed.
// RUN: tenon compile %s --emit graph | FileCheck %s

// CHECK-NOT: stage
// CHECK:     constant{{.*}}strips
// CHECK-NOT: stage
// CHECK:     stage product
// CHECK-NOT: stage
func.func @f(%x: tensor<?x3xf32>) -> tensor<?x32xf32> {
  %a = onnx.Constant dense<1.5> : tensor<20x3xf32>
  %b = onnx.Constant dense<2.5> : tensor<3x10xf32>
  %pads = onnx.Constant dense<[0, 1, 0, 1]> : tensor<4xi64>
  %t = "onnx.Transpose"(%a) : (tensor<20x3xf32>) -> tensor<3x20xf32>
  %j = "onnx.Concat"(%t, %b) {axis = 1 : si64} : (tensor<3x20xf32>, tensor<3x10xf32>) -> tensor<3x30xf32>
  %w = "onnx.Pad"(%j, %pads) : (tensor<3x30xf32>, tensor<4xi64>) -> tensor<3x32xf32>
  %y = "onnx.MatMul"(%x, %w) : (tensor<?x3xf32>, tensor<3x32xf32>) -> tensor<?x32xf32> loc("product")
  return %y : tensor<?x32xf32>
}
