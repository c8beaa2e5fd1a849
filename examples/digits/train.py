"""Trains a small convolutional network on handwritten digits and exports it as StableHLO.

Needs jax, safetensors and scikit-learn. Rewrites the model and the tensor files in this folder.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from safetensors.numpy import save
from sklearn.datasets import load_digits

HERE = Path(__file__).parent
HELD_OUT = 360
EXPORTED = 10
BATCH = 64
STEPS = 3000
LEARNING_RATE = 0.03
MOMENTUM = 0.9


class Layer(NamedTuple):
    weights: jax.Array
    bias: jax.Array


Network = list[Layer]


def main() -> None:
    digits = load_digits()
    rng = np.random.default_rng(0)
    order = rng.permutation(len(digits.target))
    images = jnp.asarray(digits.images[order, :, :, None] / 16, jnp.float32)
    labels = jnp.asarray(digits.target[order], jnp.int32)

    network = train(images[HELD_OUT:], labels[HELD_OUT:], rng)
    predicted, _ = classify(network, images[:HELD_OUT])
    print(f"held-out accuracy: {(predicted == labels[:HELD_OUT]).sum()} of {HELD_OUT}")
    print(f"true labels of the exported images: {labels[:EXPORTED]}")

    arguments = (network, images[:EXPORTED])
    (HERE / "model.mlir").write_text(classify.lower(*arguments).as_text())
    save_numbered("inputs", "arg", jax.tree.leaves(arguments))
    save_numbered("expected", "result", classify(*arguments))


@jax.jit
def classify(network: Network, images: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The most likely digit for each image, and the probability of every digit."""
    scores = logits(network, images)
    return scores.argmax(axis=1), jax.nn.softmax(scores)


def logits(network: Network, x: jax.Array) -> jax.Array:
    *convolutions, dense = network
    for weights, bias in convolutions:
        x = jax.lax.conv_general_dilated(
            x, weights, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")
        )
        x = jax.nn.relu(x + bias)
        x = jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
    return x.reshape(len(x), -1) @ dense.weights + dense.bias


def train(images: jax.Array, labels: jax.Array, rng: np.random.Generator) -> Network:
    """Minimises cross-entropy by gradient descent with momentum."""

    def loss(network: Network, batch: np.ndarray) -> jax.Array:
        log_probabilities = jax.nn.log_softmax(logits(network, images[batch]))
        return -log_probabilities[jnp.arange(BATCH), labels[batch]].mean()

    @jax.jit
    def step(network: Network, velocity: Network, batch: np.ndarray) -> tuple[Network, Network]:
        velocity = jax.tree.map(
            lambda v, g: MOMENTUM * v + g, velocity, jax.grad(loss)(network, batch)
        )
        return jax.tree.map(lambda p, v: p - LEARNING_RATE * v, network, velocity), velocity

    network = [random_layer(shape, rng) for shape in [(3, 3, 1, 16), (3, 3, 16, 32), (128, 10)]]
    velocity = jax.tree.map(jnp.zeros_like, network)
    for batch in rng.integers(len(labels), size=(STEPS, BATCH)):
        network, velocity = step(network, velocity, batch)
    return network


def random_layer(shape: Sequence[int], rng: np.random.Generator) -> Layer:
    weights = rng.normal(scale=np.sqrt(2 / np.prod(shape[:-1])), size=shape)
    return Layer(jnp.asarray(weights, jnp.float32), jnp.zeros(shape[-1]))


def save_numbered(file: str, prefix: str, arrays: Sequence[jax.Array]) -> None:
    tensors = {f"{prefix}{index}": np.asarray(array) for index, array in enumerate(arrays)}
    (HERE / f"{file}.safetensors").write_bytes(save(tensors))


if __name__ == "__main__":
    main()
