// The steps of gradient descent in ai.onnx.preview.training.
#include "Conversion/ONNXToLinalg/Families.h"

using namespace mlir;

namespace tenon::onnx {
namespace {

/// Gives a weight's and its states' next values, from the rate, the number of
/// steps so far, the weight, its regularised gradient and its states.
using Update = function_ref<Tensors(Scalar, Scalar, const Tensor &,
                                    const Tensor &, const Tensors &)>;

/// The inputs are all weights, then all gradients, then each kind of state.
Data optimize(Node &node, size_t states, Update update) {
  Tensors inputs = llvm::map_to_vector<2>(node.inputs(2), widen);
  size_t count = inputs.size() / (states + 2);
  if (inputs.size() % (states + 2))
    fail("each weight needs a gradient and ", states, " states");
  Type type = inputs[0].element();
  Scalar rate = cast(onlyElement(node.input(0)), type),
         steps = cast(onlyElement(node.input(1)), type);
  Data outputs(count * (states + 1));
  for (size_t weight = 0; weight < count; ++weight) {
    Tensors own;
    for (size_t state = 0; state < states; ++state)
      own.push_back(inputs[(2 + state) * count + weight]);
    Tensor x = inputs[weight], gradient = x * node.real("norm_coefficient", 0) +
                                          inputs[count + weight];
    for (auto [kind, next] :
         llvm::enumerate(update(rate, steps, x, gradient, own)))
      outputs[kind * count + weight] = convert(next, node.input(2).element());
  }
  return outputs;
}

Data adagrad(Node &node) {
  return optimize(
      node, 1,
      [&](Scalar rate, Scalar steps, const Tensor &x, const Tensor &g,
          const Tensors &state) -> Tensors {
        Tensor squares = state[0] + g * g;
        return {x - g * (rate / (1 + steps * node.real("decay_factor", 0))) /
                        (sqrt(squares) + node.real("epsilon", 1e-6)),
                squares};
      });
}

Data adam(Node &node) {
  double alpha = node.real("alpha", 0.9), beta = node.real("beta", 0.999);
  return optimize(
      node, 2,
      [&](Scalar rate, Scalar steps, const Tensor &x, const Tensor &g,
          const Tensors &state) -> Tensors {
        Tensor mean = state[0] * alpha + g * (1 - alpha),
               squares = state[1] * beta + g * g * (1 - beta);
        Scalar corrected = select(
            steps > 0,
            rate * sqrt(1 - pow(beta, steps)) / (1 - pow(alpha, steps)), rate);
        Tensor next =
            x - mean / (sqrt(squares) + node.real("epsilon", 1e-6)) * corrected;
        return {next * (1 - node.real("norm_coefficient_post", 0)), mean,
                squares};
      });
}

Data momentum(Node &node) {
  double alpha = node.real("alpha", 0), beta = node.real("beta", 0);
  bool looksAhead = node.choice("mode", {"standard", "nesterov"}) == "nesterov";
  return optimize(
      node, 1,
      [&](Scalar rate, Scalar steps, const Tensor &x, const Tensor &g,
          const Tensors &state) -> Tensors {
        Tensor velocity = state[0] * alpha + g * select(steps > 0, beta, 1.0);
        return {x - (looksAhead ? g + velocity * alpha : velocity) * rate,
                velocity};
      });
}

} // namespace

Lowerings optimizerLowerings() {
  return {{"Adagrad", adagrad}, {"Adam", adam}, {"Momentum", momentum}};
}

} // namespace tenon::onnx
