"""Gives JAX the platform "kiln" from the build folder, with nothing installed."""

import os
import subprocess
import sys

import pytest


@pytest.fixture(scope="session")
def plugin_variables(root, kiln_path):
    return {
        "PYTHONPATH": str(root / "python"),
        "KILN_LIBRARY": str(kiln_path.with_name("libkiln.so")),
        "JAX_PLATFORMS": "kiln,cpu",
    }


@pytest.fixture
def plugin_environment(plugin_variables):
    """That of a process whose default back end is kiln, with XLA's "cpu" beside it."""
    return os.environ | plugin_variables


@pytest.fixture
def run_script(plugin_environment):
    """run_script(source, status=0, **variables) runs Python there. None unsets a variable."""

    def run(source, *, status=0, **variables):
        wanted = plugin_environment | variables
        environment = {name: str(value) for name, value in wanted.items() if value is not None}
        done = subprocess.run(
            [sys.executable, "-c", source],
            env=environment,
            capture_output=True,
            text=True,
            check=False,
            timeout=600,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def kiln_devices(plugin_variables, private_cache_home):
    """Four of them, in this process. Its default back end stays XLA's."""
    import jax
    import jax.extend.backend

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KILN_LIBRARY", plugin_variables["KILN_LIBRARY"])
        patch.setenv("KILN_FLAGS", "--cpu-device-count=4 --pjrt-device-type=CPU")
        jax.devices()  # JAX looks for plugins once, and an earlier test may have made it do so
        patch.syspath_prepend(plugin_variables["PYTHONPATH"])
        import jax_plugins.kiln

        jax_plugins.kiln.initialize()
        jax.config.update("jax_platforms", "cpu,kiln")
        jax.extend.backend.clear_backends()
        jax.config.update("jax_num_cpu_devices", 4)  # for XLA, to compare with
        return jax.devices("kiln")


@pytest.fixture
def on_kiln(kiln_devices):
    """Makes kiln's first device the default for one test, and gives it."""
    import jax

    with jax.default_device(kiln_devices[0]):
        yield kiln_devices[0]
