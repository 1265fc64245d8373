"""Threads, signals, forks and exits, mostly in interpreters of their own."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from samples import binary

# `await_launch` returns once another thread is in a launch, which needs that to have let go of the
# GIL.
ENDLESS = """
    context = kiln.Context()
    count = context.compile(COUNT)

    def await_launch(thread):
        clock = time.pthread_getcpuclockid(thread.ident)
        begun = time.clock_gettime(clock)
        while time.clock_gettime(clock) < begun + 0.05:
            time.sleep(0.01)

    def interrupt():
        await_launch(threading.main_thread())
        os.kill(os.getpid(), signal.SIGINT)

    def count_until_interrupted():
        limit = np.array(-1)
        threading.Thread(target=interrupt).start()
        try:
            count(limit)
        except KeyboardInterrupt:
            print("interrupted", int(count(5)[0]), flush=True)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    count(1)
"""


def test_threads_share_executables_and_tensors(context):
    x = context.tensor(np.ones(8, np.float32))

    def work(start):
        add = context.compile(binary(), donate=[0])
        state = np.full(8, start, np.float32)
        for _ in range(500):
            (state,) = add(state, x)
        return state.numpy()[0]

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(work, range(8))) == list(range(500, 508))
    assert context.cache_stats().compiles == 1


def test_ctrl_c_stops_a_launch_each_time_and_in_a_child(script):
    printed = script(
        ENDLESS,
        """
        count_until_interrupted()
        signal.signal(signal.SIGINT, signal.default_int_handler)  # as a notebook does for each cell
        time.sleep(0.05)
        count_until_interrupted()
        if not os.fork():
            count_until_interrupted()
            os._exit(0)
        os.wait()
        """,
    )
    assert printed == ["interrupted", "5"] * 3


def test_ctrl_c_stops_a_launch_after_jax_has_started_the_plugin(script):
    printed = script(
        """
        signal.signal(signal.SIGINT, signal.default_int_handler)
        os.environ["JAX_PLATFORMS"] = "kiln"
        import jax

        print(jax.default_backend())
        """,
        ENDLESS.replace("    signal.signal(signal.SIGINT, signal.default_int_handler)\n", ""),
        "count_until_interrupted()",
    )
    assert printed == ["kiln", "interrupted", "5"]


def test_ctrl_c_elsewhere_spoils_no_later_launch(script):
    printed = script(
        ENDLESS,
        """
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            print(int(count(7)[0]))
        """,
    )
    assert printed == ["7"]


def test_a_launch_goes_on_under_the_applications_own_handler(script):
    """The signal arrives during a launch that is sure to be running, since it never ends."""
    printed = script(
        ENDLESS,
        """
        def watch():
            interrupt()
            await_launch(threading.main_thread())
            print("running", flush=True)
            os._exit(0)

        signal.signal(signal.SIGINT, lambda *_: print("handled"))
        time.sleep(0.05)
        threading.Thread(target=watch).start()
        count(np.array(-1))
        """,
    )
    assert printed == ["running"]


def test_a_tensor_that_a_thread_reads_is_not_donated_and_the_process_still_ends(script):
    printed = script(
        ENDLESS,
        """
        limit = context.tensor(-1)
        thread = threading.Thread(target=count, args=[limit], daemon=True)
        thread.start()
        await_launch(thread)
        try:
            context.compile(COUNT, donate=[0])(limit)
        except kiln.FailedPreconditionError:
            print("refused", int(limit))
        """,
    )
    assert printed == ["refused", "-1"]


def test_the_process_ends_cleanly_while_daemons_compile(script):
    printed = script("""
        context = kiln.Context(no_cache=True)

        def work():
            while True:
                context.compile(binary())

        for _ in range(2):
            threading.Thread(target=work, daemon=True).start()
        while context.events()["compile"] < 3:
            time.sleep(0.01)
        print("done")
    """)
    assert printed == ["done"]


@pytest.mark.parametrize("flags", ["", "compile_policy='async'"])
def test_a_child_may_merely_release_what_its_parent_made(script, flags):
    printed = script(f"""
        x = np.ones(LARGE, np.float32)
        context = kiln.Context(threads=3, {flags})
        add = context.compile(binary(type_="?xf32"))
        (y,) = add(x, x)
        if not os.fork():
            del context, add, y
            raise SystemExit(0)
        print(os.wait()[1], add(x, y)[0].numpy().min())
    """)
    assert printed == ["0", "3.0"]


def test_children_of_multiprocessing_launch_and_compile(script):
    printed = script("""
        import multiprocessing

        x = np.ones(LARGE, np.float32)
        context = kiln.Context(threads=3)
        add = context.compile(binary(type_=f"{LARGE}xf32"))
        (two,) = add(x, x)

        def work(number):
            multiply = context.compile(binary("multiply", f"{LARGE}xf32"))
            (result,) = multiply(add(two, x * number)[0], two)
            return result, len(os.listdir("/proc/self/task"))

        with multiprocessing.get_context("fork").Pool(2) as children:
            for result, threads in children.map(work, range(3)):
                print(*set(result.numpy()[::999]), threads)
        print(context.compile(binary("multiply", f"{LARGE}xf32")).info.cache)
    """)
    assert printed == ["4.0", "3", "6.0", "3", "8.0", "3", "disk"]


def test_a_fork_finds_no_lock_held_by_another_thread(script):
    printed = script("""
        context = kiln.Context(no_disk_cache=True)
        size, is_done = 1, False

        def compile_next():
            return context.compile(binary(type_=f"{size}xi32"))

        def work():
            global size
            while not is_done:
                size += 1
                compile_next()

        thread = threading.Thread(target=work)
        thread.start()
        for _ in range(10):
            if not os.fork():
                signal.alarm(200)
                x = np.ones(size, np.int32)
                os._exit(int(compile_next()(x, x)[0].numpy()[-1]))
            print(os.waitstatus_to_exitcode(os.wait()[1]))
        is_done = True
    """)
    assert printed == ["2"] * 10


@pytest.mark.parametrize("first", ["kiln", "others"])
def test_kiln_compiles_beside_other_copies_of_llvm(python, root, first):
    python(root / "tests/install/neighbours.py", first)
