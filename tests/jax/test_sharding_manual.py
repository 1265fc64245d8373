"""pmap and shard_map, against XLA on as many devices."""

import threading
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import P, lax
from jax._src.lax import parallel
from jax.experimental import io_callback
from jax.sharding import AxisType, NamedSharding

from .sharded import assert_agrees_with_xla, assert_tiles_equal, is_sharded, mesh_of, numbers, put


@pytest.fixture(params=["shardy", "gspmd"] if jax.__version_info__ < (0, 11) else ["shardy"])
def either_form(request):
    if request.param == "gspmd":
        jax.config.update("jax_use_shardy_partitioner", False)
    yield
    if request.param == "gspmd":
        jax.config.update("jax_use_shardy_partitioner", True)


def only(device):
    with jax.ensure_compile_time_eval():
        return jax.device_put(np.int32(0), device).sharding


def collectives(x, axis):
    size = lax.axis_size(axis)
    return (
        lax.psum(x, axis) + x,
        lax.pmean(x, axis) + x,
        lax.all_gather(x, axis, axis=1, tiled=True),
        lax.all_gather(x, axis).sum(0),
        lax.psum_scatter(x, axis, scatter_dimension=1, tiled=True),
        lax.all_to_all(x, axis, 1, 0, tiled=True),
        lax.ppermute(x, axis, [(i, (i + 1) % size) for i in range(size)]),
        lax.ppermute(x, axis, [(0, 1)]),
        x * lax.axis_index(axis),
    )


@pytest.mark.parametrize("axis", ["a", "b", ("a", "b")], ids=str)
def test_collectives_and_their_gradients(kiln_devices, either_form, axis):
    def run(devices):
        mesh = mesh_of([devices[i] for i in (2, 0, 3, 1)], a=2, b=2)
        on_tiles = partial(jax.shard_map, mesh=mesh, in_specs=P("a", "b"), out_specs=P("a", "b"))
        f = on_tiles(partial(collectives, axis=axis))
        extremes = on_tiles(lambda x: (lax.pmax(x, axis) + x, lax.pmin(x, axis) + x))
        gradient = jax.grad(lambda x: sum((y * y).sum() for y in f(x)))
        x = put(mesh, numbers(4, 8), "a", "b")
        return jax.jit(lambda x: (f(x), extremes(x), gradient(x)))(x)

    assert_agrees_with_xla(run, kiln_devices)


def test_collectives_that_xla_lacks_on_cpus(kiln_devices):
    mesh = mesh_of(kiln_devices, a=2, b=2)
    on_rows = partial(jax.shard_map, mesh=mesh, in_specs=P("a"), out_specs=P("a"))
    broadcast = on_rows(lambda x: lax.pbroadcast(x, "a", 1), check_vma=False)
    assert_tiles_equal(jax.jit(broadcast)(np.int32([1, 2, 3, 4])), np.int32([3, 4, 3, 4]))

    ragged = on_rows(partial(lax.ragged_all_to_all, axis_name="a"))
    offsets_and_sizes = np.int32([[0, 1, 0, 1], [1, 2, 1, 1], [0, 0, 1, 2], [1, 1, 2, 1]])
    f = jax.jit(lambda x: ragged(x, jnp.full((8, 1), -1.0), *offsets_and_sizes))
    x = np.float32([1, 2, 5, 3, 4, 6])[:, None]
    assert_tiles_equal(f(x), np.float32([1, 3, -1, -1, 2, 5, 4, -1])[:, None])
    gradient = jax.jit(jax.grad(lambda x: (f(x) ** 2).sum()))(x)
    assert_tiles_equal(gradient, np.float32([2, 4, 10, 6, 8, 0])[:, None])


def test_asynchronous_collectives(kiln_devices):
    def body(x):
        futures = [
            parallel.psum_start(x, "a"),
            parallel.all_gather_start(x, "a"),
            parallel.psum_scatter_start(x, "a", tiled=True),
            parallel.all_to_all_start(x, "a", 0, 0, tiled=True),
            parallel.ppermute_start(x, "a", [(0, 1)]),
        ]
        return [future.done() for future in futures]

    f = jax.shard_map(body, mesh=mesh_of(kiln_devices, a=2), in_specs=P("a"), out_specs=P("a"))
    expected = [4, 6, 4, 6], [[1, 2], [3, 4]] * 2, [4, 6], [1, 3, 2, 4], [0, 0, 1, 2]
    assert_tiles_equal(jax.jit(f)(np.int32([1, 2, 3, 4])), [np.int32(x) for x in expected])


def test_pmap(kiln_devices, either_form):
    def f(x, w):
        grouped = lax.psum(x, "i", axis_index_groups=[[0, 3], [2, 1]])
        return grouped @ w + lax.axis_index("i"), lax.psum(x, "i")

    def run(devices):
        mapped = jax.pmap(f, "i", in_axes=(1, None), out_axes=(0, None), devices=devices[::-1])
        return mapped(numbers(3, 4, 2), numbers(2, 5))

    assert_agrees_with_xla(run, kiln_devices)


def test_some_of_the_devices_and_eager_ops(kiln_devices):
    def run(devices):
        mesh = mesh_of(devices[1:], i=3)
        f = jax.shard_map(
            lambda x: lax.psum(x * 2, "i"), mesh=mesh, in_specs=P("i"), out_specs=P(None)
        )
        return f(put(mesh, numbers(6), "i"))

    assert_agrees_with_xla(run, kiln_devices)


def test_every_element_type_passes(kiln_devices):
    names = "bool int4 uint4 int8 uint16 int32 float16 bfloat16 complex64 float4_e2m1fn"
    names += " float8_e4m3fn float8_e5m2 float8_e4m3fnuz float8_e5m2fnuz float8_e4m3b11fnuz"
    names += " float8_e3m4 float8_e4m3 float8_e8m0fnu int2 uint2"
    arrays = [
        np.abs(numbers(4, 2, dtype=int)).clip(1).astype(jnp.dtype(name)) for name in names.split()
    ]
    mesh = mesh_of(kiln_devices, i=4)
    f = jax.shard_map(
        lambda xs: [lax.all_gather(x, "i", tiled=True) for x in xs],
        mesh=mesh,
        in_specs=P("i"),
        out_specs=P(None, "i"),
    )
    assert_tiles_equal(jax.jit(f)(arrays), [np.tile(x, (1, 4)) for x in arrays])


def test_inside_loops_branches_and_calls(kiln_devices, either_form):
    def run(devices):
        mesh = mesh_of(devices, i=4)
        on_rows = partial(jax.shard_map, mesh=mesh, in_specs=P("i"), out_specs=P("i"))
        shift = jax.jit(on_rows(lambda x: lax.ppermute(x, "i", [(0, 1), (1, 2), (2, 3), (3, 0)])))
        total = on_rows(lambda x: lax.fori_loop(0, 2, lambda _, y: lax.psum(y, "i") - y, x))

        def step(x, k):
            y = lax.cond(k % 2 == 0, shift, lambda x: total(x) + x.sum(), x)
            return y, y[:, 0]

        x = put(mesh, numbers(8, 2), "i")
        return jax.jit(lambda x: lax.scan(step, shift(x), jnp.arange(3)))(x)

    assert_agrees_with_xla(run, kiln_devices)


def test_devices_may_loop_for_different_lengths(kiln_devices):
    mesh = mesh_of(kiln_devices, i=4)
    double = partial(lax.while_loop, lambda x: x[0] < 100, lambda x: x * 2)
    f = jax.shard_map(double, mesh=mesh, in_specs=P("i"), out_specs=P("i"))
    assert_tiles_equal(jax.jit(f)(np.int32([1, 3, 50, 200])), np.int32([128, 192, 100, 200]))


def test_nested_and_partly_manual(kiln_devices, either_form):
    mesh = mesh_of(kiln_devices, a=2, b=2)

    @partial(jax.shard_map, in_specs=P(None, "b"), out_specs=P(None, "b"), axis_names={"b"})
    def inner(z):
        return z + lax.psum(z, "b") * lax.axis_index("b")

    @partial(jax.shard_map, mesh=mesh, in_specs=P("a"), out_specs=P("a"), axis_names={"a"})
    def outer(y):
        y = lax.with_sharding_constraint(y * 2, P("b"))
        return inner(y).cumsum(1) + y.sum(0) + lax.psum(y, "a")

    x = numbers(8, 4)
    halves = (2 * x).reshape(2, 4, 4)
    inside = halves + np.concatenate([0 * halves[..., :2], halves[..., :2] + halves[..., 2:]], 2)
    expected = inside.cumsum(2) + halves.sum(1, keepdims=True) + halves.sum(0)
    assert_tiles_equal(jax.jit(outer)(put(mesh, x, "a", "b")), expected.reshape(8, 4))


def test_the_other_axes_stay_sharded_through_a_partly_manual_computation(kiln_devices):
    def body(x):
        shifted = lax.ppermute(x, "a", [(0, 1), (1, 0)])
        return shifted + lax.psum(x, "a"), lax.all_gather(x, "a", tiled=True)

    mesh, x = mesh_of(kiln_devices, a=2, b=2), numbers(2, 4)
    f = jax.shard_map(body, mesh=mesh, in_specs=P("a"), out_specs=P("a"), axis_names={"a"})
    got = jax.jit(f)(put(mesh, x, "a", "b"))
    assert_tiles_equal(got, (x[::-1] + x.sum(0), np.tile(x, (2, 1))))
    assert all(is_sharded(y, mesh, "a", "b") for y in got)


def test_random_keys(kiln_devices):
    def run(devices):
        mesh = mesh_of(devices, i=4)

        @partial(jax.shard_map, mesh=mesh, in_specs=P("i"), out_specs=P("i"))
        def draw(keys):
            key, other = jax.random.split(jax.random.fold_in(keys[0], lax.axis_index("i")))
            return key[None], jax.random.bits(other, (2, 3))

        keys, bits = jax.jit(draw)(put(mesh, jax.random.split(jax.random.key(1), 4), "i"))
        return jax.random.key_data(keys), bits

    assert_agrees_with_xla(run, kiln_devices)


def test_unreduced_values(kiln_devices):
    mesh = mesh_of(kiln_devices, AxisType.Explicit, a=2, b=2)
    x, w = numbers(4, 6), numbers(6, 2)
    with jax.set_mesh(mesh):
        spec = P("a", None, unreduced={"b"})
        terms = jax.jit(partial(jnp.dot, out_sharding=spec))(
            put(mesh, x, "a", "b"), put(mesh, w, "b")
        )
        doubled = jax.jit(jax.shard_map(lambda t: t + t, out_specs=spec))(terms)
        summed = jax.jit(jax.shard_map(lambda t: lax.psum(t, "b"), out_specs=P("a")))(doubled)
        assert terms.sharding == doubled.sharding == NamedSharding(mesh, spec)
        assert_tiles_equal(jax.sharding.reshard(terms, P()), x @ w)
        assert_tiles_equal(summed, 2 * x @ w)


def test_callbacks_happen_once_outside_and_on_each_device_inside(kiln_devices, either_form):
    mesh = mesh_of(kiln_devices, i=4)
    seen = []

    def note(name):
        return lambda x: seen.append((name, np.asarray(x).tolist()))

    def negate(x):
        seen.append(("pure", np.asarray(x).tolist()))
        return -np.asarray(x)

    @partial(jax.shard_map, mesh=mesh, in_specs=P("i"), out_specs=P("i"))
    def inside(x):
        jax.debug.callback(note("inside"), x)
        return jax.pure_callback(lambda v: np.asarray(v) * 10, x, x)

    @jax.jit
    def f(x):
        jax.debug.callback(note("outside"), x)
        jax.debug.callback(note("partitioned"), x, partitioned=True)
        return inside(jax.pure_callback(negate, x, x, sharding=only(kiln_devices[2])))

    x = np.int32([1, 2, 3, 4])
    assert_tiles_equal(f(put(mesh, x, "i")), -10 * x)
    jax.effects_barrier()
    assert sorted(seen) == [
        *[("inside", [v]) for v in (-4, -3, -2, -1)],
        ("outside", [1, 2, 3, 4]),
        *[("partitioned", [v]) for v in (1, 2, 3, 4)],
        ("pure", [1, 2, 3, 4]),
    ]


def test_ordered_effects_keep_their_order_across_devices(kiln_devices, either_form):
    mesh = mesh_of(kiln_devices, i=4)
    seen = []

    def step(k, x):
        for device in kiln_devices[::-1]:
            on = only(device)
            io_callback(lambda v: seen.append(int(v)), None, x.sum(), sharding=on, ordered=True)
            x = x + 1
        return x

    f = jax.jit(partial(lax.fori_loop, 0, 2, step))
    f(f(put(mesh, np.zeros(4, np.int32), "i")))
    jax.effects_barrier()
    assert seen == list(range(0, 64, 4))


def test_a_failure_on_one_device_ends_all(kiln_devices):
    mesh = mesh_of(kiln_devices, i=4)

    def check(x):
        if x[0] == 3:
            raise ValueError("three is unlucky")
        return np.asarray(x)

    body = lambda x: lax.psum(jax.pure_callback(check, x, x), "i")  # noqa: E731
    f = jax.jit(jax.shard_map(body, mesh=mesh, in_specs=P("i"), out_specs=P(), check_vma=False))
    with pytest.raises(Exception, match="three is unlucky"):
        f(np.int32([1, 2, 3, 4])).block_until_ready()
    assert_tiles_equal(f(np.int32([1, 2, 4, 8])), np.int32([15]))


def test_a_collective_that_some_devices_skip_is_an_error(kiln_devices):
    mesh = mesh_of(kiln_devices, i=4)

    def body(x):
        return lax.cond(x[0] > 0, lambda: lax.psum(x, "i"), lambda: x)

    f = jax.jit(jax.shard_map(body, mesh=mesh, in_specs=P("i"), out_specs=P("i"), check_vma=False))
    with pytest.raises(Exception, match=r"all_reduce.*waits for"):
        f(np.int32([1, 0, 1, 1])).block_until_ready()


def test_threads_and_callbacks_may_launch_meanwhile(kiln_devices):
    mesh = mesh_of(kiln_devices, i=4)
    total = jax.jit(
        jax.shard_map(lambda x: lax.psum(x, "i"), mesh=mesh, in_specs=P("i"), out_specs=P())
    )
    total(np.int32([0, 0, 0, 0]))
    shape = jax.ShapeDtypeStruct((1,), np.int32)
    nested = jax.jit(partial(jax.pure_callback, lambda x: np.asarray(total(np.asarray(x))), shape))
    results = {}

    def work(k):
        results[k] = [int(nested(put(mesh, np.int32([k, j, 1, 1]), "i"))[0]) for j in range(10)]

    threads = [threading.Thread(target=work, args=(k,)) for k in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == {k: [k + j + 2 for j in range(10)] for k in range(3)}
