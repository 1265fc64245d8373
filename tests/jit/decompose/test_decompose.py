"""Decomposed ops mean what they do to XLA. Their accuracy is measured in ../codegen."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.extend.backend import get_backend

ELEMENTS = {"float32": "f32", "int32": "i32", "int64": "i64", "bool": "i1"}


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def type_of(array):
    return "tensor<" + "x".join([*map(str, array.shape), ELEMENTS[array.dtype.name]]) + ">"


def one_op(name, inputs, outputs, rest=""):
    """A program of one op in generic form. `rest` is its regions and attributes."""
    takes, gives = (", ".join(map(type_of, arrays)) for arrays in (inputs, outputs))
    arguments = ", ".join(f"%a{i}: {type_of(a)}" for i, a in enumerate(inputs))
    uses = ", ".join(f"%a{i}" for i in range(len(inputs)))
    results = ", ".join(f"%r#{i}" for i in range(len(outputs)))
    return f"""func.func @main({arguments}) -> ({gives}) {{
      %r:{len(outputs)} = "{name}"({uses}) {rest} : ({takes}) -> ({gives})
      return {results} : {gives} }}"""


@pytest.fixture
def check(kiln, tmp_path):
    def run(name, inputs, expected, rest=""):
        np.savez(tmp_path / "in.npz", *inputs)
        program = one_op(name, inputs, expected, rest)
        kiln("run", "-", "-i", tmp_path / "in.npz", "-o", tmp_path / "out.npz", input=program)
        for got, wanted in zip(np.load(tmp_path / "out.npz").values(), expected, strict=True):
            np.testing.assert_allclose(got, wanted, rtol=1e-5, atol=1e-5)

    return run


def by_xla(program, inputs):
    backend = get_backend()
    executable = backend.compile_and_load(program, backend.devices()[:1])
    return [np.asarray(r) for r in executable.execute([jnp.asarray(a) for a in inputs])]


def test_poles_and_limits_are_as_in_xla(agree):
    def functions(x, y):
        unary = [lax.acos, lax.acosh, lax.asin, lax.asinh, lax.atan, lax.atanh, lax.sinh, lax.cosh]
        special = [lax.lgamma(x), lax.digamma(x), lax.bessel_i1e(x)]
        return [f(x) for f in unary], special, lax.zeta(abs(x) + 1, y), lax.polygamma(x, y)

    values = np.array([-2, -1.25, -1, 0, 0.5, 1, 2, 3, np.nan], np.float32)
    agree(functions, *np.meshgrid(values[:-1], values), tolerance=1e-5)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_next_after(run_jax, dtype):
    limits = np.finfo(dtype)
    sizes = [0, limits.smallest_subnormal, limits.tiny, 1, 1.5, limits.max, np.inf, np.nan]
    pairs = np.meshgrid(*[np.array([*sizes, *(-np.array(sizes))], dtype)] * 2)
    with jax.enable_x64(), np.errstate(all="ignore"):
        (got,) = run_jax(lax.nextafter, *pairs)
        np.testing.assert_array_equal(got, np.nextafter(*pairs))


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "uint32", "int64", "uint64"])
def test_mulhi(run_jax, dtype):
    limits = np.iinfo(dtype)
    a, b = np.random.default_rng(0).integers(limits.min, limits.max, (2, 200), dtype, True)
    a[:3], b[:3] = [limits.min, limits.max, limits.min], [limits.min, limits.max, limits.max]
    with jax.enable_x64():
        (got,) = run_jax(lax.mulhi, a, b)
    assert got.tolist() == [int(x) * int(y) >> limits.bits for x, y in zip(a, b, strict=True)]


def test_powers_of_two_are_exact(kiln):
    program = """func.func @main(%n: tensor<5xf32>) -> (tensor<5xf32>, tensor<5xf32>) {
      %power = stablehlo.exp2 %n : tensor<5xf32>
      %back = stablehlo.log2 %power : tensor<5xf32>
      %error = stablehlo.subtract %back, %n : tensor<5xf32>
      return %back, %error : tensor<5xf32>, tensor<5xf32> }"""
    printed = kiln("run", "-", "-i", "[-141, -13, 15, 27, 127]", input=program).stdout
    assert "[-141, -13, 15, 27, 127]" in printed.replace(".0", "")
    assert "[0, 0, 0, 0, 0]" in printed.replace(".0", "")


def test_complex_powers_and_conjugates(kiln, tmp_path):
    z = (normal(9) + 1j * normal(1, 9)[0]).astype(np.complex64)
    program = """!t = tensor<9xcomplex<f32>>
      func.func @main(%z: !t) -> (!t, !t, !t) {
        %0 = "stablehlo.exp2"(%z) : (!t) -> !t
        %1 = "stablehlo.log2"(%z) : (!t) -> !t
        %2 = "chlo.conj"(%z) : (!t) -> !t
        return %0, %1, %2 : !t, !t, !t }"""
    np.save(tmp_path / "z.npy", z)
    kiln("run", "-", "-i", tmp_path / "z.npy", "-o", tmp_path / "out.npz", input=program)
    got = list(np.load(tmp_path / "out.npz").values())
    np.testing.assert_allclose(got, [np.exp2(z), np.log2(z), z.conj()], rtol=1e-5)


EDGES = np.array([-np.inf, -1, np.nan, np.inf], np.float32)
COLUMN, ROW = normal(3, 1), normal(4)


@pytest.mark.parametrize(
    ("name", "inputs", "expected", "attributes"),
    [
        ("is_inf", [EDGES], np.isinf(EDGES), ""),
        ("is_neg_inf", [EDGES], np.isneginf(EDGES), ""),
        ("is_pos_inf", [EDGES], np.isposinf(EDGES), ""),
        ("constant_like", [EDGES], np.full(4, 7, np.float32), "{value = 7.0 : f32}"),
        ("constant_like", [EDGES], np.full(4, -3, np.int32), "{value = -3 : i32}"),
        ("broadcast_subtract", [COLUMN, ROW], COLUMN - ROW, ""),
        ("broadcast_next_after", [ROW, COLUMN], np.nextafter(ROW, COLUMN), ""),
        ("broadcast_select", [COLUMN > 0, ROW, ROW[0]], np.where(COLUMN > 0, ROW, ROW[0]), ""),
        (
            "broadcast_compare",
            [ROW, normal(4, 4)],
            ROW[:, None] < normal(4, 4),
            "{broadcast_dimensions = array<i64: 0>,"
            " comparison_direction = #chlo<comparison_direction LT>}",
        ),
    ],
)
def test_small_ops(check, name, inputs, expected, attributes):
    check(f"chlo.{name}", inputs, [expected], attributes)


BATCH, SCALE, MEAN, VARIANCE = normal(5, 3, 7), *normal(2, 3), normal(3) ** 2


@pytest.mark.parametrize(
    ("name", "inputs", "outputs"),
    [
        ("inference", [BATCH, SCALE, -SCALE, MEAN, VARIANCE], [BATCH]),
        ("training", [BATCH, SCALE, MEAN], [BATCH, MEAN, MEAN]),
        ("grad", [BATCH, SCALE, MEAN, VARIANCE, np.sin(BATCH)], [BATCH, MEAN, MEAN]),
    ],
)
def test_batch_norm(check, name, inputs, outputs):
    name, rest = f"stablehlo.batch_norm_{name}", "{epsilon = 0.125 : f32, feature_index = 1 : i64}"
    check(name, inputs, by_xla(one_op(name, inputs, outputs, rest), inputs), rest)


@pytest.mark.parametrize(
    ("shapes", "sizes", "contracting", "batch", "ragged", "group"),
    [
        ([(7, 3), (3, 3, 4)], [2, 0, 4], ([1], [1]), [], 0, [0]),
        ([(2, 7, 3), (2, 2, 3, 4)], [[3, 4], [6, 1]], ([2], [2]), [[0], [1]], 1, [0]),
        ([(2, 7, 3), (2, 3, 4)], [[3, 4], [6, 1]], ([2], [1]), [], 1, [0]),
        ([(2, 5, 7), (2, 7, 4)], [[1, 2, 4], [5, 0, 1]], ([2], [1]), [[0], [0]], 2, []),
        ([(6, 5, 3), (6, 3, 4)], [2, 4], ([2], [1]), [[0], [0]], 0, []),
    ],
)
def test_ragged_dot(check, shapes, sizes, contracting, batch, ragged, group):
    batch = batch or [[], []]
    inputs = [*(normal(*shape) for shape in shapes), np.array(sizes, np.int32)]
    numbers = lax.RaggedDotDimensionNumbers((contracting, batch), [ragged], group)
    expected = np.asarray(jax.jit(lambda *a: lax.ragged_dot_general(*a, numbers))(*inputs))
    fields = {
        "lhs_batching": batch[0],
        "rhs_batching": batch[1],
        "lhs_contracting": contracting[0],
        "rhs_contracting": contracting[1],
        "lhs_ragged": [ragged],
        "rhs_group": group,
    }
    text = ", ".join(f"{name}_dimensions = {dims}" for name, dims in fields.items() if dims)
    attributes = f"{{ragged_dot_dimension_numbers = #chlo.ragged_dot<{text}>}}"
    check("chlo.ragged_dot", inputs, [expected], attributes)


@pytest.mark.parametrize(("length", "step"), [(20, 1), (20, -1), (0, 1)])
def test_scan(check, length, step):
    x, first = normal(3, length), normal(3)
    totals = first[:, None] + x[:, ::step].cumsum(1)[:, ::step]
    rest = f"""({{
      ^bb0(%next: tensor<3xf32>, %carry: tensor<3xf32>):
        %total = stablehlo.add %next, %carry : tensor<3xf32>
        %shown = chlo.atan %total : tensor<3xf32> -> tensor<3xf32>
        stablehlo.return %shown, %total : tensor<3xf32>, tensor<3xf32>
      }}) {{dimension = 1 : i64, is_reverse = {str(step < 0).lower()},
           operandSegmentSizes = array<i32: 1, 1>, resultSegmentSizes = array<i32: 1, 1>}}"""
    check("chlo.scan", [x, first], [np.arctan(totals), first + x.sum(1)], rest)


@pytest.mark.parametrize("dense", [normal(4), normal(4, 3)], ids=["vector", "matrix"])
def test_sparse_product(check, dense):
    """Three rows are empty, and the last element is padding."""
    elements = np.array([2, 3, -1, np.nan], np.float32)
    starts, columns = np.array([0, 0, 2, 2, 3, 3], np.int32), np.array([1, 3, 0, 4], np.int32)
    matrix = np.zeros((5, 4), np.float32)
    matrix[[1, 1, 3], columns[:3]] = elements[:3]
    target = '{call_target_name = "cpu_csr_sparse_dense_ffi"}'
    check("stablehlo.custom_call", [elements, starts, columns, dense], [matrix @ dense], target)


def test_an_allocated_buffer_holds_zeros(check):
    check("stablehlo.custom_call", [], [0 * ROW], '{call_target_name = "AllocateBuffer"}')


def test_approximate_top_k_is_exact(agree):
    def both_ends(x):
        return lax.approx_max_k(x, 5), lax.approx_min_k(x, 3, reduction_dimension=0)

    agree(both_ends, normal(40, 300), tolerance=0)


@pytest.mark.parametrize(
    ("inputs", "message"), [([ROW], "an input and an init"), ([ROW, ROW[0]], "a comparator")]
)
def test_a_malformed_approximate_top_k_is_refused(kiln, inputs, message):
    program = one_op("stablehlo.custom_call", inputs, [ROW], '{call_target_name = "ApproxTopK"}')
    assert message in kiln("compile", "-", input=program, status=1).stderr
