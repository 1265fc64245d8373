"""`kiln run` under mpirun: names, CPUs, files, and how a job ends."""

import json
import os
import re
import sys

import numpy as np
import pytest

SCALAR = "tensor<i32>"
ADD = (
    f"({{ ^bb0(%p: {SCALAR}, %q: {SCALAR}):\n%s = stablehlo.add %p, %q : {SCALAR}\n"
    f"stablehlo.return %s : {SCALAR} }})"
)


def collective(name="all_reduce", groups="[[0, 1, 2]]", kind=SCALAR, result="%y"):
    rows = json.loads(groups)
    attribute = f"replica_groups = dense<{groups}> : tensor<{len(rows)}x{len(rows[0])}xi64>"
    region = ADD if name == "all_reduce" else ""
    return f'{result} = "stablehlo.{name}"(%x) {region} {{{attribute}}} : ({kind}) -> {kind}\n'


def main(body, kind=SCALAR):
    return f"func.func @main(%x: {kind}) -> {kind} {{\n{body}return %y : {kind}\n}}"


NEGATE = main(f"%y = stablehlo.negate %x : {SCALAR}\n")
ONLY_ASKS = main(
    "%id = stablehlo.replica_id : tensor<ui32>\n"
    f"%y = stablehlo.convert %id : (tensor<ui32>) -> {SCALAR}\n"
)


@pytest.fixture
def run(kiln_path, tmp_path):
    """run(mpirun, programs, *arguments) gives each rank its own program."""

    def start(mpirun, programs, *arguments, **options):
        for rank, text in enumerate(programs):
            (tmp_path / f"{rank}.mlir").write_text(text)
        command = [kiln_path, "run", tmp_path / "{rank}.mlir", *arguments]
        return mpirun(len(programs), *command, **options)

    return start


def reports(mpirun, ranks, tmp_path, *command, **options):
    """Each rank's JSON, kept apart so that they do not interleave."""
    script = f'"$@" --json > {tmp_path}/$OMPI_COMM_WORLD_RANK$PMI_RANK.json'
    mpirun(ranks, "sh", "-c", script, "sh", *command, **options)
    return [json.loads((tmp_path / f"{rank}.json").read_text()) for rank in range(ranks)]


def test_ranks_are_replicas_with_files_of_their_own(run, mpirun, tmp_path):
    for rank in range(3):
        np.save(tmp_path / f"in{rank}.npy", np.int32(10**rank))
    files = ["-i", tmp_path / "in{rank}.npy", "-o", tmp_path / "out{rank}.npy"]
    run(mpirun, [main(collective(groups="[[0, 2], [1, -1]]"))] * 3, *files)
    assert [np.load(tmp_path / f"out{rank}.npy") for rank in range(3)] == [101, 10, 101]


def test_the_module_says_how_many_partitions(run, open_mpi, tmp_path):
    module = "module attributes {mhlo.num_replicas = 2 : i32, mhlo.num_partitions = 2 : i32} {%s}"
    run(open_mpi, [module % ONLY_ASKS] * 4, "-i", "0", "-o", tmp_path / "{rank}.npy")
    assert [np.load(tmp_path / f"{rank}.npy") for rank in range(4)] == [0, 0, 1, 1]
    job = run(open_mpi, [module % ONLY_ASKS] * 3, "-i", "0", fails=True)
    assert "3 ranks do not make rows of 2 partitions" in job.stderr


def test_mpi_is_loaded_only_for_collectives(run, open_mpi):
    job = run(open_mpi, [NEGATE] * 2, "-i", "1", options=["-x", "LD_DEBUG=files"])
    assert "libhwloc" in job.stderr
    assert "libmpi" not in job.stderr
    job = run(open_mpi, [ONLY_ASKS] * 2, "-i", "1", fails=True, KILN_MPI="/absent/libmpi.so")
    assert "MPI cannot be opened (/absent/libmpi.so" in job.stderr


def test_another_launchers_mpi_is_refused(run, open_mpi):
    wrong = {"KILN_MPI": "libmpich.so.12", "UCX_TLS": "self,posix"}
    job = run(open_mpi, [ONLY_ASKS] * 2, "-i", "1", fails=True, **wrong)
    assert "the launcher started 2 ranks, but MPI sees only this one" in job.stderr


def cpus_of(device):
    spans = re.findall(r"(\d+)(?:-(\d+))?", device["description"].rsplit("CPU", 1)[1])
    return {cpu for first, last in spans for cpu in range(int(first), int(last or first) + 1)}


def test_ranks_take_their_names_and_divide_the_host(mpirun, kiln_path, tmp_path):
    host = os.sched_getaffinity(0)
    unbound = ["--bind-to", "none"]
    listed = reports(mpirun, 2, tmp_path, kiln_path, "devices", options=unbound)
    first, second = (devices[0] for devices in listed)
    assert first["name"] == "/job:worker/replica:0/task:0/device:CPU:0"
    assert second["name"] == "/job:worker/replica:0/task:1/device:CPU:0"
    assert cpus_of(first) | cpus_of(second) == host
    assert len(host) < 2 or not cpus_of(first) & cpus_of(second)
    assert first["threads"] + second["threads"] <= max(len(host), 2)

    listed = reports(
        mpirun, 2, tmp_path, kiln_path, "devices", "--no-rank-binding", options=unbound
    )
    assert [cpus_of(devices[0]) for devices in listed] == [host, host]


def test_a_binding_that_is_there_stays(open_mpi, kiln_path, tmp_path):
    last = max(os.sched_getaffinity(0))
    command = ["taskset", "-c", last, kiln_path, "devices"]
    listed = reports(open_mpi, 2, tmp_path, *command, options=["--bind-to", "none"])
    assert [cpus_of(devices[0]) for devices in listed] == [{last}, {last}]


@pytest.mark.parametrize("platforms", ["", "kiln"])
def test_a_jax_job_is_bound_only_if_it_runs_on_kiln(open_mpi, root, kiln_path, platforms):
    script = "import jax, os; jax.devices('kiln'); print(len(os.sched_getaffinity(0)))"
    job = open_mpi(
        2,
        *["sh", "-c", '[ $OMPI_COMM_WORLD_RANK = 1 ] || exec "$@"', "sh"],
        *[sys.executable, "-c", script],
        options=["--bind-to", "none"],
        PYTHONPATH=str(root / "python"),
        KILN_LIBRARY=str(kiln_path.with_name("libkiln.so")),
        JAX_PLATFORMS=platforms,
    )
    host = len(os.sched_getaffinity(0))
    assert (int(job.stdout) == host) == (not platforms or host == 1)


def test_ranks_take_the_gpus_in_turn(open_mpi, kiln_path, tmp_path):
    """The GPUs are the stand-in driver's two."""
    program = tmp_path / "sum.mlir"
    program.write_text(main(collective(result="%z") + f"%y = stablehlo.negate %z : {SCALAR}\n"))
    command = [kiln_path, "run", program, "-i", "2", "--device=gpu", "-o", tmp_path / "{rank}.npy"]
    driver = str(kiln_path.parent / "stand-in")
    ran = reports(
        open_mpi, 3, tmp_path, *command, LD_LIBRARY_PATH=driver, CUDA_VISIBLE_DEVICES="0,1"
    )
    assert [r["device"].split("/", 3)[3] for r in ran] == [
        f"task:{rank}/device:GPU:{rank % 2}" for rank in range(3)
    ]
    assert [np.load(tmp_path / f"{rank}.npy") for rank in range(3)] == [-6] * 3


def test_a_failed_rank_ends_the_job_with_its_own_error(run, mpirun, tmp_path):
    for rank in 0, 2:
        np.save(tmp_path / f"in{rank}.npy", np.int32(1))
    job = run(mpirun, [main(collective())] * 3, "-i", tmp_path / "in{rank}.npy", fails=True)
    complaints = re.findall(r"kiln: .*", job.stderr)
    assert complaints
    assert all("in1.npy" in line for line in complaints)
    assert "arr_0" not in job.stdout


def test_a_rank_that_arrives_after_the_others_have_exited_gives_their_error(
    mpirun, kiln_path, tmp_path
):
    """The shells hide the exits, as srun does without -K. Rank 2's input comes after those."""
    (tmp_path / "sum.mlir").write_text(main(collective()))
    np.save(tmp_path / "in0.npy", np.int32(1))
    os.mkfifo(tmp_path / "in2.npy")
    script = f"""cd {tmp_path}; rank=$OMPI_COMM_WORLD_RANK$PMI_RANK
        await() {{ until [ -e $1.ended ]; do sleep 0.1; done; }}
        "$@" 2> $rank.log; touch $rank.ended
        [ $rank = 0 ] && await 1 && cat in0.npy > in2.npy
        await 2; exit 1"""
    command = [kiln_path, "run", "sum.mlir", "-i", "in{rank}.npy"]
    mpirun(3, "sh", "-c", script, "sh", *command, fails=True)
    assert "rank 1 failed: in1.npy" in (tmp_path / "2.log").read_text()


def test_a_failure_ends_ranks_that_never_listen(run, mpirun):
    endless = main(
        collective(result="%z") + f"%y = stablehlo.while(%v = %z) : {SCALAR}\n"
        "cond { %t = stablehlo.constant dense<true> : tensor<i1>\n"
        "  stablehlo.return %t : tensor<i1> }\n"
        f"do {{ stablehlo.return %v : {SCALAR} }}\n"
    )
    failing = main(collective(result="%z") + collective(groups="[[0, 7]]"))
    job = run(mpirun, [endless, failing, endless], "-i", "1", fails=True)
    assert "it names replica 7" in job.stderr


def test_a_killed_rank_ends_the_job(open_mpi, kiln_path, tmp_path):
    program = tmp_path / "sum.mlir"
    program.write_text(main(collective()))
    # The last rank joins, and is killed as soon as it opens its input.
    os.mkfifo(tmp_path / "in2.npy")
    for rank in 0, 1:
        np.save(tmp_path / f"in{rank}.npy", np.int32(1))
    killer = (
        f'[ $OMPI_COMM_WORLD_RANK = 2 ] && (exec 3> {tmp_path}/in2.npy; kill -9 $$) & exec "$@"'
    )
    command = [kiln_path, "run", program, "-i", tmp_path / "in{rank}.npy"]
    job = open_mpi(3, "sh", "-c", killer, "sh", *command, fails=True)
    assert "signal 9" in job.stdout + job.stderr


VECTOR = "tensor<100000xi32>"
STANDOFFS = {
    "one has ended": (
        [main(collective()), ONLY_ASKS, main(collective())],
        r"rank 1 has ended, but rank [02] waits for it at stablehlo.all_reduce on line 2",
    ),
    "another order of members": (
        [main(collective())] * 2 + [main(collective(groups="[[2, 1, 0]]"))],
        r"rank \d is at another collective than rank \d: stablehlo.all_reduce on line 2",
    ),
    "a longer message": (
        [
            main(collective("collective_broadcast", "[[0, 1]]", VECTOR), VECTOR),
            main(collective("collective_broadcast", "[[0, 1]]")),
        ],
        r"rank 0 is at another collective than rank 1",
    ),
    "a circle": (
        [main(collective("collective_broadcast", f"[[{(r + 1) % 3}, {r}]]")) for r in range(3)],
        r"rank \d waits for rank \d, while rank \d waits for it at another collective",
    ),
}


@pytest.mark.parametrize("case", STANDOFFS)
def test_ranks_that_can_never_meet_say_so(run, mpirun, case):
    programs, message = STANDOFFS[case]
    job = run(mpirun, programs, "--random", "--interpret", fails=True)
    assert re.search(message, job.stderr), job.stderr


def test_an_application_keeps_control_of_its_mpi(mpirun, kiln_path):
    owner = kiln_path.parent / "tests" / "ranks" / f"ranks_owner_{mpirun.name}"
    assert mpirun(3, owner).stdout.count("finalised") == 3
