// RUN: tenon-opt --split-input-file --verify-diagnostics --convert-onnx-to-linalg %s

func.func @types(%a: tensor<2xf32>, %b: tensor<2xi32>) {
  // expected-error @+1 {{onnx.Add: the input B holds i32 but A holds f32}}
  %0 = "onnx.Add"(%a, %b) : (tensor<2xf32>, tensor<2xi32>) -> tensor<2xf32>
  return
}

// -----

func.func @inputs(%a: tensor<2xf32>) {
  // expected-error @+1 {{onnx.Relu: it has 2 inputs but takes at most 1}}
  %0 = "onnx.Relu"(%a, %a) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @attribute(%a: tensor<2xf32>) {
  // expected-error @+1 {{onnx.Relu: there is no attribute "alpha"}}
  %0 = "onnx.Relu"(%a) {alpha = 1.0 : f32} : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @graphs(%c: tensor<i1>) {
  // expected-error @+1 {{onnx.If: it has 0 regions but takes 2}}
  %0 = "onnx.If"(%c) : (tensor<i1>) -> tensor<2xf32>
  return
}

// -----

func.func @sizes(%a: tensor<2x3xf32>) {
  // expected-error @+1 {{onnx.MatMul: the left operand has 3 columns but the right one has 2 rows}}
  %0 = "onnx.MatMul"(%a, %a) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<*xf32>
  return
}

// -----

// expected-error @+1 {{a result is declared as tensor<3xf32> but is tensor<2xf32>}}
func.func @result(%a: tensor<2xf32>) -> tensor<3xf32> {
  %0 = "onnx.Relu"(%a) : (tensor<2xf32>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}

// -----

func.func @no_bits(%a: tensor<2xf32>) {
  // expected-error @+1 {{the attribute "to" has to be an element type}}
  %0 = "onnx.Cast"(%a) {to = i0} : (tensor<2xf32>) -> tensor<*xi0>
  return
}
