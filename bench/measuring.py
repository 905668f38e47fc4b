"""How a peer is timed, and how its result is checked against ours."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

Result = dict[str, Any]


def median_ms(work: Callable[[], Any], wait: Callable[[Any], Any]) -> float:
    """As in adjoin_bench: the median over 9 batches that each end with a wait. A call of over 10 s is made once."""

    def batch(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            last = work()
        wait(last)
        return 1e3 * (time.perf_counter() - start) / calls

    if (first := batch(1)) > 10_000:
        return first
    calls = int(min(max(20 / batch(1), 1), 500))
    return statistics.median(batch(calls) for _ in range(9))


def require_close(work: str, ours: Any, theirs: Any, tolerance: float) -> None:
    error = np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)
    if not error <= tolerance:
        raise RuntimeError(f"{work}: the results differ by {error:.1e}")


def require_entries_close(work: str, ours: Any, theirs: Any, tolerance: float) -> None:
    """Weighs each entry by its own size, for results in which a few huge ones would swamp a norm."""
    weight = 1 / (1 + np.abs(theirs))
    require_close(work, ours * weight, theirs * weight, tolerance)


@dataclass
class Steps:
    """What adjoin_bench saves of its run of a system. Peers have other noise, so no trajectories can be compared."""

    timed_steps: int
    first_energy: float
    last_temperature: float
    alpha: float
    grid: list[int]

    @staticmethod
    def of(case: Path) -> "Steps":
        steps, energy, temperature, alpha, *grid = np.fromfile(case.with_suffix(".steps"))
        return Steps(int(steps), energy, temperature, alpha, [int(points) for points in grid])

    def require_like(self, work: str, first_energy: float, last_temperature: float) -> None:
        require_close(f"{work}, first energy", self.first_energy, first_energy, 1e-3)
        require_close(f"{work}, last temperature", self.last_temperature, last_temperature, 0.1)
