"""Solves differential equations with Diffrax: an ODE with its gradient, and a stiff one."""

import json
from typing import Any

import diffrax
import jax
import jax.numpy as jnp


def predator_and_prey(_: object, y: jax.Array, rates: jax.Array) -> jax.Array:
    meetings = y[0] * y[1]
    return jnp.stack([rates[0] * y[0] - rates[1] * meetings, rates[2] * meetings - rates[3] * y[1]])


def reactions(_: object, y: jax.Array, rates: jax.Array) -> jax.Array:
    """Robertson's kinetics."""
    slow, fast, medium = rates * jnp.stack([y[0], y[1] ** 2, y[1] * y[2]])
    return jnp.stack([medium - slow, slow - fast - medium, fast])


def solve(
    field: Any,  # noqa: ANN401
    solver: diffrax.AbstractSolver[Any],
    start: jax.Array,
    rates: jax.Array,
) -> jax.Array:
    solution = diffrax.diffeqsolve(
        diffrax.ODETerm(field),
        solver,
        t0=0,
        t1=20,
        dt0=None,
        y0=start,
        args=rates,
        saveat=diffrax.SaveAt(ts=jnp.linspace(1, 20, 20)),
        stepsize_controller=diffrax.PIDController(rtol=1e-9, atol=1e-11),
    )
    return jnp.asarray(solution.ys)


def mean_prey(rates: jax.Array) -> jax.Array:
    starts = jnp.linspace(jnp.array([1.0, 1.0]), jnp.array([3.0, 2.0]), 32)
    paths = jax.vmap(lambda start: solve(predator_and_prey, diffrax.Tsit5(), start, rates))(starts)
    return paths[..., 0].mean()


def main() -> None:
    jax.config.update("jax_enable_x64", True)
    prey, gradient = jax.jit(jax.value_and_grad(mean_prey))(jnp.array([1.5, 1.0, 1.0, 3.0]))
    stiff = solve(
        reactions, diffrax.Kvaerno5(), jnp.array([1.0, 0, 0]), jnp.array([0.04, 3e7, 1e4])
    )
    results = {"prey": prey.tolist(), "gradient": gradient.tolist(), "stiff": stiff.tolist()}
    print(json.dumps({"platform": jax.default_backend(), **results}))


if __name__ == "__main__":
    main()
