// LLVM is quadratic in the loops of one function, so even -O0 puts each nest in a
// kernel. Equal operations are merged, and equal nests share their kernel.
// RUN: tenon compile %s -O0 --emit loops | FileCheck %s

// CHECK-LABEL: func.func @entry.0
// CHECK-NOT:     scf.for
// CHECK:         rt.launch "loops.mlir:{{.*}}" @kernel.0
// CHECK-NOT:     scf.for
// CHECK:         rt.launch "loops.mlir:{{.*}}" @kernel.0
// CHECK-NOT:     rt.launch
// CHECK-LABEL: func.func private @kernel.0
// CHECK:         scf.for
// CHECK-NOT:   func.func
func.func @f(%x: tensor<8xf32>) -> (tensor<8xf32>, tensor<8xf32>) {
  %a = tosa.exp %x : (tensor<8xf32>) -> tensor<8xf32>
  %same = tosa.exp %x : (tensor<8xf32>) -> tensor<8xf32>
  %b = tosa.exp %same : (tensor<8xf32>) -> tensor<8xf32>
  return %a, %b : tensor<8xf32>, tensor<8xf32>
}
