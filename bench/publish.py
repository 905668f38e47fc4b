"""Draws the headline table of docs/performance.md, the chart docs/speed.svg and docs/figures.md from the figures."""

import math
import re
from html import escape

from figures import DOCS, Row, Run, load

BEGIN, END = "<!-- bench/publish.py writes this table. -->", "<!-- End of the table. -->"
OPENING = """# All figures

<!-- bench/publish.py writes this page. -->
[Performance](performance.md) has the method, and says what each piece of work is. The ratio is our time over the
other's, and **losses to a peer of more than 5% are bold**."""
TITLES = {
    "ordinary": "Adjoints of ordinary kernels",
    "workgroups": "Adjoints of workgroup kernels",
    "molecular": "Force fields",
    "steps": "Whole steps of dynamics",
    "scaling": "A million atoms",
    "batch": "Many molecules in one batch",
    "python": "From Python",
    "dynamics": "Trajectory gradients",
    "torsions": "Torsion derivatives",
    "adjoints": "Other adjoints",
    "solvers": "Sparse Jacobians and solves",
    "scatter": "Scatter and gather",
    "language": "Plain kernels",
    "atomics": "Atomics",
    "random": "Random numbers",
}
LOSS = 1.05
# Each has its words, the suite and a pattern of its work, and the start of the peer's name.
HEADLINES = [
    ("Gradients of ordinary kernels", "ordinary", "", "Warp"),
    ("Gradients of ordinary kernels", "ordinary", "", "its forward run"),
    ("A whole step of dynamics", "steps", "", "OpenMM"),
    ("A whole step of dynamics", "steps", "", "GROMACS"),
    ("Forces of DHFR", "molecular", "dhfr", "OpenMM"),
    ("A force-matching step through PyTorch", "python", "", "smee"),
    ("The gradient of torsions", "torsions", "gradient", "by hand"),
    ("The gradient of torsions", "torsions", "gradient", "JAX"),
    ("Scatter and gather", "scatter", "", "PyTorch"),
    ("Scatter and gather", "scatter", "", "JAX"),
]

Machines = dict[str, dict[str, Run]]


def figure(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"


def table(rows: list[Row]) -> str:
    """Our other strategies are left out where there is a rival to show."""
    contested = {row.work for row in rows if row.rival}
    lines = ["| Work | Adjoin, ms | Against | ms | Ratio |", "|---|---|---|---|---|"]
    for row in rows:
        if row.work in contested and row.peer and row.peer.startswith("our "):
            continue
        ratio = f"**{figure(row.ratio)}**" if row.rival and row.ratio and row.ratio > LOSS else figure(row.ratio)
        cells = (row.work, figure(row.ours), row.peer or "", figure(row.theirs), ratio)
        lines.append("| " + " | ".join(escape(cell, quote=False).replace("|", "\\|") for cell in cells) + " |")
    return "\n".join(lines)


def headlines(machines: Machines) -> str:
    lines = ["| Work | Against | Machine | Our time over theirs |", "|---|---|---|---|"]
    for words, suite, pattern, peer in HEADLINES:
        for machine, suites in machines.items():
            rows = suites[suite].rows if suite in suites else []
            chosen = [row for row in rows if re.search(pattern, row.work) and (row.peer or "").startswith(peer)]
            if ratios := [row.ratio for row in chosen if row.ratio]:
                ends = dict.fromkeys(f"{ratio:.2g}" for ratio in (min(ratios), max(ratios)))
                lines.append(f"| {words} | {peer} | {escape(machine)} | {' to '.join(ends)} |")
    return "\n".join(lines)


def tables(machines: Machines) -> str:
    parts = []
    for machine, suites in machines.items():
        parts.append(f"## {escape(machine)}")
        for suite, title in TITLES.items():
            if run := suites.get(suite):
                parts += [f"### {title}", f"At commit {run.commit}, with {run.software}.", table(run.rows)]
        if missing := [title.lower() for suite, title in TITLES.items() if suite not in suites]:
            parts.append(f"Not measured on this machine: {', '.join(missing)}.")
    return "\n\n".join(parts)


def chart(machines: Machines) -> str:
    """A line for each suite and rival, with a dot for each piece of work. Dots beyond the axis stand at its end."""
    left, per_doubling, reach, line = 330, 44, 5, 20

    def x_of(ratio: float) -> float:
        return round(left + per_doubling * (reach + max(-reach, min(reach, math.log2(ratio)))), 1)

    def text(x: float, y: float, words: str, style: str = "") -> str:
        return f'<text x="{x}" y="{y}" {style}>{escape(words)}</text>'

    marks, y = [], 40
    for machine, suites in machines.items():
        y += line + 6
        marks.append(text(8, y, machine, 'font-weight="bold"'))
        for suite, title in TITLES.items():
            ratios: dict[str, list[float]] = {}
            for row in suites[suite].rows if suite in suites else []:
                if row.rival and row.ratio:
                    ratios.setdefault(row.rival, []).append(row.ratio)
            for rival, values in ratios.items():
                y += line
                marks.append(text(20, y, f"{title}, {'' if rival == 'by hand' else 'against '}{rival}"))
                marks.append(f'<path d="M{x_of(min(values))} {y - 4}H{x_of(max(values))}" stroke="#999"/>')
                for ratio in values:
                    colour = "#c2410c" if ratio > LOSS else "#1d4ed8"
                    marks.append(f'<circle cx="{x_of(ratio)}" cy="{y - 4}" r="4.5" fill="{colour}" opacity=".7"/>')
    axis = [text(x_of(1), 18, "Adjoin's time over the peer's: left is faster", 'text-anchor="middle"')]
    for power in range(-reach, reach + 1):
        x = x_of(2.0**power)
        label = f"1/{2**-power}" if power < 0 else str(2**power)
        axis.append(f'<path d="M{x} 48V{y + 8}" stroke="{"#333" if power == 0 else "#e5e5e5"}"/>')
        axis.append(text(x, 40, {-reach: "≤", reach: "≥"}.get(power, "") + label, 'text-anchor="middle"'))
    size = f'width="{x_of(2**reach) + 30}" height="{y + 18}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([opening, f'<rect {size} fill="white"/>', *axis, *marks, "</svg>\n"])


def publish() -> None:
    machines = load()
    page = DOCS / "performance.md"
    before, _, rest = page.read_text().partition(BEGIN)
    page.write_text(f"{before}{BEGIN}\n\n{headlines(machines)}\n\n{END}{rest.partition(END)[2]}")
    (DOCS / "figures.md").write_text(f"{OPENING}\n\n{tables(machines)}\n")
    (DOCS / "speed.svg").write_text(chart(machines))


if __name__ == "__main__":
    publish()
