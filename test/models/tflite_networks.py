"""Checks a float and an int8 MobileNetV2 from tosa-converter-for-tflite against TensorFlow Lite.

TensorFlow needs an environment of its own, so `make test-tflite` runs this as a script.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf

RANDOM = np.random.default_rng(0)


def images(count):
    return RANDOM.uniform(-1, 1, (count, 96, 96, 3)).astype(np.float32)


def network():
    tf.keras.utils.set_random_seed(0)
    model = tf.keras.applications.MobileNetV2(
        (96, 96, 3), alpha=0.35, weights=None, classes=10, classifier_activation=None
    )
    # Without real statistics, the activations of random weights fade to nothing.
    for layer in model.layers:
        if isinstance(layer, tf.keras.layers.BatchNormalization):
            layer.momentum = 0.0
    model(images(8), training=True)
    return model


def check(model, folder, quantised):
    converter, x = tf.lite.TFLiteConverter.from_keras_model(model), images(1)
    if quantised:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: ([images(1)] for _ in range(4))
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
        converter.inference_input_type = converter.inference_output_type = tf.int8
        x = (x * 127).astype(np.int8)
    (folder / "net.tflite").write_bytes(converter.convert())
    np.save(folder / "x.npy", x)
    interpreter = tf.lite.Interpreter(
        str(folder / "net.tflite"),
        experimental_op_resolver_type=tf.lite.experimental.OpResolverType.BUILTIN_REF,
    )
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], x)
    interpreter.invoke()
    expected = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
    assert np.ptp(expected.astype(float)) > 0.1

    to_tosa = Path(sys.executable).with_name("tosa-converter-for-tflite")
    for form, name in [("--text", "net.mlir"), ("--bytecode", "net.mlirbc")]:
        subprocess.run([to_tosa, "net.tflite", form, "-o", name], cwd=folder, check=True)
        command = ["tenon", "run", name, "-i", "x.npy", "-o", "y.npy"]
        subprocess.run(command, cwd=folder, check=True)
        np.testing.assert_allclose(np.load(folder / "y.npy"), expected, rtol=0, atol=1e-4)
        print(f"{expected.dtype} {name} agrees")


if __name__ == "__main__":
    mobilenet = network()
    with tempfile.TemporaryDirectory() as scratch:
        for is_quantised in (False, True):
            check(mobilenet, Path(scratch), is_quantised)
