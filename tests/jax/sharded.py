"""What the tests of sharding share."""

import jax
import numpy as np
from jax.sharding import AxisType, Mesh, NamedSharding


def mesh_of(devices, kind=AxisType.Auto, **sizes):
    grid = np.array(devices[: np.prod(list(sizes.values()))]).reshape(*sizes.values())
    return Mesh(grid, tuple(sizes), axis_types=(kind,) * len(sizes))


def numbers(*shape, dtype=np.float32, seed=0):
    """Small whole ones, so that sums are exact in any order."""
    return np.random.default_rng([seed, *shape]).integers(-4, 5, shape).astype(dtype)


def put(mesh, array, *spec):
    return jax.device_put(array, NamedSharding(mesh, jax.P(*spec)))


def is_sharded(array, mesh, *spec):
    return array.sharding.is_equivalent_to(NamedSharding(mesh, jax.P(*spec)), array.ndim)


def assert_tiles_equal(got, expected, tolerance=0):
    """Checks every device's copy, where np.asarray would read one."""
    for a, b in zip(jax.tree.leaves(got), jax.tree.leaves(expected), strict=True):
        assert (a.shape, a.dtype) == (b.shape, b.dtype)
        assert {device.client.platform for device in a.devices()} == {"kiln"}
        for shard in a.addressable_shards:
            tile, wanted = np.asarray(shard.data), np.asarray(b)[shard.index]
            if tolerance:
                np.testing.assert_allclose(tile, wanted, rtol=tolerance, atol=tolerance)
            else:
                np.testing.assert_array_equal(tile, wanted)


def assert_agrees_with_xla(run, kiln_devices, tolerance=0):
    """run(devices) gives the same values with the same shardings on both. Returns kiln's."""
    got, expected = run(kiln_devices), run(jax.devices("cpu"))
    assert_tiles_equal(got, expected, tolerance)
    for a, b in zip(jax.tree.leaves(got), jax.tree.leaves(expected), strict=True):
        assert tiles_of(a) == tiles_of(b)
    return got


def tiles_of(array):
    return {shard.device.id: shard.index for shard in array.addressable_shards}
