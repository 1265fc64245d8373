"""More workloads, from fields and of shapes that the main ones leave out."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.random import Generator

from workloads import (
    Case,
    Pair,
    Size,
    Workload,
    block_weights,
    dense,
    feed_forward,
    normal,
    normalize,
)
from workloads import workload as register

FIELDS: dict[str, Workload] = {}
workload = partial(register, table=FIELDS)


def attend(q: Array, k: Array, v: Array) -> Array:
    """Causal, over (position, head, feature)."""
    scores = jnp.einsum("qhd,khd->hqk", q, k) * q.shape[-1] ** -0.5
    weights = jax.nn.softmax(jnp.where(jnp.tri(len(q), dtype=bool), scores, -1e9))
    return jnp.einsum("hqk,khd->qhd", weights, v)


@workload("loop")
def gru_gradient(rng: Generator, size: Size) -> Case:
    """Backpropagation through time."""
    width, batch = size(96, 12), size(16, 3)

    def loss(weights: list[Pair], xs: Array) -> Array:
        (gates, gates_bias), (fresh, fresh_bias) = weights

        def step(h: Array, x: Array) -> Pair:
            keep, reset = jnp.split(jax.nn.sigmoid(jnp.hstack([x, h]) @ gates + gates_bias), 2, 1)
            h = keep * h + (1 - keep) * jnp.tanh(jnp.hstack([x, reset * h]) @ fresh + fresh_bias)
            return h, h

        return (lax.scan(step, jnp.zeros_like(xs[0]), xs)[1] ** 2).mean()

    weights = [dense(rng, 2 * width, 2 * width), dense(rng, 2 * width, width)]
    return jax.grad(loss), (weights, normal(rng, size(100, 9), batch, width))


@workload("dense")
def conv_gradient(rng: Generator, size: Size) -> Case:
    """A residual block with batch statistics, a depthwise convolution and pooling."""
    channels, side = size(32, 4), size(28, 6)

    def convolve(x: Array, kernel: Array) -> Array:
        layout, groups = ("NHWC", "HWIO", "NHWC"), x.shape[-1] // kernel.shape[2]
        return lax.conv_general_dilated(x, kernel, (1, 1), "SAME", None, None, layout, groups)

    def loss(kernels: list[Array], x: Array) -> Array:
        y = jnp.tanh(jax.nn.standardize(convolve(x, kernels[0]), (0, 1, 2)))
        y = x + convolve(convolve(y, kernels[1]), kernels[2])
        pooled = lax.reduce_window(y, -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
        return jnp.mean(pooled**2)

    kernels = [
        normal(rng, 3, 3, n, channels, scale=(9 * n) ** -0.5) for n in (channels, 1, channels)
    ]
    return jax.grad(loss), (kernels, normal(rng, size(8, 2), side, side, channels))


@workload("dense")
def attention_gradient(rng: Generator, size: Size) -> Case:
    shape = size(384, 11), size(6, 2), size(64, 8)
    gradient = jax.grad(lambda *qkv: (attend(*qkv) ** 2).sum(), (0, 1, 2))
    return gradient, tuple(normal(rng, *shape) for _ in range(3))


@workload("dense")
def odd_mlp(rng: Generator, size: Size) -> Case:
    """No size is a multiple of any vector."""
    widths = [size(389, 13), size(211, 19), size(97, 7), 3]

    def predict(layers: list[Pair], x: Array) -> Array:
        for weights, bias in layers:
            x = jax.nn.silu(normalize(x) @ weights + bias)
        return jax.nn.log_softmax(x)

    layers = [dense(rng, *widths[i : i + 2]) for i in range(3)]
    return predict, (layers, normal(rng, size(333, 5), widths[0]))


@workload("dense")
def bf16_mlp(rng: Generator, size: Size) -> Case:
    """Products of bf16, summed in f32."""
    width = size(384, 16)

    def layer(x: Array, weights: Array) -> Array:
        narrow = (operand.astype(jnp.bfloat16) for operand in (x, weights))
        return jnp.matmul(*narrow, preferred_element_type=jnp.float32)

    def gated(x: Array, gate: Array, up: Array, down: Array) -> Array:
        return x + layer(jax.nn.silu(layer(x, gate)) * layer(x, up), down)

    shapes = [(width, 3 * width), (width, 3 * width), (3 * width, width)]
    return gated, (normal(rng, size(128, 5), width), *(dense(rng, *shape)[0] for shape in shapes))


@workload("loop")
def conjugate_gradient(rng: Generator, size: Size) -> Case:
    """Poisson's equation on a grid, in f64."""

    def laplacian(u: Array) -> Array:
        p = jnp.pad(u, 1)
        return 4 * u - p[2:, 1:-1] - p[:-2, 1:-1] - p[1:-1, 2:] - p[1:-1, :-2]

    def solve(source: Array) -> Array:
        solution: Array = jax.scipy.sparse.linalg.cg(laplacian, source, tol=0, maxiter=size(60, 9))[
            0
        ]
        return solution

    return solve, (rng.standard_normal((size(200, 9),) * 2),)


@workload("loop")
def spectral_wave(rng: Generator, size: Size) -> Case:
    """Split steps of a nonlinear Schroedinger equation in two dimensions."""
    side = size(128, 8)

    def evolve(real: Array, imaginary: Array) -> Array:
        k = jnp.fft.fftfreq(side, dtype=jnp.float32)
        drift = jnp.exp(-1j * (k[:, None] ** 2 + k**2))

        def step(_: int, psi: Array) -> Array:
            psi *= jnp.exp(0.01j * (psi.real**2 + psi.imag**2))
            return jnp.fft.ifft2(drift * jnp.fft.fft2(psi))

        return jnp.abs(lax.fori_loop(0, size(20, 2), step, lax.complex(real, imaginary)))

    return evolve, (normal(rng, side, side), normal(rng, side, side))


@workload("fused")
def spectrogram(rng: Generator, size: Size) -> Case:
    """Log-mel features of speech."""
    window, hop, frames = size(400, 20), size(160, 8), size(1000, 7)

    def features(sound: Array, filters: Array) -> Array:
        framed = sound[hop * jnp.arange(frames)[:, None] + jnp.arange(window)]
        spectrum = jnp.fft.rfft(framed * jnp.hanning(window).astype(jnp.float32))
        return jnp.log(jnp.abs(spectrum) ** 2 @ filters + 1e-6)

    filters = np.abs(normal(rng, window // 2 + 1, size(80, 5)))
    return features, (normal(rng, hop * frames + window), filters)


@workload("loop")
def riccati(rng: Generator, size: Size) -> Case:
    """The gains of a linear-quadratic regulator with one input, and its trajectory."""

    def control(a: Array, b: Array, start: Array) -> Array:
        def backward(cost: Array, _: None) -> Pair:
            gain = b @ cost @ a / (1 + b @ cost @ b)
            return jnp.eye(len(a), dtype=a.dtype) + a.T @ cost @ (a - jnp.outer(b, gain)), gain

        gains = lax.scan(backward, jnp.zeros_like(a), length=size(500, 9), reverse=True)[1]
        states: Array = lax.scan(lambda x, gain: (a @ x - b * (gain @ x), x), start, gains)[1]
        return states

    return control, (normal(rng, 12, 12, scale=0.25), normal(rng, 12), normal(rng, 12))


@workload("loop")
def option_greeks(rng: Generator, size: Size) -> Case:
    """An Asian option by Monte Carlo, and its sensitivities."""

    def price(market: Array, key: Array) -> Array:
        spot, rate, volatility = market
        steps = size(64, 5)
        shocks = jax.random.normal(key, (size(8192, 40), steps), jnp.float32)
        returns = (rate - volatility**2 / 2) / steps + volatility * steps**-0.5 * shocks
        average = (spot * jnp.exp(returns.cumsum(1))).mean(1)
        return jnp.exp(-rate) * jax.nn.softplus(average - 100).mean()

    market = np.array([100, 0.03, 0.2], np.float32)
    return jax.value_and_grad(price), (market, rng.integers(2**32, size=2, dtype=np.uint32))


@workload("loop")
def page_rank(rng: Generator, size: Size) -> Case:
    nodes = size(20_000, 30)

    def rank(sources: Array, targets: Array) -> Array:
        shares = 1 / jnp.maximum(jnp.zeros(nodes, jnp.float32).at[sources].add(1), 1)

        def step(_: int, ranks: Array) -> Array:
            return 0.15 + 0.85 * jax.ops.segment_sum((ranks * shares)[sources], targets, nodes)

        ranks: Array = lax.fori_loop(0, size(20, 3), step, jnp.ones_like(shares))
        return ranks

    return rank, tuple(rng.integers(nodes, size=(2, 10 * nodes), dtype=np.int32))


@workload("loop")
def viterbi(rng: Generator, size: Size) -> Case:
    """The likeliest path of a hidden Markov model."""
    states = size(48, 5)

    def decode(transitions: Array, emissions: Array) -> Array:
        def advance(best: Array, emission: Array) -> Pair:
            scores = best[:, None] + transitions
            return scores.max(0) + emission, lax.argmax(scores, 0, np.int32)

        best, origins = lax.scan(advance, emissions[0], emissions[1:])
        last = lax.argmax(best, 0, np.int32)
        path: Array = lax.scan(lambda s, origin: (origin[s], s), last, origins, reverse=True)[1]
        return path

    return decode, (normal(rng, states, states), normal(rng, size(1000, 9), states))


@workload("fused")
def k_means(rng: Generator, size: Size) -> Case:
    """One step of Lloyd's algorithm."""

    def step(points: Array, centres: Array) -> Array:
        nearest = lax.argmin(((points[:, None] - centres) ** 2).sum(-1), 1, np.int32)
        counts = jnp.zeros(len(centres), jnp.float32).at[nearest].add(1)
        return jax.ops.segment_sum(points, nearest, len(centres)) / jnp.maximum(counts, 1)[:, None]

    return step, (normal(rng, size(20_000, 50), 10), normal(rng, size(50, 3), 10))


@workload("dense")
def gpt2_small(rng: Generator, size: Size) -> Case:
    """The logits of the next token, from 124 million weights."""
    width, length = size(768, 16), size(128, 5)

    def logits(embedding: Array, places: Array, blocks: list[list[Pair]], tokens: Array) -> Array:
        x = embedding[tokens] + places
        for qkv, out, up, down in blocks:
            heads = (normalize(x) @ qkv[0] + qkv[1]).reshape(length, 3, size(12, 2), -1)
            x += attend(*jnp.unstack(heads, axis=1)).reshape(length, width) @ out[0] + out[1]
            x = feed_forward(x, up, down)
        return embedding @ normalize(x[-1])

    embedding = normal(rng, size(50_257, 37), width, scale=0.02)
    blocks = [block_weights(rng, width) for _ in range(size(12, 2))]
    tokens = rng.integers(len(embedding), size=length, dtype=np.int32)
    return logits, (embedding, normal(rng, length, width, scale=0.02), blocks, tokens)
