"""JAX's linear algebra, as it is exported, agrees with JAX.

A factor that is unique only up to signs is compared through what it reconstructs.
"""

import os
from functools import partial

import jax
import jax.numpy as jnp
import jax.scipy.linalg as jsl
import numpy as np
import pytest
from jax import lax
from jax.lax import linalg


def adjoint(a):
    return jnp.conj(jnp.swapaxes(a, -1, -2))


def systems(square, tall):
    positive = adjoint(tall) @ tall
    solve = partial(linalg.triangular_solve, positive)
    diagonals = (square[..., 0], square[..., 1] + 4, square[..., 2])
    return [
        linalg.lu(tall),
        linalg.lu(adjoint(tall)),
        jnp.linalg.solve(square, adjoint(tall)),
        jnp.linalg.cholesky(positive),
        solve(tall, lower=True, transpose_a=True),
        solve(square, left_side=True, transpose_a=True, conjugate_a=True, unit_diagonal=True),
        linalg.tridiagonal_solve(*diagonals, adjoint(tall)),
        linalg.tridiagonal_solve(*diagonals[::-1], square, perturb_singular=True),
        linalg.tridiagonal_solve(*diagonals[1:], diagonals[0], square, perturb_singular=True),
    ]


def reflections(square, tall):
    def reflectors(scale):
        """LAPACK's ormqr writes to these for a moment, so in XLA each call needs its own."""
        packed, taus = jnp.linalg.qr(scale * tall, mode="raw")
        return jnp.swapaxes(packed, -1, -2), taus

    return [
        jnp.linalg.qr(tall),
        jnp.linalg.qr(tall, mode="complete"),
        jnp.linalg.qr(adjoint(tall)),
        jsl.qr(tall, pivoting=True),
        linalg.ormqr(*reflectors(2), tall, left=True, transpose=True),
        linalg.ormqr(*reflectors(3), adjoint(tall), left=False),
        linalg.hessenberg(square),
        linalg.tridiagonal(square + adjoint(square), lower=False),
    ]


def spectra(square, tall):
    def rebuilt(u, s, vt):
        return s, (u[..., :4] * s[..., None, :]) @ vt[..., :4, :], adjoint(u) @ u

    values, vectors = linalg.eigh(square, lower=False, symmetrize_input=False)[::-1]
    w, left, right = linalg.eig(square)
    form, basis = linalg.schur(square)
    return [
        rebuilt(vectors, values, adjoint(vectors)),
        rebuilt(*jnp.linalg.svd(tall)),
        rebuilt(*jnp.linalg.svd(adjoint(tall), full_matrices=False)),
        rebuilt(*linalg.svd(tall, algorithm=linalg.SvdAlgorithm.QR)),
        jnp.linalg.svdvals(tall),
        jnp.sort(abs(jnp.linalg.eigvals(square))),
        square @ right - right * w[..., None, :] + (abs(right) ** 2).sum(-2, keepdims=True),
        adjoint(left) @ square - w[..., None] * adjoint(left) + (abs(left) ** 2).sum(-2)[..., None],
        basis @ form @ adjoint(basis) + jnp.tril(form, -2),
    ]


def random(dtype, *shape):
    real, imaginary = np.random.default_rng(len(shape)).standard_normal((2, *shape))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


@pytest.fixture(autouse=True)
def doubles():
    with jax.enable_x64():
        yield


@pytest.mark.parametrize("function", [systems, reflections, spectra])
@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
def test_agrees_with_jax(agree, full, function, dtype):
    if not full and dtype in ("float64", "complex64"):
        pytest.skip("only with KILN_TEST_FULL=1")
    batch = () if dtype == "float64" else (2, 3)
    arguments = random(dtype, *batch, 4, 4), random(dtype, *batch, 19, 4)
    agree(function, *arguments, tolerance=2000 * np.finfo(dtype).eps)


def test_a_failure_is_nan_in_its_own_matrix_alone(run_jax):
    def everything(a):
        return (
            jnp.linalg.cholesky(a)[:, 1, 0],
            jnp.linalg.eigh(a)[0],
            jnp.linalg.eig(a)[1],
            jnp.linalg.svd(a)[0],
            linalg.svd(a, algorithm=linalg.SvdAlgorithm.QR)[1],
            linalg.schur(a)[0],
        )

    a = np.stack([np.eye(30, dtype=np.complex64)] * 4)
    a[0, 1, 0], a[1, 5, 2] = np.nan, np.inf
    a[2, 3, 1] = a[2, 3, 2] = 3e38 + 3e38j
    for result in run_jax(everything, a):
        assert np.isnan(result[:2]).all()
        assert np.isfinite(result[3]).all()


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_no_finite_input_makes_lapack_exit(run_jax, dtype):
    """The matrices are large enough for its blocked and its divide-and-conquer paths."""

    def everything(a):
        spectra = [linalg.eigh(a, symmetrize_input=False), linalg.eig(a), linalg.schur(a)]
        return linalg.svd(a[..., :27], full_matrices=False)[1], spectra, linalg.svd(a[:, :27])

    limits, a = np.finfo(dtype), random(dtype, 70, 70)
    a /= abs(a).max()
    graded = np.logspace(-45, 38, 70, dtype=np.float32)
    scales = [1, 0, limits.max / 2, limits.max, limits.tiny, graded, graded[:, None]]
    values = run_jax(everything, np.stack([a * scale for scale in scales]))[0]
    np.testing.assert_allclose(values[0], np.linalg.svdvals(a[:, :27]), rtol=1e-4)
    assert not values[1].any()


def test_inverse_iteration_finds_eigenvectors(run_jax):
    diagonal, beside = np.full(6, 2.0), np.full(5, -1.0)
    function = partial(jsl.eigh_tridiagonal, key=jax.random.key(0))
    values, vectors = run_jax(function, diagonal, beside)
    matrix = np.diag(diagonal) + np.diag(beside, 1) + np.diag(beside, -1)
    np.testing.assert_allclose((vectors * values) @ vectors.T, matrix, atol=1e-10)


def test_empty_matrices(agree):
    def everything(wide, tall, none):
        return linalg.lu(wide), linalg.lu(tall), jsl.qr(wide, pivoting=True), lax.linalg.eigh(none)

    agree(everything, np.ones((0, 3)), np.ones((3, 0)), np.ones((0, 2, 2)), tolerance=0)


def test_the_exported_kalman_filter(kiln, root, tmp_path):
    folder = root.parent / "shared" / "exports" / "kalman_lapack"
    if not folder.is_dir():
        pytest.skip(f"{folder} is absent")
    kiln("run", folder / "program.mlir", "-i", folder / "inputs.npz", "-o", tmp_path / "out.npz")
    got = np.load(tmp_path / "out.npz")
    for name, expected in np.load(folder / "expected.npz").items():
        np.testing.assert_allclose(got[name], expected, rtol=1e-4, atol=1e-5)


def call(target, operands, results, attributes=""):
    """A program that is one custom call. Types are written as in `2x2xf32 i32`."""
    operands, results = ([f"tensor<{t}>" for t in types.split()] for types in (operands, results))
    arguments = ", ".join(f"%a{i}: {t}" for i, t in enumerate(operands))
    uses = ", ".join(f"%a{i}" for i in range(len(operands)))
    returned = ", ".join(f"%r#{i}" for i in range(len(results)))
    operands, outputs = ", ".join(operands), ", ".join(results)
    return f"""func.func @main({arguments}) -> ({outputs}) {{
      %r:{len(results)} = stablehlo.custom_call @{target}({uses}) {{{attributes}}}
        : ({operands}) -> ({outputs})
      return {returned} : {outputs} }}"""


def config(**options):
    entries = (f"{k} = {ord(v) if isinstance(v, str) else v} : i32" for k, v in options.items())
    return f"mhlo.backend_config = {{{', '.join(entries)}}}"


TRSM = config(side="L", uplo="L", trans_x="N", diag="N")


@pytest.mark.parametrize(
    ("program", "inputs", "expected"),
    [
        (call("Qr", "2x1xf32", "2x1xf32 1xf32"), ["[[3], [4]]"], [[[-5], [0.5]], [1.6]]),
        (
            call("ProductOfElementaryHouseholderReflectors", "2x1xf64 1xf64", "2x1xf64"),
            ["[[-5], [0.5]]", "[1.6]"],
            [[[-0.6], [-0.8]]],
        ),
        (
            call("Eigh", "2x2xf32", "2x2xf32 2xf32", 'backend_config = "0,1,100,1e-6"'),
            ["[[1, 0], [nan, 2]]"],
            [np.eye(2), [1, 2]],
        ),
        (
            call("lapack_dtrsm_ffi", "2x1x1xf64 2x1x1xf64 f64", "2x1x1xf64", TRSM),
            ["2", "[[[4]], [[8]]]", "3"],
            [[[[6]], [[12]]]],
        ),
    ],
    ids=["Qr", "Householder", "Eigh", "scaled trsm"],
)
def test_the_calls_of_other_exports(kiln, tmp_path, program, inputs, expected):
    kiln("run", "-", *(f"--input={i}" for i in inputs), "-o", tmp_path / "out.npz", input=program)
    for got, wanted in zip(np.load(tmp_path / "out.npz").values(), expected, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-6)


@pytest.mark.parametrize(
    ("target", "operands", "results", "attributes", "message"),
    [
        ("sgetrf", "", "i32", "", "no operands"),
        ("sgetrf", "2x2xf32", "2x2xf32", "", "gives 3 results"),
        ("sgetrf", "2x2xf64", "2x2xf64 2xi32 i32", "", "operand 0 cannot be f64[2,2]"),
        ("sgetrf", "2xf32", "2xf32 2xi32 i32", "", "operand 0"),
        ("sgetrf", "2x3xf32", "2x3xf32 3xi32 i32", "", "result 1"),
        ("sgetrf", "5x2x2xf32", "5x2x2xf32 5x2xi32 4xi32", "", "result 2"),
        ("spotrf", "2x3xf32", "2x3xf32 i32", config(uplo="L"), "operand 0"),
        ("spotrf", "2x2xf32", "2x2xf32 i32", "", "lacks the attribute uplo"),
        ("spotrf", "2x2xf32", "2x2xf32 i32", config(uplo="X"), "uplo cannot be 88"),
        ("spotrf", "2x2xf32", "2x2xf32 i32", config(uplo=0), "uplo cannot be 0"),
        ("strsm", "2x2xf32 3x2xf32", "3x2xf32", TRSM, "do not fit together"),
        ("sorgqr", "2x3xf32 2xf32", "2x3xf32", "", "wider"),
        ("sorgqr", "3x2xf32 3xf32", "3x2xf32", "", "more reflectors"),
        ("sgehrd", "2x2xf32", "2x2xf32 1xf32 i32", config(low=1, high=3), "low and high"),
        ("sgesdd", "3x2xf32", "3x2xf32 2xf32 3x2xf32 2x2xf32 i32", config(mode="A"), "its mode"),
    ],
)
def test_what_lapack_would_exit_on_is_an_error(
    kiln, target, operands, results, attributes, message
):
    program = call(f"lapack_{target}_ffi", operands, results, attributes)
    error = kiln("run", "-", "--random", input=program, status=1).stderr
    assert f"lapack_{target}_ffi" in error
    assert message in error


@pytest.mark.parametrize(
    ("library", "message"), [("./absent.so", "install liblapack3"), ("libm.so.6", "has no sgeqrf_")]
)
def test_a_missing_library_is_named(kiln, library, message):
    program = call("Qr", "2x2xf32", "2x2xf32 2xf32")
    environment = os.environ | {"KILN_LAPACK": library}
    assert message in kiln("run", "-", "--random", input=program, env=environment, status=1).stderr
