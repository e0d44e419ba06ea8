// RUN: tenon-opt --convert-onnx-to-linalg %s | FileCheck %s

// Arithmetic on shapes leaves no code, and the Reshape needs no check.
// CHECK-LABEL: func.func @split_heads
// CHECK-SAME:    -> (tensor<?x?x2x4xf32> {tenon.dims = ["batch", "length", "", ""]})
// CHECK-NOT:     {{linalg|cf.assert|from_elements}}
// CHECK:         tensor.expand_shape %arg0 {{\[}}[0], [1], [2, 3]]
// CHECK-NEXT:    return
func.func @split_heads(%x: tensor<?x?x8xf32> {tenon.dims = ["batch", "length", ""]}) -> tensor<*xf32> {
  %shape = "onnx.Shape"(%x) : (tensor<?x?x8xf32>) -> tensor<*xi64>
  %front = onnx.Constant dense<[0, 1]> : tensor<2xi64>
  %kept = "onnx.Gather"(%shape, %front) {axis = 0 : si64} : (tensor<*xi64>, tensor<2xi64>) -> tensor<*xi64>
  %back = arith.constant dense<[2, -1]> : tensor<2xi64>
  %target = "onnx.Concat"(%kept, %back) {axis = 0 : si64} : (tensor<*xi64>, tensor<2xi64>) -> tensor<*xi64>
  %y = "onnx.Reshape"(%x, %target) : (tensor<?x?x8xf32>, tensor<*xi64>) -> tensor<*xf32>
  onnx.Return %y : tensor<*xf32>
}

// Sizes that share a name are equal, so neither is stretched.
// CHECK-LABEL: func.func @same_name
// CHECK-NOT:     {{cf.assert|tensor.extract}}
// CHECK:         linalg.generic {{.*}} ins(%arg0, %arg1
func.func @same_name(%a: tensor<?xf32> {tenon.dims = ["n"]}, %b: tensor<?xf32> {tenon.dims = ["n"]}) -> tensor<?xf32> {
  %y = "onnx.Add"(%a, %b) : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// Other dialects may stand between, and hold, onnx operations.
// CHECK-LABEL: func.func @mixed
// CHECK:         scf.if
// CHECK:           arith.negf
// CHECK:         } else {
// CHECK:         tosa.abs
// CHECK:         math.exp
// CHECK-NOT:     onnx
func.func @mixed(%x: tensor<2xf32>, %flag: i1) -> tensor<2xf32> {
  %0 = scf.if %flag -> tensor<2xf32> {
    %negated = "onnx.Neg"(%x) : (tensor<2xf32>) -> tensor<2xf32>
    scf.yield %negated : tensor<2xf32>
  } else {
    scf.yield %x : tensor<2xf32>
  }
  %1 = tosa.abs %0 : (tensor<2xf32>) -> tensor<2xf32>
  %2 = "onnx.Exp"(%1) : (tensor<2xf32>) -> tensor<2xf32>
  return %2 : tensor<2xf32>
}
