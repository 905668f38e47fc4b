"""Force fields, scatter and gather as differentiable functions of PyTorch's tensors.

They work in reverse and forward mode, under `torch.func`, and under `torch.compile`. Each is an
`autograd.Function`, which has all the modes, around a custom operator, which is what a tracer records.
"""

from functools import partial
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from . import _derivatives as rules
from . import _rows
from ._arrays import Array, Torch, host_array
from ._derivatives import Pair, Wanted
from ._models import EnergyAndForces, Model, require_model
from ._registry import find
from ._rows import Plan, Reduction

__all__ = ["energy", "evaluate", "forces", "gather", "scatter"]

_SLOTS = 9  # An operator's operands are fixed: the box, the point, the slopes and two directions.


_Function = TypeVar("_Function")


def _past_dynamo(function: _Function) -> _Function:
    """Dynamo cannot trace an `autograd.Function` that has a `jvp`, but the compiler's next stage can."""
    torch.compiler.allow_in_graph(function)
    return function


def _in_forward_mode() -> Any:
    """PyTorch turns forward mode off inside `jvp`, where a derivative of the tangent would then silently be zero."""
    return torch.autograd.forward_ad._set_fwd_grad_enabled(True)


def _primal(tensor: Tensor | None) -> Tensor | None:
    return None if tensor is None else torch.autograd.forward_ad.unpack_dual(tensor, level=0).primal


def _to_front(tensor: Tensor, axis: int | None, count: int) -> Tensor:
    return tensor.expand(count, *tensor.shape) if axis is None else tensor.movedim(axis, 0)


def _pick(tensor: Tensor | None, axis: int | None, k: int) -> Tensor | None:
    return tensor if tensor is None or axis is None else tensor.select(axis, k)


def _trimmed(slots: tuple[Tensor | None, ...]) -> list[Tensor | None]:
    point, slopes, *directions = rules.pairs_in(slots)
    return rules.flatten(slots[0], [point, slopes, *filter(rules.is_given, directions)])


def _new_results(key: str, first: bool, second: bool, *slots: Any) -> tuple[Tensor, Tensor]:
    a, b = map(slots[1].new_empty, rules.result_shapes(find(key), slots, (first, second)))
    return a, b


def _run_model(key: str, first: bool, second: bool, *slots: Any) -> tuple[Tensor, Tensor]:
    model, library = find(key), Torch("positions", slots[1])
    results = _new_results(key, first, second, *slots)
    box, *rest = _trimmed(slots)
    operands = [None if box is None else box.contiguous()]
    operands += [None if tensor is None else tensor.resolve_neg().contiguous() for tensor in rest]
    model._run(library, model._frames_of(slots[1]), list(results), operands)
    return results


@_past_dynamo
def _apply_model(*inputs: Any) -> Any:
    return _ModelFunction.apply(*inputs)


def _differentiate(model: Model, box: Tensor | None, pairs: list[Pair], wanted: Wanted) -> Pair:
    rules.require_order(pairs)
    slots = rules.flatten(box, pairs)
    first, second = _apply_model(model._key, *wanted, *slots, *[None] * (_SLOTS - len(slots)))
    return first if wanted[0] else None, second if wanted[1] else None


class _ModelFunction(torch.autograd.Function):
    @staticmethod
    def forward(*inputs: Any) -> Any:
        return _model_operator(*inputs)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.model, ctx.wanted = find(inputs[0]), inputs[1:3]
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*inputs[3:])
        ctx.save_for_forward(*inputs[3:])

    @staticmethod
    def backward(ctx: Any, *seeds: Tensor | None) -> tuple[Tensor | None, ...]:
        slots = _trimmed(ctx.saved_tensors)
        pairs, needed = rules.pairs_in(slots), ctx.needs_input_grad[3:]
        if needed[0]:
            raise rules.refuse_box()
        seed = seeds[0] if ctx.wanted[0] else None, seeds[1] if ctx.wanted[1] else None
        operation = partial(_differentiate, ctx.model, slots[0])
        adjoints = [rules.adjoint(operation, pairs, k, seed, needed[2 * k + 1 : 2 * k + 3]) for k in range(len(pairs))]
        return None, None, None, *rules.flatten(None, adjoints), *[None] * (_SLOTS - len(slots))

    @staticmethod
    def jvp(ctx: Any, *tangents: Tensor | None) -> tuple[Tensor, ...]:
        if tangents[3] is not None:
            raise rules.refuse_box()
        with _in_forward_mode():
            slots = _trimmed(tuple(map(_primal, ctx.saved_tensors)))
            operation = partial(_differentiate, ctx.model, slots[0])
            changes = rules.tangent(operation, rules.pairs_in(slots), rules.pairs_in(tangents[3:]), ctx.wanted)
        return tuple(ctx.saved_tensors[1].new_empty(0) if change is None else change for change in changes)

    @staticmethod
    def vmap(info: Any, in_dims: tuple[int | None, ...], key: str, first: bool, second: bool, *slots: Any) -> Any:
        axes, count = in_dims[3:], info.batch_size
        if rules.maps_as_frames(find(key), slots, axes, (first, second)):
            stacked = [
                tensor if tensor is None or rules.is_shared(slot) else _to_front(tensor, axis, count)
                for slot, (tensor, axis) in enumerate(zip(slots, axes, strict=True))
            ]
            results = _ModelFunction.apply(key, first, second, *stacked)
            return results, (0 if first else None, 0 if second else None)
        each = [
            _ModelFunction.apply(key, first, second, *(_pick(*both, k) for both in zip(slots, axes, strict=True)))
            for k in range(count)
        ]
        return tuple(torch.stack(parts) for parts in zip(*each, strict=True)), (0, 0)


_operands = ", ".join(f"Tensor? slot{k}" for k in range(_SLOTS))
_model_operator = torch.library.custom_op(
    "adjoin::model",
    _run_model,
    mutates_args=(),
    schema=f"(str key, bool first, bool second, {_operands}) -> (Tensor, Tensor)",
)
_model_operator.register_fake(_new_results)
_model_operator.register_autograd(_ModelFunction.backward, setup_context=_ModelFunction.setup_context)


def _require_tensor(name: str, value: Any, like: Tensor | None = None) -> None:
    if not isinstance(value, Tensor) or value.layout != torch.strided:
        raise TypeError(f"{name} is a {type(value).__name__}, and must be a dense torch.Tensor")
    if like is not None and value.device != like.device:
        raise ValueError(f"{name} is on the device {value.device}, and the other tensors are on {like.device}")


def _is_observed(*tensors: Tensor | None) -> bool:
    """Whether PyTorch may differentiate, trace or transform a call. If not, its dispatch can be skipped, which costs
    more than a small molecule does.
    """
    return (
        torch.compiler.is_compiling()
        or torch.autograd.forward_ad._current_level >= 0
        or torch._C._are_functorch_transforms_active()
        or torch._C._len_torch_dispatch_stack() > 0
        or torch._C._is_tracing()
        or torch.overrides.has_torch_function(tensors)
        or any(
            type(tensor) not in (Tensor, torch.nn.Parameter)
            or tensor.is_meta
            or (tensor.requires_grad and torch.is_grad_enabled())
            for tensor in tensors
            if tensor is not None
        )
    )


def evaluate(
    model: Model, positions: Tensor, parameters: Tensor | None = None, box: Array | None = None
) -> EnergyAndForces:
    """The energies and the forces of a `ForceField` or a `Batch`, differentiable in `positions` and `parameters`.

    The shapes are those of the model's own `evaluate`. `parameters` is the flat vector, in the dtype of the positions.
    Energies have three orders of derivatives and forces two; one more is a `DerivativeError`.
    """
    require_model(model)
    _require_tensor("positions", positions)
    if parameters is not None:
        _require_tensor("parameters", parameters, positions)
    if box is not None and not isinstance(box, Tensor):
        box = torch.tensor(box if isinstance(box, np.ndarray) else host_array("box", box), dtype=torch.float64)
    if box is not None and not box.is_cpu:
        _require_tensor("box", box, positions)
    if not _is_observed(positions, parameters, box):
        return model._energy_and_forces(positions, parameters, box)
    frames = model._check(positions, parameters, box)
    boxes = None if box is None else box.expand(*frames, 3, 3)
    return EnergyAndForces(*_differentiate(model, boxes, [(positions, parameters), rules.ZERO], rules.BOTH))


def energy(model: Model, positions: Tensor, parameters: Tensor | None = None, box: Array | None = None) -> Tensor:
    """The energies of `evaluate`."""
    result: Tensor = evaluate(model, positions, parameters, box).energy
    return result


def forces(model: Model, positions: Tensor, parameters: Tensor | None = None, box: Array | None = None) -> Tensor:
    """The forces of `evaluate`."""
    result: Tensor = evaluate(model, positions, parameters, box).forces
    return result


def _new_rows(operation: str, source: Tensor, index: Tensor | None, plan: str, size: int) -> Tensor:
    return source.new_empty(_rows.result_shape(operation, source, find(plan) if plan else index, size))


def _run_rows(operation: str, source: Tensor, index: Tensor | None, plan: str, size: int) -> Tensor:
    result = _new_rows(operation, source, index, plan, size)
    given = find(plan) if index is None else index.contiguous()
    _rows.move_rows(Torch("source", source), operation, result, source.resolve_neg().contiguous(), given, size)
    return result


@_past_dynamo
def _move(operation: str, source: Tensor, index: Tensor | None, plan: str, size: int) -> Tensor:
    result: Tensor = _RowsFunction.apply(operation, source, index, plan, size)
    return result


def _shares(ctx: Any, index: Tensor | None, *values: Tensor) -> tuple[Tensor | None, Tensor]:
    """The rows that count in a mean or an extreme, or None for all, and how many they are. Ties share evenly."""
    if ctx.operation == "mean":
        chosen, ones = None, torch.ones(ctx.rows, dtype=torch.int32, device=ctx.device)
    else:
        source, result = (value.detach() for value in values)
        chosen = (source == _move("gather", result, index, *ctx.target)) | source.isnan()
        ones = chosen.int()
    return chosen, _move("sum", ones, index, *ctx.target).clamp(min=1)


class _RowsFunction(torch.autograd.Function):
    @staticmethod
    def forward(*inputs: Any) -> Any:
        return _rows_operator(*inputs)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.operation, source, index, *ctx.target = inputs
        ctx.plan = inputs[3] and find(inputs[3])  # It must last as long as the graph.
        ctx.rows, ctx.device = (source.shape[0], *[1] * (source.ndim - 1)), source.device
        saved = (index, source, output) if ctx.operation in ("min", "max") else (index,)
        ctx.save_for_backward(*saved)
        ctx.save_for_forward(*saved)

    @staticmethod
    def backward(ctx: Any, *seeds: Tensor) -> tuple[Tensor | None, ...]:
        saved = ctx.saved_tensors
        given = saved[0], *ctx.target
        if ctx.operation in ("gather", "sum"):
            return None, _move("sum" if ctx.operation == "gather" else "gather", seeds[0], *given), None, None, None
        chosen, counts = _shares(ctx, *saved)
        spread = _move("gather", seeds[0] / counts, *given)
        return None, spread if chosen is None else spread.where(chosen, 0), None, None, None

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Tensor:
        saved = ctx.saved_tensors
        given = saved[0], *ctx.target
        with _in_forward_mode():
            if ctx.operation not in ("min", "max"):
                return _move(ctx.operation, tangents[1], *given)
            chosen, counts = _shares(ctx, *saved)
            return _move("sum", tangents[1].where(chosen, 0), *given) / counts

    @staticmethod
    def vmap(info: Any, in_dims: tuple[Any, ...], operation: str, source: Tensor, index: Any, *target: Any) -> Any:
        if in_dims[2] is None:
            return _RowsFunction.apply(operation, source.movedim(in_dims[1], 1), index, *target), 1
        both = zip(_to_front(source, in_dims[1], info.batch_size), index.movedim(in_dims[2], 0), strict=True)
        return torch.stack([_RowsFunction.apply(operation, *each, *target) for each in both]), 0


_rows_operator = torch.library.custom_op("adjoin::rows", _run_rows, mutates_args=())
_rows_operator.register_fake(_new_rows)
_rows_operator.register_autograd(_RowsFunction.backward, setup_context=_RowsFunction.setup_context)


def _checked_move(source: Tensor, index: Tensor | Plan, size: int | None, reduce: str | None) -> Tensor:
    _require_tensor("source", source)
    if not isinstance(index, Plan):
        _require_tensor("index", index, source)
    array, plan = (None, index._key) if isinstance(index, Plan) else (index, "")
    return _move(reduce or "gather", source, array, plan, _rows.checked_size(source, index, size, reduce))


def gather(source: Tensor, index: Tensor | Plan) -> Tensor:
    """`adjoin.gather`, differentiable to any order."""
    return _checked_move(source, index, None, None)


def scatter(source: Tensor, index: Tensor | Plan, size: int | None = None, reduce: Reduction = "sum") -> Tensor:
    """`adjoin.scatter`, differentiable to any order. Ties of a minimum or a maximum share its derivative evenly."""
    return _checked_move(source, index, size, reduce or "")
