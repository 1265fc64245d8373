"""The benchmark workloads: each builds a JAX function and its seeded NumPy arguments.

Each also has a small form, which an interpreter or a simulator can run in a moment."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.random import Generator
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Pair = tuple[Array, Array]
Case = tuple[Callable[..., Any], tuple[Any, ...]]  # a function and its arguments
Size = Callable[[int, int], int]  # picks the full size or the small one
Builder = Callable[[Generator, Size], Case]


class Workload(NamedTuple):
    kind: str
    builder: Builder

    def build(self, rng: Generator, small: bool = False) -> Case:
        return self.builder(rng, lambda full, reduced: reduced if small else full)


WORKLOADS: dict[str, Workload] = {}


def workload(kind: str, table: dict[str, Workload] = WORKLOADS) -> Callable[[Builder], Builder]:
    def register(build: Builder) -> Builder:
        table[build.__name__] = Workload(kind, build)
        return build

    return register


def normal(rng: Generator, *shape: int, scale: float = 1.0) -> Floats:
    return (scale * rng.standard_normal(shape)).astype(np.float32)


def dense(rng: Generator, fan_in: int, fan_out: int) -> tuple[Floats, Floats]:
    return normal(rng, fan_in, fan_out, scale=fan_in**-0.5), normal(rng, fan_out, scale=0.1)


def normalize(x: Array) -> Array:
    centred = x - x.mean(-1, keepdims=True)
    return centred * lax.rsqrt((centred**2).mean(-1, keepdims=True) + 1e-5)


def block_weights(rng: Generator, width: int) -> list[tuple[Floats, Floats]]:
    sizes = [(width, 3 * width), (width, width), (width, 4 * width), (4 * width, width)]
    return [dense(rng, *size) for size in sizes]


def feed_forward(x: Array, up: Pair, down: Pair) -> Array:
    return x + jax.nn.gelu(normalize(x) @ up[0] + up[1]) @ down[0] + down[1]


@workload("launch")
def add_tiny(rng: Generator, size: Size) -> Case:
    return (lambda x, y: x + y), (normal(rng, 8), normal(rng, 8))


@workload("fused")
def gelu(rng: Generator, size: Size) -> Case:
    n = size(1024, 188)
    return (lambda x, b: jax.nn.gelu(x + b)), (normal(rng, n, n), normal(rng, n))


@workload("fused")
def softmax(rng: Generator, size: Size) -> Case:
    return jax.nn.softmax, (normal(rng, size(1024, 37), 1024),)


@workload("fused")
def layer_norm(rng: Generator, size: Size) -> Case:
    arguments = normal(rng, size(2048, 45), 768), normal(rng, 768), normal(rng, 768)
    return (lambda x, gain, bias: normalize(x) * gain + bias), arguments


@workload("fused")
def adam(rng: Generator, size: Size) -> Case:
    def update(p: Array, g: Array, m: Array, v: Array) -> tuple[Array, Array, Array]:
        m = 0.9 * m + 0.1 * g
        v = 0.999 * v + 0.001 * g * g
        return p - 1e-3 * m / (jnp.sqrt(v) + 1e-8), m, v

    shapes = [(size(256, 132), 256), (256,)] * size(12, 2)
    tensors = [
        [normal(rng, *s), normal(rng, *s), normal(rng, *s), normal(rng, *s) ** 2] for s in shapes
    ]
    return (lambda ts: [update(*t) for t in ts]), (tensors,)


@workload("fused")
def nbody(rng: Generator, size: Size) -> Case:
    def accelerations(position: Array, mass: Array) -> Array:
        delta = position[None, :, :] - position[:, None, :]
        inverse = lax.rsqrt((delta**2).sum(-1) + 1e-2)
        return (delta * (mass * inverse**3)[:, :, None]).sum(1)

    bodies = size(1024, 150)
    return accelerations, (normal(rng, bodies, 3), normal(rng, bodies) ** 2)


@workload("fused")
def heat(rng: Generator, size: Size) -> Case:
    def step(_: Array, u: Array) -> Array:
        around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        return u.at[1:-1, 1:-1].set(0.2 * (around + u[1:-1, 1:-1]))

    n = size(512, 100)
    return (lambda u: lax.fori_loop(0, size(50, 10), step, u)), (normal(rng, n, n),)


@workload("loop")
def pendulum(rng: Generator, size: Size) -> Case:
    def slope(y: Array) -> Array:
        return jnp.stack([y[1], -0.05 * y[1] - jnp.sin(y[0])])

    def step(y: Array, _: None, h: float = 1e-3) -> Pair:
        a = slope(y)
        b = slope(y + h / 2 * a)
        c = slope(y + h / 2 * b)
        y = y + h / 6 * (a + 2 * b + 2 * c + slope(y + h * c))
        return y, y

    return (lambda y: lax.scan(step, y, length=size(10_000, 50))[1]), (normal(rng, 2),)


@workload("loop")
def lstm(rng: Generator, size: Size) -> Case:
    def run(weights: Pair, xs: Array) -> Array:
        def cell(state: Pair, x: Array) -> tuple[Pair, Array]:
            h, c = state
            i, f, g, o = jnp.split(jnp.concatenate([x, h]) @ weights[0] + weights[1], 4)
            c = jax.nn.sigmoid(f) * c + jax.nn.sigmoid(i) * jnp.tanh(g)
            h = jax.nn.sigmoid(o) * jnp.tanh(c)
            return (h, c), h

        return lax.scan(cell, (jnp.zeros(32), jnp.zeros(32)), xs)[1]

    return run, (dense(rng, 48, 128), normal(rng, size(1000, 12), 16))


@workload("loop")
def langevin(rng: Generator, size: Size) -> Case:
    def sample(key: Array, x: Array, y: Array) -> Array:
        def energy(w: Array) -> Array:
            return jax.nn.softplus(-y * (x @ w)).sum() + 0.5 * w @ w

        def step(w: Array, key: Array) -> Pair:
            w = w - 1e-3 * jax.grad(energy)(w) + 0.045 * jax.random.normal(key, w.shape)
            return w, w

        return lax.scan(step, jnp.zeros(8), jax.random.split(key, size(1000, 12)))[1]

    return sample, (np.array([0, 7], np.uint32), normal(rng, 100, 8), np.sign(normal(rng, 100)))


@workload("dense")
def matmul(rng: Generator, size: Size) -> Case:
    n = size(1024, 136)
    return jnp.matmul, (normal(rng, n, n), normal(rng, n, n))


@workload("dense")
def mlp_train(rng: Generator, size: Size) -> Case:
    def loss(layers: list[Pair], x: Array, labels: Array) -> Array:
        for w, b in layers[:-1]:
            x = jnp.tanh(x @ w + b)
        logits = jax.nn.log_softmax(x @ layers[-1][0] + layers[-1][1])
        return -jnp.take_along_axis(logits, labels[:, None], 1).mean()

    def step(layers: list[Pair], x: Array, labels: Array) -> tuple[Array, list[Pair]]:
        value, gradient = jax.value_and_grad(loss)(layers, x, labels)
        return value, jax.tree.map(lambda p, g: p - 0.1 * g, layers, gradient)

    batch, inputs, width = size(128, 48), size(784, 100), size(256, 64)
    layers = [dense(rng, inputs, width), dense(rng, width, width), dense(rng, width, 10)]
    return step, (layers, normal(rng, batch, inputs), rng.integers(0, 10, batch, np.int32))


@workload("dense")
def transformer(rng: Generator, size: Size) -> Case:
    n, head = size(128, 32), size(64, 8)

    def run(blocks: list[list[Pair]], x: Array) -> Array:
        for qkv, out, up, down in blocks:
            q, k, v = (normalize(x) @ qkv[0] + qkv[1]).reshape(n, 3, 6, head).transpose(1, 2, 0, 3)
            scores = jnp.where(jnp.tri(n, dtype=bool), q @ k.mT / 8, -1e9)
            mixed = (jax.nn.softmax(scores) @ v).transpose(1, 0, 2).reshape(n, 6 * head)
            x = feed_forward(x + mixed @ out[0] + out[1], up, down)
        return x

    return run, (
        [block_weights(rng, 6 * head) for _ in range(size(6, 2))],
        normal(rng, n, 6 * head),
    )


@workload("dense")
def decode_step(rng: Generator, size: Size) -> Case:
    depth, head = size(4, 2), size(64, 16)

    def run(
        blocks: list[list[Pair]], caches: list[Pair], x: Array, at: Array
    ) -> tuple[Array, list[Pair]]:
        updated = []
        for (qkv, out, up, down), (keys, values) in zip(blocks, caches, strict=True):
            q, k, v = (normalize(x) @ qkv[0] + qkv[1]).reshape(3, 4, head)
            keys, values = keys.at[:, at].set(k), values.at[:, at].set(v)
            scores = jnp.where(jnp.arange(128) <= at, jnp.einsum("hd,htd->ht", q, keys) / 8, -1e9)
            mixed = jnp.einsum("ht,htd->hd", jax.nn.softmax(scores), values).reshape(4 * head)
            x = feed_forward(x + mixed @ out[0] + out[1], up, down)
            updated.append((keys, values))
        return x, updated

    caches = [(normal(rng, 4, 128, head), normal(rng, 4, 128, head)) for _ in range(depth)]
    return run, (
        [block_weights(rng, 4 * head) for _ in range(depth)],
        caches,
        normal(rng, 4 * head),
        np.int32(77),
    )


@workload("dense")
def convnet(rng: Generator, size: Size) -> Case:
    def run(filters: list[Array], x: Array) -> Array:
        for f in filters:
            x = lax.conv_general_dilated(
                x, f, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")
            )
            x = lax.reduce_window(
                jax.nn.relu(x), -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID"
            )
        return x.mean((1, 2))

    filters = [
        normal(rng, 3, 3, i, o, scale=(9 * i) ** -0.5) for i, o in [(3, 32), (32, 64), (64, 128)]
    ]
    return run, (filters, normal(rng, size(16, 2), size(32, 8), size(32, 12), 3))


@workload("indexed")
def message_passing(rng: Generator, size: Size) -> Case:
    count, edges = size(4096, 100), size(32768, 600)

    def run(nodes: Array, senders: Array, receivers: Array) -> Array:
        return jax.ops.segment_sum(jnp.tanh(nodes[senders] - nodes[receivers]), receivers, count)

    return run, (normal(rng, count, 64), *rng.integers(0, count, (2, edges), np.int32))


@workload("indexed")
def nucleus(rng: Generator, size: Size) -> Case:
    def run(logits: Array) -> Pair:
        ordered = jnp.sort(logits, descending=True)
        return ordered, jnp.cumsum(jax.nn.softmax(ordered), -1)

    return run, (normal(rng, size(8, 2), size(32000, 5000)),)


@workload("large")
def unrolled(rng: Generator, size: Size) -> Case:
    def run(layers: list[Pair], x: Array) -> Array:
        for i, (w, b) in enumerate(layers * size(25, 2)):
            x = x + jnp.tanh(normalize(x) @ w + b) / (2 + i)
        return x

    return run, ([dense(rng, 32, 32) for _ in range(4)], normal(rng, 8, 32))
