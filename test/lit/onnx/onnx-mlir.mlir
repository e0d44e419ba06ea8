// A module as onnx-mlir prints it.
// RUN: tenon-opt %s | tenon-opt --convert-onnx-to-linalg | FileCheck %s

// CHECK:     func.func @main_graph(%arg0: tensor<1x2x4xf32> {tenon.name = "x"}) -> (tensor<1x3x2xf16> {tenon.name = "y"})
// CHECK-NOT: onnx
module {
  func.func @main_graph(%x: tensor<1x2x4xf32> {onnx.name = "x"}) -> (tensor<*xf16> {onnx.name = "y"}) {
    %w = onnx.Constant dense<1.0> : tensor<3x2x2xf32>
    %none = "onnx.NoValue"() {value} : () -> none
    %0 = "onnx.Conv"(%x, %w, %none) {auto_pad = "NOTSET", group = 1 : si64, onnx_node_name = "conv", strides = [2]} : (tensor<1x2x4xf32>, tensor<3x2x2xf32>, none) -> tensor<*xf32>
    %1 = "onnx.Cast"(%0) {saturate = 1 : si64, to = f16} : (tensor<*xf32>) -> tensor<*xf16>
    onnx.Return %1 : tensor<*xf16>
  }
  "onnx.EntryPoint"() {func = @main_graph} : () -> ()
}
