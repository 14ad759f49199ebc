"""Trains the demo's digit classifier, and writes models/ and samples/.

The data is scikit-learn's copy of "Optical Recognition of Handwritten Digits" by E. Alpaydin and
C. Kaynak (UCI Machine Learning Repository, 1998, CC BY 4.0): 1,797 images of 8 by 8 cells, each a
count of ink from 0 to 16.

    pip install numpy onnx scikit-learn && python examples/train_digits.py
"""

from pathlib import Path

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from onnx import TensorProto, helper, numpy_helper
from sklearn.datasets import load_digits

HERE = Path(__file__).parent
NAMES = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
FULL_INK = 16
FILTERS = 8
HELD_OUT = 300

Weights = dict[str, np.ndarray]


def forward(weights: Weights, images: np.ndarray) -> tuple[np.ndarray, Weights]:
    """A 3x3 convolution, ReLU, 2x2 max pooling, a dense layer and softmax."""
    padded = np.pad(images[:, 0] / FULL_INK, ((0, 0), (1, 1), (1, 1)))
    patches = sliding_window_view(padded, (3, 3), axis=(1, 2))
    maps = np.einsum("nyxij,fij->nfyx", patches, weights["filters"])
    cells = np.maximum(maps + weights["filter_bias"][:, None, None], 0).reshape(
        -1, FILTERS, 4, 2, 4, 2
    )
    pooled = cells.max(axis=(3, 5), keepdims=True)
    features = pooled.reshape(len(images), -1)
    logits = features @ weights["dense"] + weights["dense_bias"]
    scores = np.exp(logits - logits.max(axis=1, keepdims=True))
    kept = {"patches": patches, "winners": (cells == pooled) & (cells > 0), "features": features}
    return scores / scores.sum(axis=1, keepdims=True), kept


def gradients(weights: Weights, images: np.ndarray, labels: np.ndarray) -> Weights:
    """Of the mean cross-entropy."""
    probabilities, kept = forward(weights, images)
    logits = (probabilities - np.eye(10)[labels]) / len(labels)
    pooled = (logits @ weights["dense"].T).reshape(-1, FILTERS, 4, 1, 4, 1)
    maps = (pooled * kept["winners"]).reshape(-1, FILTERS, 8, 8)
    return {
        "filters": np.einsum("nyxij,nfyx->fij", kept["patches"], maps),
        "filter_bias": maps.sum(axis=(0, 2, 3)),
        "dense": kept["features"].T @ logits,
        "dense_bias": logits.sum(axis=0),
    }


def train(images: np.ndarray, labels: np.ndarray, random: np.random.Generator) -> Weights:
    weights = {
        "filters": random.normal(0, 0.4, (FILTERS, 3, 3)),
        "filter_bias": np.zeros(FILTERS),
        "dense": random.normal(0, 0.1, (FILTERS * 16, 10)),
        "dense_bias": np.zeros(10),
    }
    momentum = {name: np.zeros_like(value) for name, value in weights.items()}
    for _ in range(30):
        for batch in np.array_split(random.permutation(len(labels)), 48):
            for name, gradient in gradients(weights, images[batch], labels[batch]).items():
                momentum[name] = 0.9 * momentum[name] + gradient
                weights[name] -= 0.03 * momentum[name]
    return weights


def to_onnx(weights: Weights) -> onnx.ModelProto:
    constants = weights | {"filters": weights["filters"][:, None] / FULL_INK}
    graph = helper.make_graph(
        [
            helper.make_node("Conv", ["image", "filters", "filter_bias"], ["maps"], pads=[1] * 4),
            helper.make_node("Relu", ["maps"], ["active"]),
            helper.make_node(
                "MaxPool", ["active"], ["pooled"], kernel_shape=[2, 2], strides=[2, 2]
            ),
            helper.make_node("Flatten", ["pooled"], ["features"]),
            helper.make_node("Gemm", ["features", "dense", "dense_bias"], ["logits"]),
            helper.make_node("Softmax", ["logits"], ["probabilities"]),
        ],
        "digits",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, ["batch", 1, 8, 8])],
        [helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, ["batch", 10])],
        [
            numpy_helper.from_array(value.astype(np.float32), name)
            for name, value in constants.items()
        ],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7)
    onnx.checker.check_model(model, full_check=True)
    return model


def main() -> None:
    random = np.random.default_rng(0)
    digits = load_digits()
    order = random.permutation(len(digits.target))
    images, labels = digits.images[order, None].astype(np.float32), digits.target[order]
    weights = train(images[HELD_OUT:], labels[HELD_OUT:], random)
    guesses = forward(weights, images[:HELD_OUT])[0].argmax(axis=1)
    print(f"{(guesses == labels[:HELD_OUT]).sum()} of {HELD_OUT} held-out digits are right")

    onnx.save(to_onnx(weights), HERE / "models/digits.onnx")
    (HERE / "models/digits_labels.txt").write_text("\n".join(NAMES) + "\n")
    for digit in range(10):
        first = np.flatnonzero(labels[:HELD_OUT] == digit)[:1]
        np.save(HERE / f"samples/digit_{digit}.npy", images[first])


if __name__ == "__main__":
    main()
