"""The measured figures: one JSON file for each machine, which holds the last run of each suite."""

import json
import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

DOCS = Path(__file__).parents[1] / "docs"
RIVALS = ("OpenMM", "GROMACS", "smee", "JAX", "PyTorch", "Warp", "Kokkos", "by hand")


@dataclass
class Row:
    work: str
    ours: float | None
    peer: str | None = None
    theirs: float | None = None
    ratio: float | None = None

    @property
    def rival(self) -> str | None:
        """The other library, where the row is not against a floor or against our own work."""
        return next((name for name in RIVALS if self.peer and self.peer.startswith(name)), None)


@dataclass
class Run:
    commit: str
    software: str
    rows: list[Row]


def rows_of(results: list[dict[str, Any]]) -> list[Row]:
    """Each contender counts in its best form."""
    best: dict[str, dict[str, float]] = {}
    for result in results:
        times = best.setdefault(result["work"], {})
        times[result["by"]] = min(result["ms"], times.get(result["by"], result["ms"]))
    rows = []
    for work, times in best.items():
        ours = times.pop("adjoin")
        rows += [Row(work, ours, peer, theirs, ours / theirs) for peer, theirs in times.items()] or [Row(work, ours)]
    return rows


def load() -> dict[str, dict[str, Run]]:
    """By machine, and then by suite."""
    machines = {}
    for path in sorted((DOCS / "figures").glob("*.json")):
        data = json.loads(path.read_text())
        machines[data["machine"]] = {
            suite: Run(run["commit"], run["software"], [Row(**row) for row in run["rows"]])
            for suite, run in data["suites"].items()
        }
    return machines


def save(machine: str, suite: str, run: Run) -> None:
    suites = load().get(machine, {}) | {suite: run}
    data = {"machine": machine, "suites": {name: asdict(kept) for name, kept in suites.items()}}
    text = json.dumps(json.loads(json.dumps(data), parse_float=lambda digits: float(f"{float(digits):.4g}")), indent=1)
    one_row_a_line = re.sub(
        r'\{\s+("work".*?)\s+\}', lambda row: "{" + " ".join(row[1].split()) + "}", text, flags=re.S
    )
    name = re.sub(r"\W+", "-", machine.lower()).strip("-")
    (DOCS / "figures" / f"{name}.json").write_text(one_row_a_line + "\n")
