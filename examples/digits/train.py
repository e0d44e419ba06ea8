"""Trains the digit classifier, and writes the model and samples that lie beside this script.

The data are scikit-learn's copy of "Optical Recognition of Handwritten Digits" (E. Alpaydin and
C. Kaynak, UCI Machine Learning Repository, CC BY 4.0): 8 by 8 pixels, from 0 to 16.
"""

from pathlib import Path

import numpy as np
import onnx
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

HERE = Path(__file__).parent
GRAPH = """
<ir_version: 8, opset_import: ["": 17]>
digits (float[batch, 64] pixels) => (int64[batch] digit, float[batch, 10] probabilities) {
    [hidden1] sums1 = Gemm(pixels, w1, b1)
    [relu1] active1 = Relu(sums1)
    [hidden2] sums2 = Gemm(active1, w2, b2)
    [relu2] active2 = Relu(sums2)
    [scores] sums3 = Gemm(active2, w3, b3)
    [softmax] probabilities = Softmax(sums3)
    [best] digit = ArgMax<axis = 1, keepdims = 0>(sums3)
}
"""


def main() -> None:
    pixels, digits = load_digits(return_X_y=True)
    train, test, train_digits, test_digits = train_test_split(
        pixels.astype(np.float32), digits, random_state=0
    )
    network = MLPClassifier((96, 48), alpha=0.1, max_iter=500, random_state=0)
    network.fit(train, train_digits)
    print(f"accuracy on held-out digits: {network.score(test, test_digits):.1%}")

    model = onnx.parser.parse_model(GRAPH)
    (HERE / "weights").mkdir(exist_ok=True)
    for layer, pair in enumerate(zip(network.coefs_, network.intercepts_, strict=True), 1):
        for name, weights in zip((f"w{layer}", f"b{layer}"), pair, strict=True):
            model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
            np.save(HERE / f"weights/{name}.npy", weights)
    onnx.save(model, HERE / "digits.onnx")
    np.save(HERE / "samples.npy", test[:16])
    (HERE / "samples.txt").write_text(" ".join(map(str, test_digits[:16])) + "\n")


if __name__ == "__main__":
    main()
