"""Programs in bf16 and f16 agree with XLA, and keep the fast forms of those in f32."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

both_types = pytest.mark.parametrize("dtype", [jnp.bfloat16, jnp.float16])


def in_type(dtype, function):
    def converted(*arguments):
        results = function(*(x.astype(dtype) for x in arguments))
        return jax.tree.map(lambda x: x.astype(np.float32) if x.dtype == dtype else x, results)

    return converted


@both_types
def test_a_network_and_its_gradient(agrees, noise, dtype):
    def loss(weights, images, kernel):
        features = lax.conv(images, kernel, (1, 1), "SAME")
        pooled = lax.reduce_window(features, -np.inf, lax.max, (1, 1, 2, 2), (1, 1, 2, 2), "VALID")
        logits = jax.nn.gelu(pooled.reshape(len(images), -1) / 8) @ weights / 16
        return -jax.nn.log_softmax(logits)[:, 0].mean()

    arguments = [noise(np.float32, *s) for s in ((512, 40), (24, 3, 16, 16), (8, 3, 3, 3))]
    tolerance = 4 * float(jnp.finfo(dtype).eps)
    agrees(in_type(dtype, jax.value_and_grad(loss)), *arguments, tolerance=tolerance)


@both_types
def test_ordering_is_exact(agrees, noise, dtype):
    def orderings(x):
        return x.argmax(1), x.max(0), jnp.argsort(x), lax.top_k(x, 5)[0], lax.cummin(x, 1, True)

    agrees(in_type(dtype, orderings), noise(np.float32, 7, 3001))


@both_types
def test_long_sums_keep_growing(run, dtype):
    def sums(x):
        return lax.reduce(x, dtype(0), lax.add, (0,)), lax.cumsum(x)[-1], x @ x

    assert run(in_type(dtype, sums), np.ones(8192, np.float32)) == [8192] * 3


@both_types
def test_products_use_the_matmul_kernel(kiln, lowered, dtype):
    x = jnp.zeros((256, 256), dtype)
    plan = kiln("compile", "-", "--emit", "plan", input=lowered(jnp.matmul, x, x)).stdout
    assert ": matmul" in plan
