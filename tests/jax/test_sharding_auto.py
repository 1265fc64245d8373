"""Programs on whole arrays that are sharded, against the same on one of XLA's devices."""

import random
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import P, lax
from jax.experimental import serialize_executable
from jax.experimental.custom_partitioning import custom_partitioning
from jax.sharding import AxisType, NamedSharding

from .sharded import assert_agrees_with_xla, assert_tiles_equal, is_sharded, mesh_of, numbers, put


def rows(x):
    return jnp.abs(x).astype(jnp.int32) % 4


def pooled(x):
    return lax.reduce_window(x, -np.inf, lax.max, (1, 1, 3), (1, 1, 2), "SAME")


def convolved(x, w, **options):
    return lax.conv_general_dilated(x, w, (2,), "SAME", **options)


def gradients(f):
    return jax.grad(lambda x, y: (f(x, y) ** 2).sum(), (0, 1))


# Each takes two arrays of 4 x 4 x 8.
PROGRAMS = {
    "elementwise": lambda x, y: (
        jnp.where(x > y, x, y * 2) + jnp.arange(8),
        lax.bitcast_convert_type(x, jnp.uint8),
        lax.bitcast_convert_type(y.astype(jnp.int8).reshape(4, 8, 4), jnp.int32),
        lax.optimization_barrier((x, y)),
    ),
    "views": lambda x, y: (
        x.transpose(2, 0, 1),
        [x.reshape(shape) for shape in ((16, 8), (2, 2, 32), (4, 1, 2, 16), (128,), (8, 4, 4))],
        x[:, None] + y[:, :, None],
        x[:, 1:3, ::2],
        x[:, :0].reshape(0, 8),
        jnp.flip(y, 1),
        jnp.pad(x, ((0, 0), (1, 3), (0, 0))),
        lax.pad(x, 1.0, ((0, 0, 0), (0, 0, 0), (1, -1, 0))),
        jnp.concatenate([x, y], 1),
        lax.dynamic_slice(x, rows(y[0, 0, :3]), (4, 2, 8)),
        lax.dynamic_update_slice(x, y[:, :, :4], rows(y[0, 0, :3])),
    ),
    "folds": lambda x, y: (
        x.sum(),
        x.sum(1),
        x.max((0, 2)),
        y.min(0),
        (x > -4).all(2),
        (x > 3).any(0),
        x.prod(0),
        y.argmax(1),
        lax.reduce(x, 7.0, lax.add, (0, 1)),
        x.cumsum(1),
        pooled(y),
        jax.grad(lambda x: pooled(x).sum())(x + jnp.arange(8) / 8),
    ),
    "products": lambda x, y: (
        [jnp.einsum(s, x, y) for s in ("bik,bjk->bij", "abk,abl->kl", "aik,jak->ijk", "abk,abk")],
        gradients(convolved)(x, y),
        gradients(partial(convolved, feature_group_count=2))(x, y[:, :2]),
    ),
    "indexing": lambda x, y: (
        x[rows(y[0])],
        x[:, rows(y[:, 0, 0])],
        jnp.take_along_axis(x, rows(y), 1),
        gradients(lambda x, y: jnp.take_along_axis(x, rows(y), 2))(x, y),
        x.at[rows(y[0, :, 0])].add(y),
        x.at[:, 1:3].set(y[:, :2]),
        jnp.sort(x, 1),
        jnp.argsort(y, 2),
        lax.top_k(x + jnp.arange(8) / 8, 4),
    ),
    "numerical": lambda x, y: (
        jnp.fft.rfft(x),
        jnp.linalg.cholesky(x @ x.mT + 8 * jnp.eye(4)),
        jnp.linalg.solve(x @ x.mT + 8 * jnp.eye(4), y),
        jax.nn.softmax(x, 1),
        jax.scipy.special.gammaln(jnp.abs(y) + 1),
        x + jax.random.uniform(jax.random.key(0), x.shape),
    ),
    "control": lambda x, y: (
        lax.scan(lambda c, row: (c + row, c * y[0]), jnp.zeros((4, 8)), x),
        lax.while_loop(lambda c: c[0].sum() < 300, lambda c: (c[1] + 1, c[0]), (x, y)),
        lax.switch(rows(x[0, 0, 0]), [lambda: x, lambda: y.transpose(1, 0, 2), lambda: x * 0]),
        lax.fori_loop(0, 2, lambda _, c: lax.fori_loop(0, 3, lambda _, d: d + y.sum(0), c), x),
    ),
}


def random_spec(chooser):
    dims = [[], [], []]
    for axis in chooser.sample("ab", 2):
        chooser.choice([*dims, *dims, []]).append(axis)
    return [tuple(axes) or None for axes in dims]


@pytest.mark.parametrize("name", PROGRAMS)
def test_any_shardings_give_the_same_values(kiln_devices, full, name):
    mesh = mesh_of(kiln_devices, a=2, b=2)
    arrays = numbers(4, 4, 8), numbers(4, 4, 8, seed=1)
    f, chooser = jax.jit(PROGRAMS[name]), random.Random(name)
    expected = f(*arrays)
    for _ in range(12 if full else 2):
        got = f(*(put(mesh, x, *random_spec(chooser)) for x in arrays))
        assert_tiles_equal(got, expected, 1e-4 if name == "numerical" else 0)


def test_results_stay_sharded_as_on_xla(kiln_devices):
    def f(x, w):
        hidden = jax.nn.relu(x @ w)
        return hidden, hidden.T, hidden.sum(1), x.sum(), x.cumsum(0), x.reshape(2, 4, 4), x[:4]

    def run(devices):
        mesh = mesh_of(devices, data=2, model=2)
        return jax.jit(f)(put(mesh, numbers(8, 4), "data"), put(mesh, numbers(4, 6), None, "model"))

    results = assert_agrees_with_xla(run, kiln_devices)
    assert results[0].sharding.spec == P("data", "model")


def test_shardings_that_are_asked_for(kiln_devices):
    def run(devices):
        mesh = mesh_of(devices[::-1], a=2, b=2)
        line = mesh_of(devices[::-1], c=4)

        def f(x, y):
            return (
                x + y,
                lax.with_sharding_constraint(x, NamedSharding(mesh, P(None, ("b", "a")))),
                lax.with_sharding_constraint(y, NamedSharding(mesh, P(P.UNCONSTRAINED, "b"))),
                lax.with_sharding_constraint(y[:3], NamedSharding(mesh, P("a"))).sum(),
            )

        given = NamedSharding(line, P("c")), NamedSharding(mesh, P("a"))
        wanted = NamedSharding(mesh, P("b", "a")), None, None, None
        return jax.jit(f, in_shardings=given, out_shardings=wanted)(numbers(4, 8), numbers(4, 8))

    assert_agrees_with_xla(run, kiln_devices)


def test_explicit_axes(kiln_devices):
    def f(x, w):
        y = jnp.einsum("bi,io->bo", x, w, out_sharding=P("a"))
        return jax.sharding.reshard(y + jnp.ones((4, 2), out_sharding=P("a")), P("b", "a"))

    def run(devices):
        mesh = mesh_of(devices, AxisType.Explicit, a=2, b=2)
        with jax.set_mesh(mesh):
            x, w = put(mesh, numbers(4, 6), "a", "b"), put(mesh, numbers(6, 2), "b")
            return jax.jit(f)(x, w), jax.jit(jax.grad(lambda w, x: f(x, w).sum()))(w, x), x * 2

    assert_agrees_with_xla(run, kiln_devices)


@pytest.mark.parametrize(
    "specs",
    [((), ()), (("data",), ("data",)), ((None, "model"), ("model",))],
    ids=["replicated", "fully sharded", "tensor parallel"],
)
def test_a_training_loop_compiles_once_and_donates(kiln_devices, caplog, specs):
    def loss(weights, x):
        return jnp.mean((jnp.tanh(x @ weights[0]) @ weights[1] - x) ** 2)

    def step(weights, x):
        return jax.tree.map(lambda w, g: w - 0.1 * g, weights, jax.grad(loss)(weights, x))

    mesh = mesh_of(kiln_devices, data=2, model=2)
    expected, x = [numbers(4, 6) / 8, numbers(6, 4) / 8], numbers(8, 4)
    weights = [put(mesh, w.copy(), *spec) for w, spec in zip(expected, specs, strict=True)]
    sharded_step = jax.jit(partial(step), donate_argnums=0)
    for _ in range(3):
        with jax.log_compiles():
            before, weights = weights, sharded_step(weights, put(mesh, x, "data"))
        expected = jax.jit(step)(expected, x)
        assert all(w.is_deleted() for w in before)
        assert all(is_sharded(w, mesh, *spec) for w, spec in zip(weights, specs, strict=True))
    assert caplog.text.count("Finished XLA compilation") == 1
    assert_tiles_equal(weights, expected, 1e-5)


def test_donated_arguments_are_lost_just_as_on_xla(kiln_devices):
    def losses(devices):
        x = put(mesh_of(devices, i=4), numbers(4, 2), "i") + 1
        y = jax.jit(jnp.ravel, donate_argnums=0)(x)
        assert jax.jit(jnp.sum, donate_argnums=0)(y) == numbers(4, 2).sum() + 8
        return x.is_deleted(), y.is_deleted()  # no result has y's size, so older JAX keeps it

    assert losses(kiln_devices) == losses(jax.devices("cpu"))
    assert losses(kiln_devices)[0]


def test_custom_partitioning_runs_its_function(kiln_devices):
    f = custom_partitioning(lambda x: x.cumsum(0))
    f.def_partition(partition=None, sharding_rule="i j -> i j")
    x = numbers(4, 4)
    assert_tiles_equal(jax.jit(f)(put(mesh_of(kiln_devices, i=4), x, "i")), x.cumsum(0))


def test_an_executable_is_serialised(kiln_devices):
    mesh = mesh_of(kiln_devices[::-1], i=4)
    x = put(mesh, numbers(4, 4), "i")
    saved = serialize_executable.serialize(jax.jit(lambda x: x - x.sum(0)).lower(x).compile())
    loaded = serialize_executable.deserialize_and_load(
        *saved, backend="kiln", execution_devices=kiln_devices[::-1]
    )
    assert_tiles_equal(loaded(x), numbers(4, 4) - numbers(4, 4).sum(0))
    assert is_sharded(loaded(x), mesh, "i")


def test_a_second_process_finds_the_program_on_disk(run_script, tmp_path):
    script = """
import jax, numpy as np
jax.config.update("jax_num_cpu_devices", 6)
mesh = jax.sharding.Mesh(np.array(jax.devices()).reshape(2, 3), ("a", "b"))
x = jax.device_put(np.arange(12).reshape(2, 6), jax.NamedSharding(mesh, jax.P("a", "b")))
y = jax.jit(lambda x: x.sum(0))(x)
print(y, y.sharding.spec == jax.P("b"))
"""
    for flag in "", "--require-cached":
        done = run_script(script, KILN_FLAGS=f"--cache-dir={tmp_path} {flag}")
        assert done.stdout == "[ 6  8 10 12 14 16] True\n"
