"""Trains a small network to tell the three arms of a spiral apart, and exports it as StableHLO.

python examples/spirals.py > examples/spirals.mlir
"""

from itertools import pairwise

import jax
import jax.numpy as jnp
from jax import Array, export

ARMS = 3
WIDTHS = (2, 32, 32, ARMS)
BATCH = 4  # points in one call of the exported program

Layers = list[tuple[Array, Array]]


def sample(key: Array, count: int) -> tuple[Array, Array]:
    """Noisy points, and the arm that each lies on. An arm makes one turn from radius 0 to 1."""
    arm_key, radius_key, noise_key = jax.random.split(key, 3)
    arm = jax.random.randint(arm_key, (count,), 0, ARMS)
    radius = jax.random.uniform(radius_key, (count,))
    angle = 2 * jnp.pi * (radius + arm / ARMS)
    points = radius[:, None] * jnp.stack([jnp.cos(angle), jnp.sin(angle)], -1)
    return points + 0.05 * jax.random.normal(noise_key, (count, 2)), arm


def logits(layers: Layers, x: Array) -> Array:
    for weights, bias in layers[:-1]:
        x = jnp.tanh(x @ weights + bias)
    weights, bias = layers[-1]
    return x @ weights + bias


def loss(layers: Layers, points: Array, arm: Array) -> Array:
    return -jnp.take_along_axis(jax.nn.log_softmax(logits(layers, points)), arm[:, None], 1).mean()


def train(key: Array, steps: int = 3000, rate: float = 0.1) -> Layers:
    def step(layers: Layers, key: Array) -> tuple[Layers, None]:
        gradient = jax.grad(loss)(layers, *sample(key, 256))
        return jax.tree.map(lambda p, g: p - rate * g, layers, gradient), None

    data_key, *keys = jax.random.split(key, len(WIDTHS))
    layers = [
        (2 * jax.random.normal(key, (fan_in, fan_out)) / fan_in**0.5, jnp.zeros(fan_out))
        for key, (fan_in, fan_out) in zip(keys, pairwise(WIDTHS), strict=True)
    ]
    return jax.lax.scan(step, layers, jax.random.split(data_key, steps))[0]


def main() -> None:
    layers = train(jax.random.key(0))

    def classify(points: Array) -> dict[str, Array]:
        probabilities = jax.nn.softmax(logits(layers, points))
        return {"arm": probabilities.argmax(-1), "probabilities": probabilities}

    # jax.export keeps the weights as constants, where a newer JAX's lower() makes them arguments.
    exported = export.export(jax.jit(classify))(jax.ShapeDtypeStruct((BATCH, 2), jnp.float32))
    print(exported.mlir_module(), end="")


if __name__ == "__main__":
    main()
