"""How work is arranged for a GPU, read from plans and PTX. tests/gpu checks the results."""

import functools
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

FULL_CHIP = 128


def floats(*shape, dtype=np.float32):
    return jax.ShapeDtypeStruct(shape, dtype)


def integers(*shape):
    return floats(*shape, dtype=np.int32)


@pytest.fixture
def gpu_plan(plan):
    return functools.partial(plan, target="sm_90")


@pytest.fixture
def ptx(emit):
    return functools.partial(emit, "ptx", target="sm_90")


def accesses(text):
    """The bytes of each kind of global load and store."""
    found = re.findall(r"\b(?:ld|st)\.global(?:\.nc)?(?:\.v(\d))?\.[a-z](\d+)", text)
    return {int(lanes or 1) * int(bits) // 8 for lanes, bits in found}


@pytest.mark.parametrize("dtype", [np.float32, np.float16, jnp.bfloat16])
def test_maps_move_128_bits_and_index_in_32(ptx, dtype):
    text = ptx(lambda x, y: x * y, floats(1024, 1024, dtype=dtype), floats(1024, dtype=dtype))
    assert accesses(text) == {16}
    assert "ld.global.nc" in text
    assert not re.search(r"(mul\.lo|mad\.lo|div|rem)\.[su]64", text)


def test_indices_widen_where_they_must(ptx):
    assert re.search(r"setp\.\w+\.[su]64", ptx(jnp.sum, floats(2**32 + 1)))


def test_a_misaligned_slice_is_loaded_in_smaller_parts(ptx):
    text = ptx(lambda x: -x[1:], floats(65537))
    assert "ld.global.nc.v4" not in text
    assert "st.global.v4" in text


def test_a_transpose_goes_through_shared_memory(ptx):
    text = ptx(jnp.transpose, floats(1024, 2048))
    assert accesses(text) == {16}
    assert text.count("bar.sync") == 1


@pytest.mark.parametrize("function", [jax.nn.softmax, jax.nn.standardize])
def test_rows_stay_on_the_chip(gpu_plan, ptx, function):
    made = gpu_plan(function, floats(4096, 1024))
    assert (made.kinds, made.temporaries) == (["rows"], 0)
    assert "shfl.sync" in ptx(function, floats(4096, 1024))


@pytest.mark.parametrize(
    "function",
    [
        jnp.sum,
        jnp.argmax,
        jnp.cumsum,
        lambda x: x.max(0),
        lambda x: x.sum(1),
        lambda x: jnp.cumsum(x, 0),
        lambda x: jnp.sort(x.ravel()),
        lambda x: x.T @ x,
    ],
)
@pytest.mark.parametrize("shape", [(1 << 18, 16), (16, 1 << 18)], ids=str)
def test_large_work_fills_the_chip_without_atomics(gpu_plan, function, shape):
    made = gpu_plan(function, floats(*shape))
    assert made.items[0] >= FULL_CHIP
    assert "atomic" not in made.kinds


def test_only_integers_scatter_with_atomics(gpu_plan):
    def add(x, at, new):
        return x.at[at].add(new)

    at = integers(1 << 20)
    assert "atomic" in gpu_plan(add, integers(10), at, at).kinds
    made = gpu_plan(add, floats(10), at, floats(1 << 20))
    assert "sort" in made.kinds
    assert not {"atomic", "walk"} & set(made.kinds)


def test_top_k_merges_only_what_it_keeps(gpu_plan):
    made = gpu_plan(lambda x: lax.top_k(x, 8)[1], floats(1 << 20))
    assert made.items[-1] == 1


def test_a_dot_carries_its_own_kernel(gpu_plan):
    made = gpu_plan(lambda a, b: jnp.tanh(a @ b.T), floats(512, 256), floats(384, 256))
    assert made.steps == ["dot", "kernel", "kernel"]
    assert made.kinds == ["matmul", "rows"]


def test_a_convolution_takes_its_epilogue(gpu_plan):
    def layer(x, filters):
        return jax.nn.relu(lax.conv(x, filters, (1, 1), "VALID"))

    made = gpu_plan(layer, floats(8, 16, 34, 34), floats(32, 16, 3, 3))
    assert (made.kinds, made.temporaries) == (["matmul"], 0)


def test_a_tiny_loop_keeps_its_state_in_registers(gpu_plan, ptx):
    def swing(y):
        return lax.scan(lambda y, _: (jnp.stack([y[1], y[0] * y[1]]), y), y, length=1000)

    made = gpu_plan(swing, floats(2))
    assert made.steps == ["kernel"]
    assert "cancel" in made.text
    assert not re.search(r"\] (scratch|staged)", made.text)
    assert made.workers == 32
    assert ".local" not in ptx(swing, floats(2))


def test_a_large_loop_says_its_trips_if_they_are_known(gpu_plan):
    def step(_, x):
        return jnp.roll(x, 1) * x

    large = floats(1 << 20)
    assert "(47 trips)" in gpu_plan(lambda x: lax.fori_loop(3, 50, step, x), large).text
    unknown = gpu_plan(lambda n, x: lax.fori_loop(3, n, step, x), integers(), large)
    assert "loop" in unknown.steps
    assert "trips" not in unknown.text


@pytest.mark.parametrize(
    ("target", "architecture", "version"),
    [
        ("sm_70", "sm_70", "6.3"),
        ("sm_80", "sm_80", "7.0"),
        ("sm_87", "sm_86", "7.1"),
        ("sm_90", "sm_90", "7.8"),
        ("sm_120", "sm_90", "7.8"),
    ],
)
def test_ptx_is_as_old_as_it_can_be(ptx, target, architecture, version):
    text = ptx(jnp.negative, floats(4), target=target)
    assert f".version {version}\n.target {architecture}\n" in text


def test_subnormals_are_flushed_on_request(kiln):
    program = jax.jit(jnp.multiply).lower(floats(4), floats(4)).as_text()
    command = ["compile", "-", "--emit=ptx", "--target=sm_90"]
    assert ".ftz" not in kiln(*command, input=program).stdout
    assert ".ftz" in kiln(*command, "--flush-subnormals", input=program).stdout


def test_an_op_with_too_many_tensors_is_refused(gpu_plan, kiln):
    def sums(*arrays):
        zeros = [np.float32(0)] * len(arrays)
        return lax.reduce(list(arrays), zeros, lambda a, b: list(map(jnp.add, a, b)), [0])

    assert gpu_plan(lambda *a: jnp.concatenate(a), *[floats(2)] * 600).steps
    program = jax.jit(sums).lower(*[floats(8)] * 300).as_text()
    refused = kiln("compile", "-", "--emit=plan", "--target=sm_90", input=program, status=1)
    assert "more than the 512 tensors" in refused.stderr
