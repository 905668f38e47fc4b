"""Force fields, scatter and gather as differentiable functions of JAX's arrays.

They are primitives that work under `jit`, `vmap`, `jvp` and `grad`. XLA lends them its own buffers and its stream.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.experimental.buffer_callback import buffer_callback
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from . import _core, _rows
from . import _derivatives as rules
from ._arrays import Array, Library, host_array
from ._derivatives import Pair, Wanted
from ._models import EnergyAndForces, Model, require_model
from ._rows import Plan, Reduction

__all__ = ["energy", "evaluate", "forces", "gather", "scatter"]

_DLPACK_HOST = 1


class _Buffers(Library):
    """What XLA gives a callback."""

    def __init__(self, name: str, context: Any, like: Any) -> None:
        kind, index = like.__dlpack_device__()
        if kind == _DLPACK_HOST:
            return
        if _core.backend == "openmp":
            raise ValueError(f"{name} is on a GPU, and this build is for openmp")
        self.gpu, self.stream = index, context.stream

    def export(self, array: Array) -> Any:
        return array.__dlpack__()


def _primitive(name: str, results: Callable[..., Any], run: Callable[..., None]) -> Primitive:
    """`results` gives the shapes and dtypes of the results, and `run` stores them. Both take the parameters."""

    def call(*arrays: Any, **parameters: Any) -> Any:
        shapes = [jax.ShapeDtypeStruct(*both) for both in results(*arrays, **parameters)]
        return buffer_callback(partial(run, **parameters), shapes)(*arrays)

    compiled = jax.jit(lambda arrays, parameters: call(*arrays, **dict(parameters)), static_argnums=1)
    primitive = Primitive(name)
    primitive.multiple_results = True
    primitive.def_impl(lambda *arrays, **parameters: compiled(arrays, tuple(parameters.items())))
    primitive.def_abstract_eval(
        lambda *arrays, **named: [jax.core.ShapedArray(*both) for both in results(*arrays, **named)]
    )
    mlir.register_lowering(primitive, mlir.lower_fun(call))
    return primitive


def _map_in_turn(primitive: Primitive, arrays: Sequence[Any], axes: Sequence[Any], **parameters: Any) -> Any:
    def one(mapped: list[Any]) -> Any:
        return primitive.bind(*(a if m is None else m for a, m in zip(arrays, mapped, strict=True)), **parameters)

    mapped = [None if axis is None else jnp.moveaxis(a, axis, 0) for a, axis in zip(arrays, axes, strict=True)]
    results = jax.lax.map(one, mapped)
    return results, [0] * len(results)


def _unless_zero(tangent: Any) -> Any:
    return None if isinstance(tangent, ad.Zero) else tangent


def _slots(values: Sequence[Any], present: tuple[bool, ...]) -> list[Any]:
    """A primitive's operands are the slots that are not None."""
    rest = iter(values)
    return [next(rest) if is_present else None for is_present in present]


def _model_results(*arrays: Any, model: Model, present: tuple[bool, ...], wanted: Wanted) -> Any:
    slots = _slots(arrays, present)
    return [(shape, slots[1].dtype) for shape in rules.result_shapes(model, slots, wanted)]


def _run_model(
    context: Any, results: Any, *arrays: Any, model: Model, present: tuple[bool, ...], wanted: Wanted
) -> None:
    slots = _slots(arrays, present)
    kept = [result if is_wanted else None for result, is_wanted in zip(results, wanted, strict=True)]
    model._run(_Buffers("positions", context, slots[1]), model._frames_of(slots[1]), kept, slots)


def _differentiate(model: Model, box: Any, pairs: list[Pair], wanted: Wanted) -> Pair:
    rules.require_order(pairs)
    slots = rules.flatten(box, pairs)
    present = tuple(slot is not None for slot in slots)
    first, second = _model_p.bind(*(s for s in slots if s is not None), model=model, present=present, wanted=wanted)
    return first if wanted[0] else None, second if wanted[1] else None


def _model_jvp(arrays: Any, tangents: Any, *, model: Model, present: tuple[bool, ...], wanted: Wanted) -> Any:
    slots, changes = _slots(arrays, present), _slots(list(map(_unless_zero, tangents)), present)
    if changes[0] is not None:
        raise rules.refuse_box()
    results = _model_p.bind(*arrays, model=model, present=present, wanted=wanted)
    operation = partial(_differentiate, model, slots[0])
    sums = rules.tangent(operation, rules.pairs_in(slots), rules.pairs_in(changes), wanted)
    return results, [
        ad.Zero(jax.typeof(r).to_tangent_aval()) if s is None else s for r, s in zip(results, sums, strict=True)
    ]


def _model_transpose(seeds: Any, *arrays: Any, model: Model, present: tuple[bool, ...], wanted: Wanted) -> Any:
    slots = _slots(arrays, present)
    pairs, adjoints = rules.pairs_in(slots), []
    seed = _unless_zero(seeds[0]) if wanted[0] else None, _unless_zero(seeds[1]) if wanted[1] else None
    for k, (first, second) in enumerate(pairs):
        unknown = ad.is_undefined_primal(first), ad.is_undefined_primal(second)
        adjoints.append(rules.adjoint(partial(_differentiate, model, slots[0]), pairs, k, seed, unknown))
    return [each for each, is_present in zip(rules.flatten(None, adjoints), present, strict=True) if is_present]


def _model_vmap(arrays: Any, axes: Any, *, model: Model, present: tuple[bool, ...], wanted: Wanted) -> Any:
    if not rules.maps_as_frames(model, _slots(arrays, present), _slots(axes, present), wanted):
        return _map_in_turn(_model_p, arrays, axes, model=model, present=present, wanted=wanted)
    count = next(array.shape[axis] for array, axis in zip(arrays, axes, strict=True) if axis is not None)
    numbers = [slot for slot, is_present in enumerate(present) if is_present]
    stacked = [
        array if rules.is_shared(slot) else batching.bdim_at_front(array, axis, count)
        for slot, array, axis in zip(numbers, arrays, axes, strict=True)
    ]
    results = _model_p.bind(*stacked, model=model, present=present, wanted=wanted)
    return results, [0 if is_wanted else None for is_wanted in wanted]


_model_p = _primitive("adjoin_model", _model_results, _run_model)
ad.primitive_jvps[_model_p] = _model_jvp
ad.primitive_transposes[_model_p] = _model_transpose
batching.primitive_batchers[_model_p] = _model_vmap


def _as_array(name: str, value: Any, dtype: Any = None) -> Any:
    if value is None or isinstance(value, jax.Array):
        return value
    given = host_array(name, value)
    # JAX narrows 64-bit integers without a word, unless it has been told to keep them.
    if given.dtype.kind in "iu" and (given.astype(jax.dtypes.canonicalize_dtype(given.dtype)) != given).any():
        raise IndexError(f"{name} has a value beyond JAX's 32-bit integers")
    return jnp.asarray(given, dtype)


def evaluate(
    model: Model, positions: Array, parameters: Array | None = None, box: Array | None = None
) -> EnergyAndForces:
    """The energies and the forces of a `ForceField` or a `Batch`, differentiable in `positions` and `parameters`.

    The shapes are those of the model's own `evaluate`. `parameters` is the flat vector, in the dtype of the positions.
    Energies have three orders of derivatives and forces two; one more is a `DerivativeError`.
    """
    require_model(model)
    if positions is None:
        raise TypeError("positions is None")
    positions, box = _as_array("positions", positions), _as_array("box", box)
    parameters = _as_array("parameters", parameters, positions.dtype)
    frames = model._check(positions, parameters, box)
    boxes = None if box is None else jnp.broadcast_to(box, (*frames, 3, 3))
    return EnergyAndForces(*_differentiate(model, boxes, [(positions, parameters), rules.ZERO], rules.BOTH))


def energy(model: Model, positions: Array, parameters: Array | None = None, box: Array | None = None) -> jax.Array:
    """The energies of `evaluate`."""
    result: jax.Array = evaluate(model, positions, parameters, box).energy
    return result


def forces(model: Model, positions: Array, parameters: Array | None = None, box: Array | None = None) -> jax.Array:
    """The forces of `evaluate`."""
    result: jax.Array = evaluate(model, positions, parameters, box).forces
    return result


# The operands of these are the source, and the indices unless there is a plan.


def _rows_results(source: Any, *index: Any, operation: str, plan: Plan | None, size: int) -> Any:
    return [(_rows.result_shape(operation, source, plan or index[0], size), source.dtype)]


def _run_rows(
    context: Any, results: Any, source: Any, *index: Any, operation: str, plan: Plan | None, size: int
) -> None:
    _rows.move_rows(_Buffers("source", context, source), operation, results[0], source, plan or index[0], size)


def _move(operation: str, source: Any, index: Sequence[Any], target: dict[str, Any]) -> Any:
    return _rows_p.bind(source, *index, operation=operation, **target)[0]


def _counts(chosen: Any, index: Sequence[Any], target: dict[str, Any]) -> Any:
    return jnp.maximum(_move("sum", chosen.astype(jnp.int32), index, target), 1)


def _rows_jvp(arrays: Any, tangents: Any, *, operation: str, **target: Any) -> Any:
    source, *index = arrays
    result = _move(operation, source, index, target)
    if operation not in ("min", "max"):
        return [result], [_move(operation, tangents[0], index, target)]
    source, extremes = jax.lax.stop_gradient((source, result))
    chosen = (source == _move("gather", extremes, index, target)) | jnp.isnan(source)
    sums = _move("sum", jnp.where(chosen, tangents[0], 0), index, target)
    return [result], [sums / _counts(chosen, index, target).astype(sums.dtype)]


def _rows_transpose(seeds: Any, source: Any, *index: Any, operation: str, **target: Any) -> Any:
    seed = ad.instantiate_zeros(seeds[0])
    if operation == "mean":
        rows = jnp.ones((source.aval.shape[0], *[1] * (seed.ndim - 1)), jnp.int32)
        seed = seed / _counts(rows, index, target).astype(seed.dtype)
    return [_move("sum" if operation == "gather" else "gather", seed, index, target), *[None] * len(index)]


def _rows_vmap(arrays: Any, axes: Any, **parameters: Any) -> Any:
    if any(axis is not None for axis in axes[1:]):
        return _map_in_turn(_rows_p, arrays, axes, **parameters)
    return _rows_p.bind(jnp.moveaxis(arrays[0], axes[0], 1), *arrays[1:], **parameters), [1]


_rows_p = _primitive("adjoin_rows", _rows_results, _run_rows)
ad.primitive_jvps[_rows_p] = _rows_jvp
ad.primitive_transposes[_rows_p] = _rows_transpose
batching.primitive_batchers[_rows_p] = _rows_vmap


def _checked_move(source: Array, index: Any, size: int | None, reduce: str | None) -> jax.Array:
    if source is None or index is None:
        raise TypeError(f"{'source' if source is None else 'index'} is None")
    source, plan = _as_array("source", source), index if isinstance(index, Plan) else None
    arrays = [] if plan else [_as_array("index", index)]
    size = _rows.checked_size(source, plan or arrays[0], size, reduce)
    result: jax.Array = _move(reduce or "gather", source, arrays, {"plan": plan, "size": size})
    return result


def gather(source: Array, index: Array | Plan) -> jax.Array:
    """`adjoin.gather`, differentiable to any order."""
    return _checked_move(source, index, None, None)


def scatter(source: Array, index: Array | Plan, size: int | None = None, reduce: Reduction = "sum") -> jax.Array:
    """`adjoin.scatter`, differentiable to any order. Ties of a minimum or a maximum share its derivative evenly."""
    return _checked_move(source, index, size, reduce or "")
