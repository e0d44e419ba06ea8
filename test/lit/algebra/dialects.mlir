// RUN: tenon-opt --split-input-file --verify-diagnostics --ta-order-chains --convert-ta-to-linalg %s | FileCheck %s

#a = affine_map<(i, j, k) -> (i, k)>
#b = affine_map<(i, j, k) -> (k, j)>
#c = affine_map<(i, j, k) -> (i, j)>

// The thin operand goes first.
// CHECK-LABEL: @chain
// CHECK: [[THIN:%.*]] = linalg.generic {{.*}} ins(%arg1, %arg2 :
// CHECK: linalg.generic {{.*}} ins(%arg0, [[THIN]] :
func.func @chain(%a: tensor<9x9xf64>, %b: tensor<9x9xf64>, %c: tensor<9x2xf64>) -> tensor<9x2xf64> {
  %nine = arith.constant 9 : index
  %two = arith.constant 2 : index
  %ab = ta.mult(%a, %b) sizes[%nine, %nine, %nine] maps [#a, #b, #c] : (tensor<9x9xf64>, tensor<9x9xf64>) -> tensor<9x9xf64>
  %abc = ta.mult(%ab, %c) sizes[%nine, %two, %nine] maps [#a, #b, #c] : (tensor<9x9xf64>, tensor<9x2xf64>) -> tensor<9x2xf64>
  return %abc : tensor<9x2xf64>
}

// -----

#same = affine_map<(i) -> (i)>
func.func @sizes(%a: tensor<3xf64>, %n: index) {
  // expected-error @+1 {{has a label of size 3 and 4}}
  %b = ta.copy(%a) sizes[%n] maps [#same, #same] : (tensor<3xf64>) -> tensor<4xf64>
  return
}

// -----

// expected-error @+1 {{it is for tensors of 2 dimensions}}
func.func private @format(tensor<3xf64, #ta.format<"CSR", 32>>)

// -----

func.func @unwritten(%n: index) {
  // expected-error @+1 {{needs one statement that writes its result}}
  %t = it.itree[%n] : tensor<?xf64> {
  ^bb0(%out: tensor<?xf64>):
  }
  return
}
