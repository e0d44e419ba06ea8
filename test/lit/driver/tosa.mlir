// RUN: tenon-opt --convert-tosa-to-linalg %s | FileCheck %s

// CHECK-LABEL: func.func @twice
// CHECK-COUNT-2: math.exp
// CHECK-NOT:     tosa.
func.func @twice(%x: tensor<?xf32>) -> tensor<?xf32> {
  %once = call @step(%x) : (tensor<?xf32>) -> tensor<?xf32>
  %twice = call @step(%once) : (tensor<?xf32>) -> tensor<?xf32>
  return %twice : tensor<?xf32>
}

func.func private @step(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = tosa.exp %x : (tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}
