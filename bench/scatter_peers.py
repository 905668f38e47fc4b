"""PyTorch's and JAX's scatter and gather, on the arrays that adjoin_bench saved. Each form is checked, then timed."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from measuring import Result, median_ms, require_close


@dataclass
class Case:
    name: str
    folder: Path
    source: Any
    table: Any
    indices: Any

    def measure(self, work: str, by: str, run: Callable[[], Any], wait: Callable[[Any], Any]) -> Result:
        flat = run().reshape(-1)
        sample = flat[:: (len(flat) >> 20) | 1]
        theirs = np.asarray(sample.cpu() if hasattr(sample, "cpu") else sample, np.float64)
        ours = np.fromfile(self.folder / f"scatter.{self.name}.{work.split()[-1]}")
        require_close(f"{self.name} {work} by {by}", ours, np.where(np.isinf(theirs), -1, theirs), 1e-3)
        return {"work": f"{self.name}: {work}", "by": by, "ms": median_ms(run, wait)}


def cases(folder: Path) -> Iterator[Case]:
    values = np.fromfile(folder / "scatter.values", np.float32)
    for path in sorted(folder.glob("scatter.*.indices")):
        columns, places = (int(number) for number in np.fromfile(path.with_suffix(".shape")))
        indices = np.fromfile(path, np.int32)
        # Both peers are faster without a last dimension of 1.
        rows = values[: len(indices) * columns].reshape((-1, columns) if columns > 1 else -1)
        yield Case(path.suffixes[0][1:], folder, rows, rows[:places], indices)


def by_torch(case: Case, on_gpu: bool) -> Iterator[Result]:
    import torch

    device = "cuda" if on_gpu else "cpu"
    source, table, narrow = (torch.from_numpy(a).to(device, copy=True) for a in (case.source, case.table, case.indices))
    wide = narrow.long()
    expanded = wide if source.dim() == 1 else wide[:, None].expand_as(source)
    result, gathered = torch.empty_like(table), torch.empty_like(source)
    sums: list[Callable[[], Any]] = [
        lambda: result.zero_().index_add_(0, narrow, source),
        lambda: result.zero_().index_add_(0, wide, source),
        lambda: result.zero_().scatter_add_(0, expanded, source),
    ]
    forms: dict[str, list[Callable[[], Any]]] = {
        "sum": sums,
        "max": [lambda: result.fill_(-np.inf).scatter_reduce_(0, expanded, source, "amax")],
        "gather": [
            lambda: torch.index_select(table, 0, narrow, out=gathered),
            lambda: torch.index_select(table, 0, wide, out=gathered),
            lambda: torch.gather(table, 0, expanded, out=gathered),
        ],
        # The deterministic scatter_add_ would sort every element, and not only every row.
        "deterministic sum": sums if source.dim() == 1 else sums[:2],
    }
    for work, runs in forms.items():
        torch.use_deterministic_algorithms(work == "deterministic sum")
        for run in runs:
            by = f"PyTorch {torch.__version__}"
            yield case.measure(work, by, run, lambda _: torch.cuda.synchronize() if on_gpu else None)
    torch.use_deterministic_algorithms(False)


def by_jax(case: Case) -> Iterator[Result]:
    """JAX is told when indices are sorted. It reports no index out of range: it drops or clamps them."""
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax

    arrays = [jax.numpy.asarray(a) for a in (case.source, case.table, case.indices)]
    told: dict[str, Any] = {
        "num_segments": len(case.table),
        "indices_are_sorted": bool(np.all(np.diff(case.indices) >= 0)),
    }
    forms = {
        "sum": jax.jit(lambda source, _, indices: jax.ops.segment_sum(source, indices, **told)),
        "max": jax.jit(lambda source, _, indices: jax.ops.segment_max(source, indices, **told)),
        "gather": jax.jit(lambda _, table, indices: table[indices]),
    }
    for work, form in forms.items():
        yield case.measure(work, f"JAX {jax.__version__}", partial(form, *arrays), jax.block_until_ready)


def scatter(folder: Path, on_gpu: bool) -> Iterator[Result]:
    for case in cases(folder):
        yield from by_torch(case, on_gpu)
        yield from by_jax(case)
