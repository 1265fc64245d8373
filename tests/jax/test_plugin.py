"""Arrays, transformations and executables on the platform "kiln"."""

import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import serialize_executable
from jax.experimental.layout import Format, Layout
from numpy.testing import assert_allclose, assert_array_equal

pytestmark = pytest.mark.usefixtures("on_kiln")

RAMP = np.arange(8, dtype=np.float32)
TYPES = """bool_ int2 uint2 int4 uint4 int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16
    bfloat16 float32 float64 complex64 complex128 float4_e2m1fn float8_e3m4 float8_e4m3
    float8_e4m3b11fnuz float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz float8_e8m0fnu"""


def on_xla(function, *arguments):
    with jax.default_device(jax.devices("cpu")[0]):
        return jax.device_get(function(*arguments))


def placed(values, offset):
    """A copy that begins this far past a multiple of 64 bytes."""
    room = np.empty(values.nbytes + 128, np.uint8)
    array = np.ndarray(values.shape, values.dtype, room, -room.ctypes.data % 64 + offset)
    array[...] = values
    return array


# Arrays


def test_eager_ops_run_on_the_default_device(on_kiln):
    x = jnp.arange(8.0) * 2 + 1
    assert x.devices() == {on_kiln}
    assert on_kiln.platform == "kiln"
    assert_array_equal(x, RAMP * 2 + 1)
    assert_array_equal(pickle.loads(pickle.dumps(x)), x)


@pytest.mark.parametrize("name", TYPES.split())
def test_every_type_goes_in_through_a_program_and_out(name):
    values = np.array([[1, 0, -1], [2, 1, -2]]).astype(getattr(jnp, name))
    with jax.enable_x64(True):
        turned, widened = jax.jit(lambda x: (x.T, x.astype(np.complex64)))(values)
    assert turned.dtype == values.dtype
    assert np.asarray(turned).tobytes() == values.T.tobytes()
    real = values if values.dtype.kind == "c" else values.astype(np.float32)
    assert_array_equal(widened, real)


def test_host_arrays_may_have_any_strides():
    grid = np.arange(24, dtype=np.int32).reshape(4, 6)
    for view in (grid.T, grid[::-1, ::2], np.broadcast_to(grid[0], (3, 6)), grid[:0], grid[1, 2]):
        assert_array_equal(jax.device_put(view), view, strict=True)


def test_an_aligned_array_is_borrowed_and_any_other_is_copied():
    aligned, unaligned = placed(RAMP, 0), placed(RAMP, 16)
    assert jax.device_put(aligned).unsafe_buffer_pointer() == aligned.ctypes.data
    copy = jax.device_put(unaligned)
    unaligned[:] = 0
    assert_array_equal(copy, RAMP)


def test_numpy_gets_a_view_that_outlives_the_array():
    x = jnp.arange(8.0)
    view = np.asarray(x)
    assert view.ctypes.data == x.unsafe_buffer_pointer()
    assert not view.flags.writeable
    x.delete()
    others = [jnp.zeros(8) for _ in range(8)]
    assert view.ctypes.data not in [other.unsafe_buffer_pointer() for other in others]
    assert_array_equal(view, RAMP)


def test_dlpack_exports_without_a_copy():
    x = jnp.arange(8.0)
    assert np.from_dlpack(x).ctypes.data == x.unsafe_buffer_pointer()
    assert np.from_dlpack(x, copy=True).ctypes.data != x.unsafe_buffer_pointer()
    narrow = x.astype(jnp.bfloat16)
    assert_array_equal(jnp.from_dlpack(narrow), narrow, strict=True)
    with pytest.raises(BufferError, match="only to the CPU"):
        x.__dlpack__(dl_device=(2, 0))


def test_arrays_move_between_devices_and_platforms(kiln_devices):
    x = jnp.arange(8.0)
    for device in (kiln_devices[3], jax.devices("cpu")[0], kiln_devices[1]):
        x = jax.device_put(x, device) + 1
        assert x.devices() == {device}
    assert_array_equal(x, RAMP + 3)


@pytest.mark.parametrize("kind", ["pinned_host", "unpinned_host"])
def test_arrays_and_results_may_be_in_the_hosts_memory(kind):
    x = jnp.arange(8.0)
    there = x.sharding.with_memory_kind(kind)
    results = jax.device_put(x, there), jax.jit(jnp.abs, out_shardings=there)(x)
    for result in results:
        assert result.sharding.memory_kind == kind
        assert_array_equal(jax.device_put(result, x.sharding), RAMP)


# Transformations


def test_grad_vmap_and_scan_agree_with_xla():
    def loss(weights, inputs):
        def step(state, x):
            return jnp.tanh(weights @ state + x), None

        return lax.scan(step, jnp.zeros(4), inputs)[0].sum()

    generator = np.random.default_rng(0)
    arguments = [generator.normal(size=s).astype(np.float32) / 2 for s in ((4, 4), (3, 5, 4))]
    gradients = jax.jit(jax.vmap(jax.grad(loss), (None, 0)))
    assert_allclose(gradients(*arguments), on_xla(gradients, *arguments), atol=1e-5)


@pytest.mark.parametrize("generator", ["threefry2x32", "rbg", "unsafe_rbg"])
def test_random_bits_are_those_of_xla(generator):
    @jax.jit
    def draw(seed):
        return jax.random.bits(jax.random.split(jax.random.key(seed, impl=generator))[1], (9,))

    assert_array_equal(draw(7), on_xla(draw, 7))


def test_subnormals_are_flushed_as_xla_does():
    assert jnp.float32(2e-38) * 0.25 == 0
    assert np.float32(2e-38) * np.float32(0.25) > 0


@pytest.mark.parametrize("index_type", [np.int8, np.uint32, np.int32, np.int64])
def test_a_scatter_drops_a_window_that_is_partly_outside(index_type):
    numbers = lax.ScatterDimensionNumbers((1,), (), (0,))
    with jax.enable_x64(True):
        indices = np.array([[7], [1], [-1], [6]]).astype(index_type)
        sums = lax.scatter_add(np.zeros(8), indices, np.ones((4, 2)), numbers, mode="drop")
    assert_array_equal(sums, [0, 1, 1, 0, 0, 0, 1, 1])


@pytest.mark.parametrize(
    "algorithm", [a for a in lax.DotAlgorithmPreset if a.accumulation_type], ids=str
)
def test_a_dot_may_name_any_algorithm(algorithm):
    """In a narrow type, a running sum would stop growing."""
    ones = np.ones(3000, jnp.float8_e4m3fn if "F8" in algorithm.name else np.float32)
    wanted = np.asarray(3000, algorithm.accumulation_type)
    with jax.enable_x64(True):
        product = lax.dot(ones, ones, precision=algorithm, preferred_element_type=np.float32)
    assert product == wanted


def test_a_composite_may_have_attributes_of_any_kind():
    attributes = {"k": 2, "name": 'a"b', "scale": 0.5, "flag": True, "table": RAMP, "none": None}
    attributes |= {"nested": {"list": [1, 2], "type": np.dtype("int8")}, "empty": RAMP[:0]}
    double = lax.composite(lambda x, **_: x * 2, "my.double")
    assert_array_equal(jax.jit(lambda x: double(x, **attributes))(RAMP), RAMP * 2)


def test_tokens_pass_in_and_out():
    token = jax.jit(lax.create_token)()
    result, token = jax.jit(lambda t, x: (x + 1, lax.after_all(t, t)))(token, RAMP)
    token.block_until_ready()
    assert_array_equal(result, RAMP + 1)


def test_a_program_may_have_no_results_or_thousands():
    assert jax.jit(lambda x: None, keep_unused=True)(RAMP) is None
    results = jax.jit(lambda *xs: xs[::-1])(*np.arange(2100, dtype=np.int32))
    assert_array_equal(jax.device_get(results), np.arange(2100)[::-1])


# Donation

double_in_place = jax.jit(lambda x: x * 2, donate_argnums=0)


def test_a_donated_array_is_updated_in_place():
    x = jnp.arange(8.0)
    address = x.unsafe_buffer_pointer()
    result = double_in_place(x)
    assert x.is_deleted()
    assert result.unsafe_buffer_pointer() == address
    assert_array_equal(result, RAMP * 2)


def test_donation_never_writes_what_numpy_can_see():
    lent, computed = placed(RAMP, 0), jnp.arange(8.0)
    view = np.asarray(computed)
    for x in (lent, jax.device_put(lent), computed):
        assert_array_equal(double_in_place(x), RAMP * 2)
    assert_array_equal([lent, view], [RAMP, RAMP])


def test_an_array_that_is_donated_and_also_read_keeps_its_values():
    x = jnp.arange(8.0)
    assert_array_equal(jax.jit(lambda a, b: a + b[::-1], donate_argnums=0)(x, x), np.full(8, 7))


def test_donating_twice_is_refused_and_consumes_nothing():
    x = jnp.arange(8.0)
    with pytest.raises(jax.errors.JaxRuntimeError, match="donated twice"):
        jax.jit(lambda a, b: (a + b, a - b), donate_argnums=(0, 1))(x, x)
    assert_array_equal(x, RAMP)


def test_references_are_mutated():
    counter = jax.new_ref(jnp.zeros(2))

    @jax.jit
    def count():
        counter[1] += 1

    count()
    count()
    assert_array_equal(counter[...], [0, 2])


# Executables


@pytest.fixture
def compiled():
    def layer(x, weights):
        return jnp.tanh(x @ weights)

    shapes = [jax.ShapeDtypeStruct(shape, np.float32) for shape in ((2, 4), (4, 4))]
    return jax.jit(layer, donate_argnums=0).lower(*shapes).compile()


def test_an_executable_describes_itself(compiled):
    assert compiled.as_text().startswith("HloModule jit_layer")
    assert "tanh(" in compiled.as_text()
    costs, memory = compiled.cost_analysis(), compiled.memory_analysis()
    assert (costs["flops"], costs["transcendentals"], costs["bytes accessed"]) == (64, 8, 128)
    assert (memory.argument_size_in_bytes, memory.output_size_in_bytes) == (96, 32)
    assert memory.alias_size_in_bytes == 32
    assert compiled.output_formats.layout.major_to_minor == (0, 1)
    assert compiled.runtime_executable().fingerprint


def test_the_text_has_ops_that_hlo_lacks_as_custom_calls():
    def largest(x):
        return lax.fori_loop(0, 2, lambda _, y: lax.erf(y), lax.top_k(x, 2)[0])

    text = jax.jit(largest).lower(RAMP).compile().as_text()
    assert 'custom_call_target="chlo.erf"' in text
    assert 'custom_call_target="chlo.top_k"' in text


def test_a_lowered_program_has_costs_too():
    assert jax.jit(jnp.dot).lower(RAMP, RAMP).cost_analysis()["flops"] == 16


@pytest.mark.parametrize("platforms", [["cpu"], ["tpu", "cpu"]])
def test_an_export_for_cpus_is_called(platforms):
    def which(x):
        return lax.platform_dependent(x, cpu=jnp.negative, tpu=jnp.abs)

    exported = jax.export.export(jax.jit(which), platforms=platforms)(RAMP)
    assert_array_equal(exported.call(RAMP), -RAMP)


def test_an_export_for_other_platforms_is_refused():
    with pytest.raises(ValueError, match="exported for platforms"):
        jax.export.export(jax.jit(jnp.abs), platforms=["tpu"])(RAMP).call(RAMP)


@pytest.mark.parametrize(
    ("names", "chosen"), [("tpu cpu", 1), ("cpu kiln", 1), ("cpu tpu default", 2)]
)
def test_the_cpus_branch_serves_where_there_is_no_other(names, chosen):
    branches = {name: lambda x, i=i: x + i for i, name in enumerate(names.split())}
    assert jax.jit(lambda x: lax.platform_dependent(x, **branches))(0) == chosen


def test_an_executable_survives_serialisation(compiled, on_kiln):
    restored = serialize_executable.deserialize_and_load(
        *serialize_executable.serialize(compiled), backend="kiln", execution_devices=[on_kiln]
    )
    x = jnp.ones((2, 4))
    assert_allclose(restored(x, jnp.eye(4)), np.tanh(np.ones((2, 4))), rtol=1e-6)
    assert x.is_deleted()


def test_threads_compile_and_run_together(kiln_devices):
    start = threading.Barrier(4)

    def work(number):
        x = jax.device_put(RAMP, kiln_devices[number % 2])
        step = jax.jit(lambda x: x + 3, donate_argnums=0)
        start.wait()
        for _ in range(200):
            x = step(x)
        return np.asarray(x)

    with ThreadPoolExecutor(4) as threads:
        assert_array_equal(list(threads.map(work, range(4))), [RAMP + 600] * 4)


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda: jax.ffi.ffi_call("absent", RAMP)(RAMP), "UNIMPLEMENTED.*@absent"),
        (lambda: jnp.ones((1,) * 33), "UNIMPLEMENTED.*more than 32 dimensions"),
        (lambda: jnp.zeros((1 << 23, 1 << 20)), "RESOURCE_EXHAUSTED"),
    ],
)
def test_what_cannot_be_done_is_an_exception_that_says_why(attempt, words):
    with pytest.raises(jax.errors.JaxRuntimeError, match=words):
        attempt()


def test_a_layout_that_is_not_row_major_is_refused():
    x = jnp.ones((2, 3))
    with pytest.raises(AssertionError, match="layout"):
        jax.device_put(x, Format(Layout((1, 0)), x.sharding))
