"""All that the plugin does with JAX's private names.

JAX decides several things by a platform's name, and has no public way to add one. Each remedy below
stands alone and imports what it needs. If a release of JAX breaks one, that is a warning which
names the feature, and the rest still work.
"""

# ruff: noqa: ANN401

import dataclasses
import functools
import logging
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from . import chunks

PLATFORM = "kiln"

Options = dict[str, str | int | bool]

logger = logging.getLogger(__name__)
remedies: dict[str, Callable[[], None]] = {}


def remedy(feature: str) -> Callable[[Callable[[], None]], None]:
    return functools.partial(remedies.__setitem__, feature)


def register(library: str, options: Callable[[], Options]) -> None:
    """The library is loaded only if JAX wants a client, and fails loudly only if it was named."""
    from jax._src import xla_bridge
    from jax._src.lib import xla_client

    def make_client() -> Any:
        if not xla_client.pjrt_plugin_loaded(PLATFORM):
            xla_client.load_pjrt_plugin_dynamically(PLATFORM, library)
        return xla_bridge.make_pjrt_c_api_client(PLATFORM, options)

    xla_bridge.register_backend_factory(PLATFORM, make_client, priority=-100, fail_quietly=True)
    for feature, apply in remedies.items():
        try:
            apply()
        except Exception as error:
            logger.warning("kiln has no %s under jax %s: %r", feature, jax.__version__, error)


@remedy("donation")
def allow_donation() -> None:
    from jax._src.interpreters import mlir

    mlir._platforms_with_donation.append(PLATFORM)


@remedy("persistent cache of JAX's")
def allow_persistent_cache() -> None:
    from jax._src import compilation_cache

    is_used = compilation_cache.is_cache_used

    @dataclasses.dataclass
    class NamedCpu:
        """The back end itself, in all but its platform."""

        backend: Any
        platform = "cpu"

        def __getattr__(self, name: str) -> Any:
            return getattr(self.backend, name)

    def is_cache_used(backend: Any) -> bool:
        return is_used(NamedCpu(backend) if backend.platform == PLATFORM else backend)

    compilation_cache.is_cache_used = is_cache_used


@remedy("cost analysis before compiling")
def analyse_costs_by_compiling() -> None:
    from jax._src.interpreters import pxla

    lowered: Any = pxla.MeshComputation
    for_others = lowered.cost_analysis

    def cost_analysis(self: Any) -> Any:
        is_ours = self.compile_args["backend"].platform == PLATFORM
        return self.compile().cost_analysis() if is_ours else for_others(self)

    lowered.cost_analysis = cost_analysis


# DLPack. jaxlib exports only the arrays of platforms that it knows, and imports onto those.

DLPACK_CPU = 1


def is_on_our_cpu(array: Any) -> bool:
    device, *others = array.sharding.device_set
    return not others and device.platform == PLATFORM and device.device_kind == "cpu"


@remedy("export through DLPack")
def export_through_dlpack() -> None:
    from jax._src import array, dlpack, xla_bridge

    arrays: Any = array.ArrayImpl
    export, locate = arrays.__dlpack__, arrays.__dlpack_device__

    def export_view(self: Any, *, dl_device: Any = None, **options: Any) -> Any:
        if not is_on_our_cpu(self):
            return export(self, dl_device=dl_device, **options)
        if dl_device and dl_device[0] != DLPACK_CPU:
            raise BufferError(f"kiln exports an array only to the CPU, and not to {dl_device}")
        view = np.asarray(self)
        if "cpu" not in xla_bridge.backends():  # NumPy knows fewer types
            return view.__dlpack__(**options)
        with jax.enable_x64(True), jax.ensure_compile_time_eval():
            return export(jax.device_put(view, jax.devices("cpu")[0], may_alias=True), **options)

    def locate_view(self: Any) -> Any:
        return (dlpack.DLDeviceType.kDLCPU, 0) if is_on_our_cpu(self) else locate(self)

    arrays.__dlpack__, arrays.__dlpack_device__ = export_view, locate_view


@remedy("import through DLPack")
def import_through_dlpack() -> None:
    from jax._src import dlpack
    from jax._src.lib import _jax

    class Platforms(dict[Any, str]):
        """The host's memory is kiln's while its CPUs are the default devices."""

        def __getitem__(self, kind: Any) -> str:
            first = jax.devices()[0]
            is_ours = (kind, first.platform, first.device_kind) == (DLPACK_CPU, PLATFORM, "cpu")
            return PLATFORM if is_ours else super().__getitem__(kind)

    adopt = _jax.dlpack_managed_tensor_to_buffer

    def adopt_then_copy(capsule: Any, device: Any, stream: Any, copy: Any, *rest: Any) -> Any:
        """jaxlib 0.10 asks for a copy in a way that it cannot pass on to a plugin."""
        if device.platform != PLATFORM or not copy:
            return adopt(capsule, device, stream, copy, *rest)
        return adopt(capsule, device, stream, None, *rest).copy()

    _jax.dlpack_managed_tensor_to_buffer = adopt_then_copy
    dlpack._DL_DEVICE_TO_PLATFORM = Platforms(dlpack._DL_DEVICE_TO_PLATFORM)


# Lowering

# These have a rule for any platform, but the CPU's is better for kiln: it calls LAPACK, or is what
# exports for CPUs hold. The CPU's other rules may call into XLA itself.
PREFER_CPU_RULE = frozenset({
    "check", "cholesky", "conv_general_dilated", "geqrf", "householder_product", "lu", "ormqr",
    "random_gamma_grad", "select_and_scatter_add", "svd", "threefry2x32", "triangular_solve",
    "tridiagonal_solve",
})  # fmt: skip


@remedy("linear algebra or debug.print")
def borrow_cpu_rules() -> None:
    from jax._src.interpreters import mlir

    tables, general = mlir._platform_specific_lowerings, mlir._lowerings

    class Rules(dict[Any, Any]):
        """Looks at the CPU's each time, since a later import may add to them."""

        def get(self, primitive: Any, default: Any = None) -> Any:
            if primitive.name in PREFER_CPU_RULE or primitive not in general:
                default = tables["cpu"].get(primitive, default)
            return super().get(primitive, default)

        def __contains__(self, primitive: Any) -> bool:
            return self.get(primitive) is not None

        def __missing__(self, primitive: Any) -> Any:
            return tables["cpu"][primitive]

    tables[PLATFORM] = Rules(tables[PLATFORM])


def amend_parameter(primitive: Any, name: str, amend: Callable[[Any], Any]) -> None:
    """For programs that are lowered for kiln alone."""
    from jax._src.interpreters import mlir

    general = mlir._lowerings[primitive]

    def lower(ctx: Any, *values: Any, **params: Any) -> Any:
        if params.get(name) and tuple(ctx.module_context.platforms) == (PLATFORM,):
            params[name] = amend(params[name])
        return general.rule(ctx, *values, **params)

    mlir._lowerings[primitive] = dataclasses.replace(general, rule=lower)


def in_place_of_cpu(platforms: Sequence[str]) -> tuple[str, ...]:
    return tuple(PLATFORM if name == "cpu" else name for name in platforms)


@remedy("calls of exports for CPUs")
def call_cpu_exports() -> None:
    from jax._src.export import _export

    def adopt(exported: Any) -> Any:
        if PLATFORM in exported.platforms or "cpu" not in exported.platforms:
            return exported
        return dataclasses.replace(exported, platforms=in_place_of_cpu(exported.platforms))

    amend_parameter(_export.call_exported_p, "exported", adopt)


@remedy("platform_dependent without a default")
def take_cpu_branches() -> None:
    from jax._src.lax.control_flow import conditionals

    def adopt(branches: Any) -> Any:
        if any(platforms is None or PLATFORM in platforms for platforms in branches):
            return branches
        return tuple(map(in_place_of_cpu, branches))

    amend_parameter(conditionals.platform_index_p, "platforms", adopt)
    amend_parameter(conditionals.cond_p, "branches_platforms", adopt)


@remedy("custom_partitioning")
def inline_custom_partitioning() -> None:
    """Only XLA can call the Python rule, so kiln partitions the function's own ops."""
    from jax._src import core, custom_partitioning
    from jax._src.interpreters import mlir

    def lower(ctx: Any, *values: Any, call: Any, **_: Any) -> Any:
        return mlir.lower_fun(core.jaxpr_as_fun(call), multiple_results=True)(ctx, *values)

    mlir.register_lowering(custom_partitioning.custom_partitioning_p, lower, platform=PLATFORM)


@remedy("pbroadcast or asynchronous collectives")
def lower_rare_collectives() -> None:
    """Broadcasts have rules only for GPUs. An asynchronous collective is done where it starts."""
    from jax._src.interpreters import mlir
    from jax._src.lax import parallel

    def start(rule: Any, ctx: Any, *values: Any, **params: Any) -> Any:
        return rule(ctx.replace(avals_out=[a.inner_aval for a in ctx.avals_out]), *values, **params)

    def finish(_: Any, future: Any) -> Any:
        return [future]

    needs_xla = hasattr(parallel, "_emit_async_start_custom_call")  # JAX 0.10 writes StableHLO's
    rule: Any
    for name, primitive in list(vars(parallel).items()):
        if name in ("pbroadcast_p", "pbroadcast_dynamic_p"):
            rule = getattr(parallel, f"_{name.removesuffix('_p')}_lowering")
        elif needs_xla and name.endswith("_start_p"):
            at_once = getattr(parallel, name.replace("_start", ""))
            rule = functools.partial(start, mlir._lowerings[at_once].rule)
        elif needs_xla and name.endswith("_done_p"):
            rule = finish
        else:
            continue
        mlir.register_lowering(primitive, rule, platform=PLATFORM)


@remedy("ragged_all_to_all")
def lower_ragged_all_to_all() -> None:
    """Each device gathers all the operands, and picks out the rows that were sent to it."""
    from jax._src.interpreters import mlir
    from jax._src.lax import parallel

    lax, jnp = jax.lax, jax.numpy

    def exchange(operand: Any, output: Any, *lists: Any, axis_name: Any, **groups: Any) -> Any:
        if not operand.size or not lists[0].size:
            return output
        everything = lax.all_gather(operand, axis_name, **groups)
        sources, sizes, targets = (
            lax.all_to_all(x.astype(np.int32), axis_name, 0, 0, tiled=True, **groups)
            for x in lists[:3]
        )
        offsets = jnp.arange(len(output), dtype=np.int32)[:, None] - targets[None]
        covers = (offsets >= 0) & (offsets < sizes[None])
        piece = covers.argmax(1).astype(np.int32)
        row = sources[piece] + jnp.take_along_axis(offsets, piece[:, None], 1)[:, 0]
        received = everything[piece // (len(sizes) // len(everything)), row]
        return jnp.where(covers.any(1).reshape(-1, *[1] * (output.ndim - 1)), received, output)

    rule = mlir.lower_fun(exchange, multiple_results=False)
    mlir.register_lowering(parallel.ragged_all_to_all_p, rule, platform=PLATFORM)


@remedy("scatter that drops whole windows")
def drop_partial_windows() -> None:
    """StableHLO skips the elements of a window that lie outside, but JAX promises to skip all."""
    from jax._src.interpreters import mlir
    from jax._src.lax import slicing

    lax = jax.lax

    def expel(operand: Any, indices: Any, updates: Any, *, dnums: Any) -> Any:
        if indices.dtype.itemsize < 4:
            indices = lax.convert_element_type(indices, np.int32)
        clamped = slicing._clamp_scatter_indices(operand, indices, updates, dnums=dnums)
        outside = lax.full_like(indices, min(np.iinfo(indices.dtype).max, 2**62))
        return lax.select(lax.eq(indices, clamped), indices, outside)

    def lower(rule: Any, ctx: Any, operand: Any, indices: Any, updates: Any, **params: Any) -> Any:
        dnums = params["dimension_numbers"]
        has_windows = set(dnums.scatter_dims_to_operand_dims) - set(dnums.inserted_window_dims)
        if has_windows and params["mode"] == lax.GatherScatterMode.FILL_OR_DROP:
            (indices,) = mlir.lower_fun(expel, multiple_results=False)(
                ctx.replace(avals_out=None), operand, indices, updates, dnums=dnums
            )
            params["indices_are_sorted"] = False
        return rule(ctx, operand, indices, updates, **params)

    for name in ("", "_add", "_sub", "_mul", "_min", "_max"):
        primitive = getattr(slicing, f"scatter{name}_p")
        rule = functools.partial(lower, mlir._lowerings[primitive].rule)
        mlir.register_lowering(primitive, rule, platform=PLATFORM)


# Callbacks


def open_channels(
    module: Any, callback: Callable[..., Sequence[Any]], operands: Any, results: Any
) -> tuple[int, Any]:
    """Gives the first channel, and what jaxlib keeps with the executable to serve it."""
    from jax._src import core, dtypes, pickle_util
    from jax._src.lib import xla_client

    def layout_of(avals: Any) -> chunks.Layout:
        physical = map(core.physical_aval, avals)
        return chunks.Layout(
            [(a.shape, np.dtype(bool) if a.dtype == dtypes.float0 else a.dtype) for a in physical]
        )

    def call(*arrays: Any) -> list[Any]:
        return [np.asarray(dtypes.canonicalize_value(np.asarray(a))) for a in callback(*arrays)]

    layouts = layout_of(operands), layout_of(results)
    sent, received = (xla_client.Shape.array_shape(np.dtype(np.uint8), (x.size,)) for x in layouts)
    channel, next_channel = module.new_channel(), module.new_channel()
    served = module.get_backend().make_python_callback_from_host_send_and_recv(
        chunks.on_chunks(call, *layouts),
        [sent],
        [received] if results else [],
        [channel],
        [next_channel] if results else [],
        pickle_util.dumps,
    )
    module.add_host_callback(served)
    return channel, served


def emit_callback(
    ctx: Any,
    callback: Callable[..., Sequence[Any]],
    token: Any,
    operands: Sequence[Any],
    operand_avals: Sequence[Any],
    result_avals: Sequence[Any],
    *,
    has_side_effect: bool,
    partitioned: bool = False,
    sharding: Any = None,
    **_: Any,
) -> tuple[list[Any], Any, Any]:
    """As JAX's emit_python_callback. launcher/pjrt/plugin/callbacks.h describes the custom call."""
    from jax._src import core, sharding_impls
    from jax._src.interpreters import mlir

    if partitioned and result_avals:
        raise ValueError("Partitioned callback not supported with return values.")
    if partitioned:
        shapes = [core.physical_aval(a).shape for a in operand_avals]
        sizes = np.array([size for shape in shapes for size in shape], np.int32)
        operands = [*operands, mlir.ir_constant(sizes)]
        operand_avals = [*operand_avals, core.ShapedArray(sizes.shape, sizes.dtype)]
        callback = chunks.on_tiles(callback)
    module = ctx.module_context
    channel, served = open_channels(module, callback, operand_avals, result_avals)
    tokens = [token] if token else []
    op = mlir.custom_call(
        "kiln.partitioned_callback" if partitioned else "kiln.callback",
        result_types=[t.type for t in tokens]
        + [mlir.aval_to_ir_type(module, core.physical_aval(a)) for a in result_avals],
        operands=[*tokens, *operands],
        backend_config=str(channel),
        has_side_effect=has_side_effect,
    )
    if tokens and result_avals and isinstance(sharding, sharding_impls.SdyArrayList):
        first = sharding.shardings[0]
        of_token = sharding_impls.SdyArray(
            mesh_shape=(), dim_shardings=(), logical_device_ids=first.logical_device_ids
        )
        sharding = sharding_impls.SdyArrayList((of_token, *sharding.shardings))
    if sharding is not None:
        mlir.set_sharding(module, op, sharding)
    results = list(op.results)
    return results[len(tokens) :], results[0] if tokens else None, served


@remedy("Python callbacks")
def serve_callbacks() -> None:
    from jax._src import callback
    from jax.interpreters import mlir as public_mlir

    for_others = callback.emit_python_callback

    @functools.wraps(for_others)
    def emit(ctx: Any, *args: Any, **kwargs: Any) -> Any:
        is_ours = tuple(ctx.module_context.platforms) == (PLATFORM,)
        return (emit_callback if is_ours else for_others)(ctx, *args, **kwargs)

    callback.emit_python_callback = public_mlir.emit_python_callback = emit


# The wrapping mode


def make_clients_through(library: str, is_wrapped: Callable[[object], bool]) -> None:
    """For whichever plugin is registered, now or later, with a table that `is_wrapped`."""
    from jax._src import xla_bridge
    from jax._src.lib import xla_client

    alias = "kiln_wrap"

    def redirect(function: Callable[..., Any], plugin_name: str, *rest: Any, **named: Any) -> Any:
        table = getattr(xla_bridge._backend_factories.get(plugin_name), "c_api", None)
        return function(alias if table and is_wrapped(table) else plugin_name, *rest, **named)

    xla_client.load_pjrt_plugin_dynamically(alias, library)
    for name in ("pjrt_plugin_initialized", "initialize_pjrt_plugin", "make_c_api_client"):
        setattr(xla_client, name, functools.partial(redirect, getattr(xla_client, name)))
