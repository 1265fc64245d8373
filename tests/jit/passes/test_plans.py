"""What the compiler makes of common patterns, read from `kiln compile --emit`.

The random programs check that results are right. These check that the work is arranged well.
"""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax


def floats(*shape):
    return jax.ShapeDtypeStruct(shape, np.float32)


def layer_norm(x):
    centred = x - x.mean(-1, keepdims=True)
    return centred * lax.rsqrt((centred**2).mean(-1, keepdims=True) + 1e-5)


def several_outputs(x):
    y = jnp.tanh(x)
    return y + 1, y * x, jnp.exp(y)


@pytest.mark.parametrize(
    "function",
    [
        jax.nn.softmax,
        layer_norm,
        several_outputs,
        lambda x: jnp.exp(x).T[::-1, 3:].reshape(-1),
        lambda x: jnp.pad(jnp.sin(x), 2) * 3,
        lambda x: jnp.concatenate([x[:, 1:], x[:, :1]], 1) + x,
        lambda x: jnp.log(x).sum(0),
    ],
)
def test_fuses_into_one_threaded_kernel_with_no_temporaries(plan, function):
    made = plan(function, floats(300, 500))
    assert (made.steps, made.temporaries) == (["kernel"], 0)
    assert made.workers > 1


def test_random_bits_are_one_pass(plan):
    made = plan(lambda key: jax.random.bits(key, (100_000,)), np.zeros(2, np.uint32))
    assert "loop" not in made.steps
    assert made.temporaries < 1024


def test_costly_work_is_not_repeated_under_a_broadcast(plan):
    made = plan(lambda x, y: x * jnp.tanh(y), floats(300, 500), floats(500))
    assert re.search(r"for i0 < 500\n.* = tanh", made.text)


def test_a_chain_of_stencils_does_not_grow_exponentially(plan):
    def smooth(x):
        for _ in range(40):
            x = x[1:] + x[:-1]
        return x

    assert len(plan(smooth, floats(100_000)).text.splitlines()) < 1000


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (lambda x, w: jax.nn.gelu(x @ w + 1), [(200, 300), (300, 100)]),
        (lambda x, w: jnp.tanh(x.T @ w.T), [(300, 200), (100, 300)]),
        (lambda x, w: (x[:, :, None] * w).sum(1), [(200, 300), (300, 100)]),
        (lambda x, w: jnp.abs(lax.conv(x, w, (1, 1), "VALID")), [(2, 8, 20, 20), (32, 8, 3, 3)]),
    ],
)
def test_products_are_tiled_with_their_epilogue(plan, function, shapes):
    made = plan(function, *(floats(*shape) for shape in shapes))
    assert (made.kinds, made.temporaries) == (["matmul"], 0)


def test_a_small_loop_is_one_kernel(plan):
    made = plan(
        lambda w, xs: lax.scan(lambda h, x: (jnp.tanh(h @ w + x),) * 2, xs[0], xs)[1],
        floats(16, 16),
        floats(100, 16),
    )
    assert (made.steps, made.kinds) == (["kernel"], ["serial"])


def test_a_small_carry_lives_in_registers(emit):
    def iterate(y):
        return lax.fori_loop(0, 1000, lambda _, y: jnp.stack([y[1], y[0] * y[1] + 2]), y)

    assert "alloca" not in emit("llvm", iterate, floats(2))


def test_large_loop_state_is_updated_in_place(plan):
    def step(i, x):
        return jnp.sin(x.at[i].set(x[i + 1]))

    made = plan(lambda x: lax.fori_loop(0, 100, step, x), floats(1000, 1000))
    assert "loop" in made.steps
    assert made.temporaries < 8192


def test_invariants_leave_a_loop(plan):
    def run(x, y):
        return lax.fori_loop(0, 100, lambda _, x: x * jnp.exp(y), x)

    text = plan(run, floats(8), floats(8)).text
    assert text.index("exponential") < text.index("while")


def test_layers_share_their_kernels(plan):
    def run(depth):
        def layers(x, w):
            for i in range(depth):
                x = x + jnp.tanh(layer_norm(x) @ w) / (3 + 2 * i)
            return x

        return plan(layers, floats(8, 32), floats(32, 32))

    assert len(run(60).kinds) == len(run(10).kinds) < 6


def test_slices_of_stacked_weights_share_a_kernel(plan):
    def run(x, weights):
        for w in weights:
            x = jnp.tanh(x @ w)
        return x

    assert plan(run, floats(128, 128), floats(12, 128, 128)).kinds == ["matmul"]


def test_a_wide_concatenation_is_written_in_place(plan):
    assert plan(lambda *rows: jnp.stack(rows), *[floats(50_000)] * 40).temporaries == 0


def test_temporaries_are_reused(plan):
    def run(x, w):
        for _ in range(10):
            x = x @ w
        return x

    assert plan(run, floats(256, 256), floats(256, 256)).temporaries == 2 * 256 * 256 * 4


@pytest.mark.parametrize("function", [jnp.sort, jnp.argsort, lambda x: jnp.lexsort((x, x * x))])
def test_comparators_with_keys_use_the_radix_sort(plan, function):
    steps = plan(function, floats(5000)).steps
    assert "routine" in steps
    assert "loop" not in steps


@pytest.mark.parametrize("cumulate", [lax.cumsum, lax.cumlogsumexp])
def test_a_cumulative_reduction_is_a_scan(plan, cumulate):
    assert " = scan " in plan(lambda x: cumulate(x, reverse=True), floats(50_000)).text


def test_a_sum_to_one_value_is_shared_among_threads(plan):
    assert plan(jnp.sum, floats(1024, 1024)).workers > 1


def test_long_rows_of_short_groups_are_shared_among_threads(plan):
    def group_norm(x):
        centred = x - x.mean((1, 3), keepdims=True)
        return centred * lax.rsqrt((centred**2).mean((1, 3), keepdims=True))

    made = plan(group_norm, floats(8, 1024, 32, 4))
    assert made.items == [8]


def test_lanes_avoid_a_last_axis_of_three(emit):
    def distances(points):
        return jnp.sqrt(((points[:, None] - points) ** 2).sum(-1)).sum(1)

    assert re.search(r"llvm\.sqrt\.v(8|16|32)f32", emit("llvm", distances, floats(512, 3)))


@pytest.mark.parametrize(
    ("target", "instruction"),
    [
        ("x86-64", r"\bmulps\s.*xmm"),
        ("x86-64-v3", r"vfmadd\d+ps\s.*ymm"),
        ("x86-64-v4", r"vfmadd\d+ps\s.*zmm"),
        ("aarch64", r"fmla\s.*\.4s"),
    ],
)
@pytest.mark.parametrize("function", [jnp.matmul, lambda x, y: jax.nn.softmax(x * y + 3)])
def test_one_emitter_fills_the_registers_of_every_target(emit, function, target, instruction):
    code = emit("asm", function, floats(101, 101), floats(101, 101), target=target)
    assert re.search(instruction, code)


def test_only_kernels_that_hardly_matter_are_hasty(kiln):
    def both(x, w, few):
        return x @ w, jnp.tanh(few)

    program = jax.jit(both).lower(floats(512, 512), floats(512, 512), floats(100)).as_text()

    def hasty_kinds(*flags):
        text = kiln("compile", "-", "--emit", "plan", *flags, input=program).stdout
        return sorted(re.findall(r"^kernel \d+: (\w+).*hasty$", text, re.MULTILINE))

    assert hasty_kinds() == ["serial"]
    assert hasty_kinds("--haste=none") == []
    assert hasty_kinds("--haste=all") == ["matmul", "serial"]


def test_a_scatter_of_many_updates_is_shared_among_threads(plan):
    made = plan(lambda at: jnp.zeros(100).at[at].add(1), np.zeros(1 << 20, np.int32))
    assert made.workers > 1


def test_a_transposed_convolution_multiplies_no_zeros(report):
    def upsample(x, kernel):
        return lax.conv_transpose(x, kernel, (2, 2), "SAME")

    program = jax.jit(upsample).lower(floats(4, 16, 16, 32), floats(4, 4, 32, 32)).as_text()
    profile = report("bench", "-", "--seconds", "0", "--profile", input=program)["profile"]
    useful = 2 * (4 * 16 * 16) * (4 * 4 * 32 * 32)
    assert sum(row["operations"] for row in profile) == pytest.approx(useful, rel=0.01)


def test_a_product_is_computed_in_the_order_that_is_wanted(plan):
    made = plan(lambda a, b: jnp.einsum("hqk,khd->qhd", a, b), floats(4, 90, 90), floats(90, 4, 64))
    assert (made.kinds, made.temporaries) == (["matmul"], 0)


def test_the_middle_of_a_padded_row_is_read_without_masks(emit):
    def difference(x):
        p = jnp.pad(x, ((0, 0), (1, 1)))
        return p[:, 2:] - p[:, :-2]

    assert "llvm.masked" not in emit("llvm", difference, floats(300, 500))


def attention(q, k, v):
    return jax.nn.softmax(q @ k.mT) @ v


@pytest.mark.parametrize("shape", [(16, 512, 64), (2, 4, 1024, 64), (8192, 64)])
def test_attention_never_holds_all_its_scores(plan, shape):
    made = plan(attention, *[floats(*shape)] * 3)
    assert (made.steps, made.temporaries) == (["slices", "kernel", "kernel", "kernel"], 0)
    assert made.scratch < 4_000_000


def test_slices_give_the_same_bits_on_any_number_of_threads(run_jax):
    for heads in (3, 8):  # three take turns on two threads
        qkv = np.random.default_rng(0).standard_normal((3, heads, 380, 16), np.float32)
        one, *others = (run_jax(attention, *qkv, flags=[f"--threads={n}"])[0] for n in (1, 2, 3, 7))
        for other in others:
            np.testing.assert_array_equal(one, other)


def test_routines_take_part_in_slices(plan):
    made = plan(lambda x: jnp.abs(jnp.fft.rfft(jnp.tanh(x))), floats(1024, 512))
    assert (made.steps[0], made.temporaries) == ("slices", 0)
    assert "routine" in made.steps


def test_a_product_of_few_rows_is_not_sliced(plan):
    made = plan(lambda x, w: jnp.tanh(x @ w) @ w.T, floats(128, 512), floats(512, 8192))
    assert "slices" not in made.steps


def test_a_scatter_with_constant_coordinates_has_no_guard(plan):
    def clipped_update(x, update, row):
        at = jnp.clip(jnp.stack([row, 2]), 0, np.array([100, 20], np.int32))
        dims = lax.ScatterDimensionNumbers((0, 1), (), (0, 1))
        return lax.scatter(x, at, update, dims, mode="promise_in_bounds")

    text = plan(clipped_update, floats(300, 320), floats(200, 300), np.int32(0)).text
    assert " if %" not in text


def test_very_long_attention_is_sliced_though_no_slice_fits_a_cache(plan):
    made = plan(attention, *[floats(65536, 64)] * 3)
    assert made.temporaries + made.scratch < 65536**2 * 4 / 100
