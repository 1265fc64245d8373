"""Processes that want one program together compile it once."""

import json
import signal
import subprocess
import time
from pathlib import Path

import pytest

CROWD = 32
ACTIVATIONS = ["tanh", "sine", "cosine", "logistic", "exponential_minus_one", "abs"]


@pytest.fixture
def program(layers):
    return Path(layers("model.mlir", *ACTIVATIONS))


@pytest.fixture
def start(kiln_path):
    """Starts a run that waits for its program on the standard input."""
    started = []

    def start_run(name, *flags):
        files = ["-o", f"{name}.npy", "--trace", f"{name}.json"]
        command = [kiln_path, "run", "-", "--random", "--json", *files, *flags]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        started.append(subprocess.Popen(command, **pipes))
        return started[-1]

    yield start_run
    for process in started:
        with process:
            process.kill()


def release(processes, program):
    """Lets them all go at once, when each has got as far as creating its trace."""
    for process in processes:
        trace = Path(process.args[process.args.index("--trace") + 1])
        wait_until(trace.exists)
        process.stdin.write(program.read_bytes())
        process.stdin.flush()
    for process in processes:
        process.stdin.close()


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.0005)


def finish(processes):
    """Checks that all succeed quietly with one result, and returns where each got its code."""
    for process in processes:
        assert (process.wait(timeout=300), process.stderr.read()) == (0, b"")
    results = {Path(p.args[p.args.index("-o") + 1]).read_bytes() for p in processes}
    assert len(results) == 1
    reports = [json.load(process.stdout) for process in processes]
    assert all(r["events"]["compile"] == (r["cache"] == "compiled") for r in reports)
    return sorted(r["cache"] for r in reports)


@pytest.fixture
def frozen_compiler(start, program, kiln):
    """A process that is stopped in the middle of compiling the program."""
    for attempt in range(50):
        process, trace = start(f"victim{attempt}"), Path(f"victim{attempt}.json")
        release([process], program)
        wait_until(lambda trace=trace: '"kernel_compile"' in trace.read_text())
        process.send_signal(signal.SIGSTOP)
        status = Path(f"/proc/{process.pid}/stat")
        wait_until(lambda p=process, s=status: p.poll() is not None or ") T " in s.read_text())
        if '"compile"' not in trace.read_text():
            return process
        process.send_signal(signal.SIGCONT)  # it was too quick
        process.wait()
        kiln("cache", "clear")
    pytest.fail("no process could be caught compiling")


def test_a_crowd_compiles_once(start, program):
    crowd = [start(i) for i in range(CROWD)]
    release(crowd, program)
    assert finish(crowd) == ["compiled"] + ["disk"] * (CROWD - 1)


def test_a_crowd_with_many_spellings_compiles_once(start, layers):
    crowd = [start(i) for i in range(8)]
    for i, process in enumerate(crowd):
        release([process], Path(layers(f"{i}.mlir", *ACTIVATIONS, name=f"x{i}")))
    assert finish(crowd) == ["compiled"] + ["disk"] * 7


def test_one_of_the_crowd_takes_over_from_a_killed_compiler(start, program, frozen_compiler, kiln):
    # The lease would outlast the test, so only the death can end the wait.
    crowd = [start(i, "--cache-lease-ms=3600000") for i in range(CROWD - 1)]
    release(crowd, program)
    time.sleep(0.5)
    assert [process.poll() for process in crowd] == [None] * len(crowd)
    frozen_compiler.kill()
    assert finish(crowd) == ["compiled"] + ["disk"] * (len(crowd) - 1)
    kiln("cache", "verify")


def test_a_hung_compiler_is_replaced_and_does_no_harm_if_it_wakes(
    start, program, frozen_compiler, run, traced
):
    heir = start("heir", "--cache-lease-ms=200")
    release([heir], program)
    assert finish([heir]) == ["compiled"]
    assert "wait" in [event["name"] for event in traced("heir.json")]
    frozen_compiler.send_signal(signal.SIGCONT)
    assert finish([frozen_compiler]) == ["compiled"]
    warm = run(program)
    assert (warm["cache"], warm["result"]) == ("disk", Path("heir.npy").read_bytes())


def test_a_process_that_may_not_compile_waits_for_nobody(program, frozen_compiler, kiln):
    refused = kiln(
        "run", program, "--random", "--require-cached", "--cache-lease-ms=3600000", status=1
    )
    assert "not in the cache" in refused.stderr
