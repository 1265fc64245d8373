"""Fourier transforms agree with XLA's."""

import os
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

SAMPLE = [1, 17, 1024, 1009, 2 * 3 * 5 * 7 * 11 * 13]
MORE = [
    *range(2, 17),
    *range(60, 100),
    251,
    257,
    37 * 41,
    251 * 4,
    4096,
    3**9,
    65537,
    1 << 20,
    1_000_003,
    10**6,
]


def tolerance(dtype):
    return 10 * np.finfo(dtype).eps


@pytest.mark.parametrize("n", SAMPLE + MORE if os.getenv("KILN_TEST_FULL") == "1" else SAMPLE)
def test_every_kind_at_any_length(agrees, noise, n):
    dtype = np.complex128 if n % 3 == 2 else np.complex64

    def transforms(z):
        half = z[:, : n // 2 + 1]
        return jnp.fft.fft(z), jnp.fft.ifft(z), jnp.fft.rfft(z.real), jnp.fft.irfft(half, n)

    agrees(transforms, noise(dtype, 3, n), tolerance=tolerance(dtype))


@pytest.mark.parametrize("n", [100_003, 3 << 16])
def test_long_signals(agrees, noise, n):
    agrees(jnp.fft.fft, noise(np.complex128, n), tolerance=tolerance(np.complex128))


@pytest.mark.parametrize("shape", [(2, 6, 35, 9), (263, 2, 40)])
def test_several_dimensions(agrees, noise, shape):
    axes = (-3, -2, -1)

    def transforms(z):
        return jnp.fft.ifft2(z), jnp.fft.rfftn(z.imag, axes=axes), jnp.fft.irfftn(z, axes=axes)

    agrees(transforms, noise(np.complex64, *shape), tolerance=tolerance(np.complex64))


def test_kernels_grow_with_the_logarithm_of_the_length(report, lowered):
    program = lowered(jnp.fft.fft, np.zeros(1 << 20, np.complex64))
    assert report("run", "-", "--random", input=program)["kernels"] <= 12


@pytest.mark.parametrize("n", [1 << 32, 10**10 + 19])
def test_a_huge_transform_compiles_without_huge_tables(kiln, lowered, n):
    program = lowered(jnp.fft.rfft, jax.ShapeDtypeStruct((n,), np.float32))
    plan = kiln("compile", "-", "--emit", "plan", input=program).stdout
    assert int(re.search(r"(\d+) bytes of constants", plan)[1]) < 100_000_000
