"""How a peer is timed, and how its result is checked against ours."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np

Result = dict[str, Any]


def median_ms(work: Callable[[], Any], wait: Callable[[Any], Any]) -> float:
    """As in adjoin_bench: the median over 9 batches that each end with a wait."""

    def batch(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            last = work()
        wait(last)
        return 1e3 * (time.perf_counter() - start) / calls

    batch(1)
    calls = int(min(max(20 / batch(1), 1), 500))
    return statistics.median(batch(calls) for _ in range(9))


def require_close(work: str, ours: Any, theirs: Any, tolerance: float) -> None:
    error = np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)
    if not error <= tolerance:
        raise RuntimeError(f"{work}: the results differ by {error:.1e}")
