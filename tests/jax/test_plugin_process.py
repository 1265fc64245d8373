"""What shows only in a process of its own: finding the plugin, flags, caches, signals and GPUs."""

import signal
import subprocess
import sys
import time

import pytest

PRELUDE = "import jax, jax.numpy as jnp, numpy as np\n"


def test_installing_changes_nothing_by_itself(run_script):
    script = "print(jax.default_backend(), jnp.ones(1).device.platform, jax.devices('kiln'))"
    done = run_script(PRELUDE + script, JAX_PLATFORMS=None, CUDA_VISIBLE_DEVICES="")
    assert done.stdout == "cpu cpu [KilnDevice(CPU:0)]\n"
    assert "kiln" not in done.stderr


def test_a_plugin_that_cannot_start_fails_only_those_who_ask_for_it(run_script):
    script = PRELUDE + "print(jax.default_backend()); jax.devices('kiln')"
    done = run_script(script, status=1, JAX_PLATFORMS=None, KILN_FLAGS="--thread=2")
    assert done.stdout == "cpu\n"
    assert "--threads" in done.stderr


def test_a_remedy_that_jax_has_broken_is_a_warning(run_script):
    script = """
del jax._src.dlpack._DL_DEVICE_TO_PLATFORM
print(jnp.arange(3) + 1)
"""
    done = run_script(PRELUDE + "import jax._src.dlpack" + script)
    assert done.stdout == "[1 2 3]\n"
    assert "kiln has no import through DLPack" in done.stderr


def test_kiln_alone_has_all_but_callbacks(run_script):
    script = """
count = jax.device_count()
host = np.arange(6, dtype="f").reshape(2, 3)
x = jnp.from_dlpack(host)
assert x.device.platform == "kiln" and x.unsafe_buffer_pointer() == host.ctypes.data
assert np.from_dlpack(x).ctypes.data == host.ctypes.data
assert jnp.from_dlpack(host, copy=True).unsafe_buffer_pointer() != host.ctypes.data
assert (np.asarray(jnp.from_dlpack(host.T)) == host.T).all()
print(jnp.linalg.solve(2 * jnp.eye(2), x).tolist(), count)
assert "liblapack" not in open("/proc/self/maps").read()
"""
    variables = {"XLA_FLAGS": "--xla_force_host_platform_device_count=3", "JAX_PLATFORMS": "kiln"}
    done = run_script(PRELUDE + script, **variables)
    assert (done.stdout, done.stderr) == ("[[0.0, 0.5, 1.0], [1.5, 2.0, 2.5]] 3\n", "")


def test_flags_override_defaults_and_options_override_flags(run_script):
    script = """
jax.config.update("jax_num_cpu_devices", 3)
jax.config.update("jax_pjrt_client_create_options", {"require_cached": False})
print(jax.device_count(), np.asarray(jnp.float32(2e-38) * 0.25) > 0)
"""
    flags = "--cpu-device-count=2 --flush-subnormals=false --require-cached"
    assert run_script(PRELUDE + script, KILN_FLAGS=flags).stdout == "2 True\n"


def test_nothing_that_jaxlib_offers_aborts(run_script):
    """jaxlib ends the process if some of a plugin's functions fail. Exceptions are welcome.

    No array is deleted: jaxlib 0.10 then crashes in several methods, on its own CPU too.
    """
    script = """
import contextlib
x, empty = jnp.ones(3), jnp.ones((0, 2), jnp.int4)
loaded = jax.jit(jnp.sin).lower(x).compile().runtime_executable()
device, token = x.device, jax.jit(jax.lax.create_token)()._buf
tried = 0
for thing in device.client, device, device.default_memory(), loaded, empty, token:
    for name in dir(thing):
        if not name.startswith("_") and name != "delete" and not hasattr(np.ndarray, name):
            tried += 1
            with contextlib.suppress(Exception):
                getattr(thing, name)()
print(tried > 100, x + 1)
"""
    assert run_script(PRELUDE + script).stdout == "True [2. 2. 2.]\n"


CALLING_BACK = """
import os
scale = float(os.environ["SCALE"])
x = jnp.linalg.cholesky(jnp.eye(2) * 4)
print(jax.jit(lambda x: jax.pure_callback(lambda x: np.asarray(x) * scale, x, x).sum())(x))
"""


def test_a_second_process_compiles_nothing_and_calls_its_own_callback(run_script):
    assert run_script(PRELUDE + CALLING_BACK, SCALE=1).stdout == "4.0\n"
    warm = run_script(PRELUDE + CALLING_BACK, SCALE=3, KILN_FLAGS="--require-cached")
    assert warm.stdout == "12.0\n"


def test_a_cache_that_cannot_be_used_is_a_warning(run_script, tmp_path):
    (tmp_path / "file").touch()
    done = run_script(PRELUDE + "print(jnp.ones(()))", KILN_FLAGS=f"--cache-dir={tmp_path}/file/x")
    assert done.stdout == "1.0\n"
    assert done.stderr.count("kiln: warning:") == 1


def test_jaxs_own_cache_holds_the_code_too(run_script, tmp_path):
    script = PRELUDE + "print(jax.jit(lambda x: x * 7)(np.float32(6)))"
    variables = {
        "JAX_COMPILATION_CACHE_DIR": tmp_path,
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": 0,
        "JAX_RAISE_PERSISTENT_CACHE_ERRORS": 1,
    }
    for flags in ("--no-disk-cache", "--no-disk-cache --require-cached"):
        assert run_script(script, KILN_FLAGS=flags, **variables).stdout == "42.0\n"


@pytest.mark.parametrize("place", ["loop", "callback"])
def test_ctrl_c_raises_keyboard_interrupt(place, plugin_environment):
    script = """
import signal, sys, time
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it

def announce(step):
    print("running", flush=True)
    while sys.argv[1] == "callback" and step == 0:
        time.sleep(1)

@jax.jit
def count(step):
    jax.debug.callback(announce, step)
    return jax.lax.while_loop(lambda x: x < 3, lambda x: x + step, 0)

try:
    count(0)
except KeyboardInterrupt:
    print(count(1))
"""
    command = [sys.executable, "-c", PRELUDE + script, place]
    with subprocess.Popen(command, env=plugin_environment, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"running\n"
            time.sleep(0.3)  # the outcome is the same wherever the signal finds it
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=300)[0] == b"running\n3\n"
        finally:
            process.kill()


ON_GPUS = """
first, second = jax.devices()
assert repr(second) == "KilnDevice(GPU:1)"
host = np.arange(6, dtype="f").reshape(2, 3)
x = jax.device_put(host.T, second)
y = jax.jit(lambda x: jax.pure_callback(np.square, x, x + 1), donate_argnums=0)(x)
assert x.is_deleted() and y.block_until_ready().device == second
pinned = y.sharding.with_memory_kind("pinned_host")
z = jax.jit(lambda x: x * 2, out_shardings=pinned)(y)
assert np.asarray(z).ctypes.data == z.unsafe_buffer_pointer()
back = jax.jit(lambda x: jax.device_put(x, jax.memory.Space.Device) + 1)(z)
print(jnp.linalg.solve(2 * jnp.eye(3), jax.device_put(back, first)).tolist())
print(jax.pmap(lambda x: jax.lax.psum(x, "i"), "i")(host).tolist())
"""


@pytest.fixture
def simulated_gpus(kiln_path):
    return {"LD_LIBRARY_PATH": kiln_path.with_name("stand-in"), "CUDA_VISIBLE_DEVICES": None}


def test_gpus_are_the_devices_where_there_are_some(run_script, simulated_gpus):
    assert run_script(PRELUDE + ON_GPUS, **simulated_gpus).stdout.splitlines() == [
        "[[1.5, 16.5], [4.5, 25.5], [9.5, 36.5]]",
        "[[3.0, 5.0, 7.0], [3.0, 5.0, 7.0]]",
    ]


def test_a_flag_chooses_the_type_of_device(run_script, simulated_gpus):
    script = PRELUDE + "print(jax.devices())"
    on_cpu = run_script(script, KILN_FLAGS="--pjrt-device-type=cpu", **simulated_gpus)
    assert on_cpu.stdout == "[KilnDevice(CPU:0)]\n"
    hidden = simulated_gpus | {"CUDA_VISIBLE_DEVICES": ""}
    refused = run_script(script, status=1, KILN_FLAGS="--pjrt-device-type=GPU", **hidden)
    assert "gpu:0" in refused.stderr
