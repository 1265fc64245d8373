"""kiln and jaxlib read each other's text."""

from pathlib import Path

import jax
import jax.numpy as jnp
import pytest
from jax.extend.mlir import ir
from jax.interpreters import mlir

EVERY_OP = Path(__file__).with_name("every_op.mlir").read_text()
RARER_OPS = Path(__file__).with_name("rarer_ops.mlir").read_text()


def exported():
    def step(carry, x):
        return jnp.tanh(carry @ weights + x), jnp.argmax(carry, axis=1)

    def model(state, xs, mask_seed):
        carry, best = jax.lax.scan(step, state["h"], xs)
        return {
            "sorted": jnp.sort(carry).cumsum(1),
            "best": best[:, mask_seed],
            "mask": mask ^ True,
        }

    weights = jnp.arange(256.0).reshape(16, 16) / 7
    mask = jnp.arange(200) % 3 == 0
    lowered = jax.jit(model).lower({"h": jnp.ones((2, 16))}, jnp.ones((5, 2, 16)), 1)
    return lowered.as_text(debug_info=True)


def through_jaxlib(text, generic):
    with mlir.make_ir_context():
        module = ir.Module.parse(text)
        assert module.operation.verify()
        return module.operation.get_asm(print_generic_op_form=generic, enable_debug_info=True)


@pytest.fixture
def through_kiln(kiln, tmp_path):
    def run(text):
        path = tmp_path / "program.mlir"
        path.write_text(text)
        return kiln("compile", "--emit", "ir", path).stdout

    return run


@pytest.fixture(
    params=[lambda: EVERY_OP, lambda: RARER_OPS, exported],
    ids=["every_op", "rarer_ops", "exported"],
)
def source(request):
    return request.param()


@pytest.mark.parametrize("generic", [False, True], ids=["pretty", "generic"])
def test_jaxlib_reads_what_kiln_prints_and_keeps_its_meaning(through_kiln, source, generic):
    printed = through_kiln(source)
    assert through_kiln(through_jaxlib(printed, generic)) == printed


@pytest.mark.parametrize("generic", [False, True], ids=["pretty", "generic"])
def test_kiln_reads_a_program_as_jaxlib_does(through_kiln, source, generic):
    assert through_kiln(through_jaxlib(source, generic)) == through_kiln(source)
