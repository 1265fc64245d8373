"""jnp.linalg and jax.scipy.linalg, beside XLA:CPU."""

import jax
import jax.numpy as jnp
import jax.scipy.linalg as jsl
import numpy as np
import pytest
from jax import lax

la = jnp.linalg


def definite(a):
    return a @ a.conj().T + jnp.eye(len(a), dtype=a.dtype)


def bands(a):
    return jnp.diag(a[::-1]).at[0].set(0), jnp.diag(a) + 9, a[0].at[-1].set(0)


def schur(a):
    """Libraries may choose different rotations, so this gives only what they must agree on."""
    t, z = jsl.schur(a)
    return jnp.diag(t), jnp.tril(t, -2), z @ t @ z.conj().T, z @ z.conj().T


# Each takes a square matrix.
CASES = {
    "cholesky": lambda a: la.cholesky(definite(a)),
    "cholesky_of_indefinite": lambda a: la.cholesky(-definite(a)),
    "cho_solve": lambda a: jsl.cho_solve(jsl.cho_factor(definite(a)), a),
    "cond": la.cond,
    "det": lambda a: (la.det(a), la.slogdet(a)),
    "eig": la.eig,
    "eigh": lambda a: (la.eigh(definite(a)), la.eigvalsh(definite(a))),
    "expm": lambda a: jsl.expm(a / 4),
    "hessenberg": lambda a: jsl.hessenberg(a, calc_q=True),
    "inv": la.inv,
    "lstsq": lambda a: la.lstsq(a[:, :3], a[0])[0],
    "lu": lambda a: (jsl.lu(a[:3]), jsl.lu_solve(jsl.lu_factor(a), a[0])),
    "pinv": lambda a: (la.pinv(a[:3]), la.matrix_rank(a)),
    "polar": lambda a: jsl.polar(a, method="svd"),
    "qr": lambda a: (la.qr(a[:, :3], "complete"), la.qr(a[:2])),
    "qr_with_pivots": lambda a: jsl.qr(a, pivoting=True),
    "schur": schur,
    "solve": lambda a: la.solve(a, a.T),
    "solve_triangular": lambda a: jsl.solve_triangular(definite(a), a, trans=2, lower=True),
    "sqrtm": lambda a: jsl.sqrtm(definite(a)),
    "svd": lambda a: (la.svd(a[:3]), la.svdvals(a), la.svd(a[:, :2], full_matrices=False)),
    "tridiagonal": lambda a: lax.linalg.tridiagonal(definite(a)),
    "tridiagonal_solve": lambda a: lax.linalg.tridiagonal_solve(*bands(a), a),
    "gradient": jax.grad(lambda a: (la.svdvals(a).sum() + la.solve(a, a.T).sum()).real),
}
TYPES = [np.float32, np.complex128, np.float64, np.complex64]


@pytest.mark.parametrize("name", CASES)
def test_a_batch_agrees_with_xla(name, on_kiln, full):
    for dtype in TYPES if full else [TYPES[list(CASES).index(name) % len(TYPES)]]:
        compare(name, dtype, on_kiln)


def compare(name, dtype, on_kiln):
    real, imaginary = np.random.default_rng(1).normal(size=(2, 2, 5, 5))
    matrices = (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)
    function = jax.jit(jax.vmap(CASES[name]))
    with jax.enable_x64(True):
        ours, theirs = (
            jax.tree.leaves(function(jax.device_put(matrices, device)))
            for device in (on_kiln, jax.devices("cpu")[0])
        )
    for got, expected in zip(ours, theirs, strict=True):
        assert got.devices() == {on_kiln}
        largest = np.max(np.abs(np.nan_to_num(np.asarray(expected))))
        np.testing.assert_allclose(
            got, expected, 0, 200 * np.finfo(dtype).eps * largest, strict=True
        )
