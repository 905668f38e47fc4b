"""Scatter and gather of rows, without derivatives. adjoin.torch and adjoin.jax add those."""

import math
import os
from functools import cache
from typing import Any, Literal, TypeAlias

import numpy as np

from . import _core
from ._arrays import Array, Library, Shape, count_of, library_of, require_dtype
from ._registry import register

Reduction: TypeAlias = Literal["sum", "mean", "min", "max"]
Index: TypeAlias = Any
"""A one-dimensional array of int32 or int64, or a `Plan`."""

FLOATS = ("float16", "bfloat16", "float32", "float64")


@cache
def _device(index: int) -> _core.Device:
    return _core.Device(index)


# A forked child starts afresh, since another thread may have been in a call.
os.register_at_fork(after_in_child=_device.cache_clear)


def _check_index(index: Array) -> None:
    if index.ndim != 1:
        raise ValueError(f"index has the shape {tuple(index.shape)}, and must have one dimension")
    require_dtype("index", index, "int32", "int64")


class Plan:
    """Indices into `size` rows, checked and sorted once.

    It takes the place of the indices in any scatter or gather. The call then never waits for a GPU, and gives the same
    bits on every run.
    """

    def __init__(self, index: Array, size: int) -> None:
        library = library_of("index", index)
        index = library.take("index", index)
        _check_index(index)
        self.row_count, self.size = int(index.shape[0]), count_of("size", size)
        self._gpu = library.gpu or 0
        self._native = _device(self._gpu).plan(library.export(index), self.row_count, self.size, library.stream)
        self._key = register(self, f"{self.row_count}:{self.size}")

    def __deepcopy__(self, _: Any) -> "Plan":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Plan, (gather(np.arange(self.size, dtype=np.int32), self), self.size)


def checked_size(source: Array, index: Index, size: int | None, reduce: str | None) -> int:
    """Checks a scatter, or with no reduction a gather, and gives the number of rows that the indices point into."""
    if reduce not in (None, "sum", "mean", "min", "max"):
        raise ValueError(f"reduce is {reduce!r}, and must be 'sum', 'mean', 'min' or 'max'")
    require_dtype("source", source, *FLOATS, *(() if reduce == "mean" else ("int32",)))
    if source.ndim == 0:
        raise ValueError("source has no dimensions, and must have rows")
    if isinstance(index, Plan):
        rows, target = index.row_count, index.size
        if size is not None and size != target:
            raise ValueError(f"size is {size}, and the plan's is {target}")
    else:
        _check_index(index)
        rows, target = index.shape[0], source.shape[0] if reduce is None else count_of("size", size)
    needed = target if reduce is None else rows
    if source.shape[0] != needed:
        raise ValueError(f"source has {source.shape[0]} rows, and index is for {needed}")
    return target


def result_shape(operation: str, source: Array, index: Index, size: int) -> Shape:
    rows = index.row_count if isinstance(index, Plan) else index.shape[0]
    return (rows if operation == "gather" else size, *source.shape[1:])


def move_rows(library: Library, operation: str, result: Array, source: Array, index: Index, size: int) -> None:
    """The operation is "gather" or a reduction."""
    gpu = library.gpu
    if isinstance(index, Plan):
        if gpu not in (None, index._gpu):
            raise ValueError(f"source is on GPU {gpu}, and the plan on GPU {index._gpu}")
        gpu, rows, native = index._gpu, index.row_count, index._native
    else:
        rows, native = index.shape[0], library.export(index)
    sizes = rows, size, math.prod(source.shape[1:])
    result, source = library.export_all([result, source])
    _device(gpu or 0).move_rows(_core.RowOperation[operation], result, source, native, sizes, library.stream)


def _run(source: Array, index: Index, size: int | None, reduce: str | None) -> Array:
    library = library_of("source", source)
    source = library.take("source", source)
    index = index if isinstance(index, Plan) else library.take("index", index)
    size, operation = checked_size(source, index, size, reduce), reduce or "gather"
    result = library.empty(result_shape(operation, source, index, size), source)
    move_rows(library, operation, result, source, index, size)
    return library.give(result)


def gather(source: Array, index: Index) -> Array:
    """`result[k] = source[index[k]]`. An index that is negative or too large is an `IndexError`."""
    return _run(source, index, None, None)


def scatter(source: Array, index: Index, size: int | None = None, reduce: Reduction = "sum") -> Array:
    """Reduces each row `source[k]` into `result[index[k]]`. The result has `size` rows, which a plan knows itself.

    A row that receives nothing is 0 for a sum or a mean, +∞ for a minimum and -∞ for a maximum.
    """
    return _run(source, index, size, reduce or "")
