"""The rules by which PyTorch and JAX differentiate a model, to any order that the library has.

One operation serves for all. Its operands are pairs of arrays, in which None stands for zero:
- the *point*, which is the positions and the parameters;
- the *slopes* of a loss in the energies and the forces;
- any number of *directions*, each a change of the point.
Without slopes it gives the derivative of the energies and the forces along all the directions. With slopes it gives the
gradient, at the point, of their product with that derivative. It is linear in every pair but the point, and its own
derivatives are again that operation, with a direction more or less.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import TypeAlias

from ._arrays import Array, Shape
from ._errors import DerivativeError
from ._models import ForceField, Model

Pair: TypeAlias = tuple[Array | None, Array | None]
Wanted: TypeAlias = tuple[bool, bool]
Operation: TypeAlias = Callable[[list[Pair], Wanted], Pair]

ZERO: Pair = (None, None)
BOTH: Wanted = (True, True)
POINT, SLOPES = 0, 1


def is_given(pair: Pair) -> bool:
    return pair[0] is not None or pair[1] is not None


def flatten(box: Array | None, pairs: Iterable[Pair]) -> list[Array | None]:
    """The *slots* of the operation: the box, and then the pairs in a row."""
    return [box, *(array for pair in pairs for array in pair)]


def pairs_in(slots: Sequence[Array | None]) -> list[Pair]:
    return list(zip(slots[1::2], slots[2::2], strict=True))


def require_order(pairs: list[Pair]) -> None:
    _, slopes, *directions = pairs
    if len(directions) + (slopes[1] is not None) > 2:
        raise DerivativeError("Adjoin has derivatives of energies to the third order, and of forces to the second")


def refuse_box() -> DerivativeError:
    return DerivativeError("box cannot be differentiated; ForceField.evaluate gives the virial")


def result_shapes(model: Model, slots: Sequence[Array | None], wanted: Wanted) -> list[Shape]:
    """A result that is not wanted is empty."""
    point, slopes, *_ = pairs_in(slots)
    assert point[0] is not None
    rows = tuple(point[0].shape)
    shapes = (rows, (model.parameter_count,)) if is_given(slopes) else (model._frames_of(point[0]), rows)
    return [shape if is_wanted else (0,) for shape, is_wanted in zip(shapes, wanted, strict=True)]


def tangent(operation: Operation, pairs: list[Pair], changes: list[Pair], wanted: Wanted) -> Pair:
    """The change of the result as the operands change."""
    terms = [
        operation([*pairs, change] if k == POINT else [*pairs[:k], change, *pairs[k + 1 :]], wanted)
        for k, change in enumerate(changes)
        if is_given(change)
    ]
    return reduce(_add, terms, ZERO)


def _add(first: Pair, second: Pair) -> Pair:
    a, b = (y if x is None else x if y is None else x + y for x, y in zip(first, second, strict=True))
    return a, b


def adjoint(operation: Operation, pairs: list[Pair], k: int, seed: Pair, wanted: Wanted) -> Pair:
    """The adjoint of pair k, given that of the result. It reads pair k only if that is the point."""
    if not is_given(seed) or not any(wanted):
        return ZERO
    others = [pair for j, pair in enumerate(pairs) if j > SLOPES and j != k]
    if k == SLOPES:
        return operation([pairs[POINT], ZERO, *others, seed], wanted)
    if is_given(pairs[SLOPES]):
        return operation([pairs[POINT], pairs[SLOPES], *others, seed], wanted)
    return operation([pairs[POINT], seed, *others], wanted)


def is_shared(slot: int) -> bool:
    """Whether the slot holds parameters, or a change of them, which all frames share."""
    return slot % 2 == 0 and slot not in (0, 4)


def maps_as_frames(model: Model, slots: Sequence[Array | None], axes: Sequence[int | None], wanted: Wanted) -> bool:
    """Whether a `vmap` is only one more dimension of frames, which one call can take."""
    sums_frames = is_given(pairs_in(slots)[SLOPES]) and wanted[1]
    maps_parameters = any(axis is not None and is_shared(slot) for slot, axis in enumerate(axes))
    return isinstance(model, ForceField) and not sums_frames and not maps_parameters
