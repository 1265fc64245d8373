"""Polymorphic programs, as jax.export writes them, agree with JAX at several sizes."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import export, lax

NHWC = ("NHWC", "HWIO", "NHWC")
PROGRAMS = {}


def program(*shapes, constraints=(), unpadded=None):
    """`unpadded` is the op that must keep the dimension b from being bucketed, if one does."""

    def register(function):
        PROGRAMS[function.__name__] = (function, shapes, constraints, unpadded)
        return function

    return register


@program("b, 10")
def softmax(x):
    return jax.nn.softmax(x)


@program("b, 6", "6, 9", "9", "b, 9")
def mlp(x, w, bias, skip):
    hidden = jax.nn.gelu(x @ w + bias) + skip
    return jnp.arcsinh(hidden) @ w.T, jnp.argmax(hidden, -1)


@program("b, t, 2, 4", "b, t, 2, 4")
def attention(q, k):
    return jax.nn.dot_product_attention(q, k, q + k, is_causal=True)


@program("b, 8, 8, 2", "3, 3, 2, 4")
def conv_and_pool(x, kernel):
    y = lax.conv_general_dilated(x, kernel, (1, 1), "SAME", dimension_numbers=NHWC)
    y = lax.reduce_window(y, -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
    return y.reshape(x.shape[0], -1)


@program("1, b, 4, 2", "3, 3, 2, 4", unpadded="stablehlo.convolution")
def conv_over_open_size(x, kernel):
    return lax.conv_general_dilated(x, kernel, (2, 2), "SAME", dimension_numbers=NHWC)


@program("t, b, 3")
def scan_over_time(xs):
    return lax.scan(lambda h, x: (jnp.tanh(h + x), h), jnp.zeros(xs.shape[1:]), xs)


@program("b, 3", unpadded="stablehlo.while")
def scan_over_batch(xs):
    return lax.scan(lambda h, x: (h + x, h * x), jnp.zeros(3), xs)


@program("b, 3", unpadded="stablehlo.while")
def loop_until_every_row_is_done(x):
    return jax.vmap(lambda r: lax.while_loop(lambda v: abs(v).sum() < 9, lambda v: 2 * v, r))(x)


@program("b, 5")
def noise(x):
    return x + jax.random.normal(jax.random.key(3), x.shape)


@program("b, 7")
def order_in_rows(x):
    return *lax.top_k(x, 3), jnp.argsort(x), jnp.take_along_axis(x, jnp.argsort(-x), 1)


@program("b", constraints=["b >= 2"], unpadded="chlo.top_k")
def all_but_the_least(x):
    return lax.top_k(x, x.shape[0] - 1)


@program("2, b", constraints=["b >= 2"], unpadded="ApproxTopK")
def approximate_top_k(x):
    return lax.approx_max_k(x, x.shape[1] - 1)


@program("b, 4", unpadded="stablehlo.sort")
def sort_columns(x):
    return jnp.sort(x, 0)


@program("b, 4", unpadded="stablehlo.reduce_window")
def running_sum(x):
    return jnp.cumsum(x, 0)


@program("b, 4", unpadded="stablehlo.convert")
def scale_by_size(x):
    return x / x.shape[0]


@program("b, t, 4")
def reshapes(x):
    return (
        x.reshape(-1, 2).reshape(x.shape[0], -1),
        x[:, -1, ::2],
        jnp.pad(x, ((0, 0), (1, 2), (0, 0))),
    )


@program("b, 3", "2*b, 3", unpadded="does not suit")
def derived_sizes(x, y):
    return x + y.reshape(-1, 2, 3).sum(1)


@program("b, 3, 3", unpadded="lapack_spotrf_ffi")
def cholesky(x):
    return jnp.linalg.cholesky(x @ x.mT + 3 * jnp.eye(3))


class Exported:
    def __init__(self, folder, function, shapes, constraints=(), **options):
        scope = export.SymbolicScope(constraints)
        specs = [
            jax.ShapeDtypeStruct(export.symbolic_shape(shape, scope=scope), np.float32)
            for shape in shapes
        ]
        self.folder, self.function, self.specs = folder, jax.jit(function), specs
        self.path = folder / "program.mlir"
        self.path.write_text(export.export(self.function, **options)(*specs).mlir_module())

    def inputs(self, **sizes):
        random = np.random.default_rng(0)
        shapes = [[eval(str(d), sizes) for d in spec.shape] for spec in self.specs]
        return [random.standard_normal(shape, np.float32) for shape in shapes]

    def run(self, kiln, inputs, *options, status=0):
        np.savez(self.folder / "in.npz", *inputs)
        files = ("-i", self.folder / "in.npz", "-o", self.folder / "out.npz")
        return kiln("run", self.path, *files, *options, status=status)

    def check(self, kiln, inputs, *options):
        done = self.run(kiln, inputs, *options)
        assert_agrees(self.folder / "out.npz", jax.tree.leaves(self.function(*inputs)))
        return done


def assert_agrees(path, expected, tolerance=2e-5):
    with np.load(path) as archive:
        assert len(archive) == len(expected)
        for i, array in enumerate(map(np.asarray, expected)):
            got = archive[f"arr_{i}"]
            assert (got.dtype, got.shape) == (array.dtype, array.shape)
            if array.dtype.kind == "f":
                np.testing.assert_allclose(got, array, tolerance, tolerance)
            else:
                np.testing.assert_array_equal(got, array)


@pytest.mark.parametrize("name", PROGRAMS)
def test_agrees_with_jax(name, kiln, tmp_path, full):
    function, shapes, constraints, unpadded = PROGRAMS[name]
    exported = Exported(tmp_path, function, shapes, constraints)
    exported.check(kiln, exported.inputs(b=2, t=5), "--interpret")
    for b in [3, 7, 17, 33] if full else [7]:
        inputs = exported.inputs(b=b, t=3)
        if full:
            exported.check(kiln, inputs)
        remark = exported.check(kiln, inputs, "--bucket=b").stderr
        assert unpadded in remark if unpadded else not remark


def test_sizes_share_their_bucket_across_processes(kiln, tmp_path):
    exported = Exported(tmp_path, softmax, ["b, 10"])
    exported.run(kiln, exported.inputs(b=5), "--bucket=0:0")
    exported.check(kiln, exported.inputs(b=7), "--bucket=b", "--require-cached")
    exported.run(kiln, exported.inputs(b=9), "--bucket=b", "--require-cached", status=1)


def test_assertions_carry_jaxs_message(kiln, tmp_path):
    exported = Exported(tmp_path, lambda x, y: x + y[::2], ["b", "2*b"], ["b >= 3"])
    too_small = exported.run(kiln, exported.inputs(b=2), status=1).stderr
    assert "Expected 'b - 3' to be greater or equal to 0, but found -1" in too_small
    unequal = exported.run(kiln, [np.ones(3, np.float32), np.ones(7, np.float32)], status=1).stderr
    assert "args[1].shape[0] (= 7) and the specification '2*b' (= 6)" in unequal


@pytest.mark.parametrize("platforms", [["cpu"], ["cuda", "cpu"]], ids=str)
def test_inspect_names_dimensions(kiln, tmp_path, platforms):
    shapes = ["batch, 3, t", "t, batch", "2*t"]
    exported = Exported(tmp_path, lambda x, y, z: (x, y, z), shapes, platforms=platforms)
    for _ in "cold", "warm":
        lines = kiln("inspect", exported.path).stdout.splitlines()
        types = [line.split()[2] for line in lines[1:5]]
        assert types == ["f32[batch,3,t]", "f32[t,batch]", "f32[?]", "f32[?,3,?]"]
        exported.run(kiln, exported.inputs(batch=2, t=4))
    first = json.loads(kiln("inspect", exported.path, "--json").stdout)["arguments"][0]
    assert (first["shape"], first["dimension_names"]) == ([None, 3, None], ["batch", None, "t"])


def test_platform_is_asked_for_only_where_it_matters(kiln, tmp_path):
    platforms = ["tpu", "cpu", "cuda"]
    same = Exported(tmp_path, lambda x: x @ x.T, ["b, 4"], platforms=platforms)
    same.check(kiln, same.inputs(b=3), "--bucket=b")

    def passes_it_on(x):
        return lax.scan(lambda h, row: (jnp.where(row > 0, h, row), h), x[0], jnp.sort(x))

    loop = Exported(tmp_path, passes_it_on, ["b, 4"], platforms=platforms)
    loop.check(kiln, loop.inputs(b=3))

    def differs(x):
        return lax.platform_dependent(x, cpu=jnp.sin, default=jnp.cos)

    exported = Exported(tmp_path, differs, ["b"], platforms=platforms)
    assert "--platform-index" in exported.run(kiln, exported.inputs(b=3), status=2).stderr
    exported.check(kiln, exported.inputs(b=3), "--platform-index=1")


EXPORTS = {
    "dynamic_custom_calls": ([], 2e-5),
    "kalman_lapack": ([], 2e-5),
    "kalman_multi_platform": ([], 2e-5),
    "policy_hex_weights": ([], 1e-2),
    "pytree_unused_debug": ([], 2e-5),
    "subnormals": (["--flush-subnormals"], 0),
}


@pytest.fixture
def exports(root):
    folder = root.parent / "shared" / "exports"
    if not folder.is_dir():
        pytest.skip("../shared/exports is absent")
    return folder


@pytest.mark.parametrize("how", [[], ["--interpret"], ["--layout=column_major"]], ids=str)
@pytest.mark.parametrize("case", EXPORTS)
def test_shared_export(case, how, exports, kiln, tmp_path):
    options, tolerance = EXPORTS[case]
    files = ("-i", exports / case / "inputs.npz", "-o", tmp_path / "out.npz")
    kiln("run", exports / case / "program.mlir", *files, *options, *how)
    with np.load(exports / case / "expected.npz") as archive:
        expected = [archive[f"arr_{i}"] for i in range(len(archive))]
    assert_agrees(tmp_path / "out.npz", expected, tolerance)


def test_shared_export_with_a_python_callback(exports, kiln):
    case = exports / "ordered_print_token"
    done = kiln("run", case / "program.mlir", "-i", case / "inputs.npz", status=1)
    assert "xla_ffi_python_cpu_callback" in done.stderr
