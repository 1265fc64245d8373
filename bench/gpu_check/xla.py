"""XLA's side. It runs in a process of its own, which is replaced if it crashes or hangs."""

import contextlib
import multiprocessing
import os
import statistics
import time
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from gpu_check.cases import CASES
from gpu_check.steps import Deadline, StepError

# The same as in gpu.c.
BATCH_SECONDS, LONGEST_BATCH, NUM_BATCHES = 0.02, 128, 15


class XlaTiming(NamedTuple):
    compile_ms: float
    run_us: float
    bytes_moved: int


def time_batch(compiled: Any, arguments: Any, launches: int) -> float:  # noqa: ANN401
    start = time.perf_counter()
    for _ in range(launches):
        results = compiled(*arguments)
    jax.block_until_ready(results)
    return (time.perf_counter() - start) / launches


def measure(name: str, small: bool, folder: Path) -> XlaTiming:
    """Leaves program.mlir, inputs.npz and expected.npz in the folder."""
    function, arguments = CASES[name].build(np.random.default_rng(0), small)
    inputs = jax.tree.leaves(arguments)
    np.savez(folder / "inputs.npz", *inputs)
    arguments = jax.device_put(arguments)
    traced = jax.jit(function, keep_unused=True).trace(*arguments)
    # Lowered for CUDA, a program may call XLA's own kernels.
    (folder / "program.mlir").write_text(traced.lower(lowering_platforms=("cpu",)).as_text())

    lowered = traced.lower()
    start = time.perf_counter()
    compiled = lowered.compile()
    compile_ms = 1e3 * (time.perf_counter() - start)
    results = [np.asarray(result) for result in jax.tree.leaves(compiled(*arguments))]
    np.savez(folder / "expected.npz", *results)

    launches = min(int(BATCH_SECONDS / time_batch(compiled, arguments, 1)) + 1, LONGEST_BATCH)
    batches = [time_batch(compiled, arguments, launches) for _ in range(NUM_BATCHES)]
    moved = sum(array.nbytes for array in [*inputs, *results])
    return XlaTiming(compile_ms, 1e6 * statistics.median(batches), moved)


def warm_up() -> None:
    """Keeps the start-up of XLA and of its libraries out of the first compile times."""
    image = np.ones((1, 4, 8, 8), np.float32)
    jax.jit(lambda x: jax.lax.conv(x @ x, x, (1, 1), "SAME"))(image).block_until_ready()


def serve(platform: str, requests: Connection) -> None:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # kiln needs the GPU too
    jax.config.update("jax_platforms", platform)
    jax.config.update("jax_enable_compilation_cache", False)
    jax.config.update("jax_default_matmul_precision", "highest")  # kiln's f32 is never TF32
    doing = f"JAX cannot start its {platform} platform: "
    try:
        jax.devices()
        doing = ""
        with contextlib.suppress(RuntimeError):  # only a case that needs cuDNN should fail for it
            warm_up()
        while True:
            requests.send(measure(*requests.recv()))
    except Exception as error:
        requests.send(f"{doing}{error!r}")


class Xla:
    """XLA on one platform. The process starts when it is first needed."""

    def __init__(self, platform: str) -> None:
        self.platform = platform
        self.process: multiprocessing.process.BaseProcess | None = None

    def measure(self, name: str, small: bool, folder: Path, deadline: Deadline) -> XlaTiming:
        seconds = deadline.for_step()
        if not self.process:
            spawning = multiprocessing.get_context("spawn")
            self.requests, theirs = spawning.Pipe()
            self.process = spawning.Process(target=serve, args=(self.platform, theirs), daemon=True)
            self.process.start()
            theirs.close()
        try:
            self.requests.send((name, small, folder))
            answer = self.requests.recv() if self.requests.poll(seconds) else "it timed out"
        except (EOFError, OSError):
            answer = "it crashed"
        if isinstance(answer, XlaTiming):
            return answer
        self.stop()
        raise StepError(f"XLA on {self.platform}: {answer}")

    def stop(self) -> None:
        if self.process:
            self.process.kill()
            self.process.join()
        self.process = None
