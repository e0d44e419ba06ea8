// RUN: tenon-opt --convert-onnx-to-linalg %s | FileCheck %s

// CHECK-LABEL: func.func @test_matmul_2d
// CHECK-NEXT:    %[[EMPTY:.*]] = tensor.empty() : tensor<2x4xf32>
// CHECK-NEXT:    %[[ZERO:.*]] = arith.constant 0.000000e+00 : f32
// CHECK-NEXT:    %[[FILL:.*]] = linalg.fill ins(%[[ZERO]] : f32) outs(%[[EMPTY]] :
// CHECK-NEXT:    %[[Y:.*]] = linalg.matmul ins(%arg0, %arg1 : {{.*}}) outs(%[[FILL]] :
// CHECK-NEXT:    return %[[Y]]
func.func @test_matmul_2d(%arg0: tensor<2x3xf32>, %arg1: tensor<3x4xf32>) -> tensor<2x4xf32> {
  %0 = "onnx.MatMul"(%arg0, %arg1) : (tensor<2x3xf32>, tensor<3x4xf32>) -> tensor<2x4xf32>
  return %0 : tensor<2x4xf32>
}

// Bytes are extended inside the contraction, each by its own signedness.
// CHECK-LABEL: func.func @integers(%arg0: tensor<2x3xi8> {tenon.element = ui8}, %arg1: tensor<3x4xi8>)
// CHECK:         linalg.generic {{.*}}"reduction"]} ins(%arg0, %arg1
// CHECK-NEXT:    ^bb0
// CHECK-NEXT:      arith.extui
// CHECK-NEXT:      arith.extsi
// CHECK-NEXT:      arith.muli
// CHECK-NEXT:      arith.addi
func.func @integers(%a: tensor<2x3xui8>, %b: tensor<3x4xi8>) -> tensor<*xi32> {
  %0 = "onnx.MatMulInteger"(%a, %b) : (tensor<2x3xui8>, tensor<3x4xi8>) -> tensor<*xi32>
  return %0 : tensor<*xi32>
}
