"""A JAX job that knows nothing of kiln. Its argument is the position of its device."""

import sys

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.custom_partitioning import custom_partitioning
from jax.sharding import Mesh, NamedSharding, PartitionSpec

position, *parts = sys.argv[1:]
devices = np.roll(jax.local_devices(), -int(position))
x = np.linspace(0, 1, 12, dtype=np.float32)
spread = NamedSharding(Mesh(devices, ["i"]), PartitionSpec("i"))
spread_x = jax.device_put(x, spread)


def model(v, offset):
    return jnp.tanh(v) * 3 + offset


def one_device():
    options = {"xla_cpu_enable_fast_math": False, "xla_cpu_enable_fast_min_max": False}
    y = jax.jit(model, compiler_options=options)(jax.device_put(x, devices[0]), 1.0)
    assert y.devices() == {devices[0]}
    np.testing.assert_allclose(y, np.tanh(x) * 3 + 1, rtol=1e-6)


def all_devices():
    def part(v):
        return jax.lax.psum(v, "i") + 100 * jax.lax.axis_index("i")

    mapped = jax.shard_map(part, mesh=spread.mesh, in_specs=spread.spec, out_specs=spread.spec)
    shards = jax.jit(mapped)(spread_x).addressable_shards
    for index, device in enumerate(devices):
        (shard,) = (s.data for s in shards if s.device == device)
        np.testing.assert_allclose(shard, x.reshape(len(devices), -1).sum(0) + 100 * index, 1e-6)


def callbacks():
    """This plugin has no handlers for them, so all that can be seen is whether it is asked."""
    double = custom_partitioning(lambda v: 2 * v)
    double.def_partition(lambda mesh, args, result: None, sharding_rule="i -> i")
    for function, v in (lambda v: jax.pure_callback(np.sin, v, v), x), (double, spread_x):
        try:
            jax.jit(function).lower(v).compile()
        except jax.errors.JaxRuntimeError as error:
            print(error)


for name in parts:
    globals()[name]()
print(jax.default_backend(), "done")
