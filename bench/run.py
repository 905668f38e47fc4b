"""Runs the benchmarks and their peers on this machine, checks that results agree, and prints a table of ratios."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

from peers import PEERS, Result


def measure(build: Path, suite: str, systems: list[Path], on_gpu: bool) -> list[Result]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for system in systems:
            (folder / f"{system.resolve().name}.system").symlink_to(system.resolve())
        lines = subprocess.run([build / "bin/adjoin_bench", folder, suite], check=True, stdout=subprocess.PIPE).stdout
        results = [json.loads(line) for line in lines.splitlines()]
        return results + list(PEERS[suite](folder, on_gpu)) if suite in PEERS else results


def print_rows(results: list[Result]) -> None:
    """Each contender counts in its best form."""
    best: dict[str, dict[str, float]] = {}
    for result in results:
        times = best.setdefault(result["work"], {})
        times[result["by"]] = min(result["ms"], times.get(result["by"], result["ms"]))
    for work, times in best.items():
        ours = times.pop("adjoin")
        for peer, ms in times.items():
            print(f"| {work} | {ours:.4g} | {peer} | {ms:.4g} | {ours / ms:.3f} |", flush=True)
        if not times:
            print(f"| {work} | {ours:.4g} | | | |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build folder configured with -DADJOIN_BUILD_BENCHMARKS=ON")
    parser.add_argument(
        "suites", nargs="+", help="language, atomics, torsions, adjoints, random, scatter, molecular or dynamics"
    )
    parser.add_argument("--system", type=Path, action="append", help="a folder with system.xml.gz and state.xml.gz")
    options = parser.parse_args()
    info = json.loads(
        subprocess.run([options.build / "bin/adjoin", "info", "--json"], check=True, stdout=subprocess.PIPE).stdout
    )
    device = info["devices"][0]
    runtime = f"{info['runtime']} {info['kokkos_version'] or ''}"
    print(f"{device['name']}, {device['compute_units']} units, {info['backend']}, {runtime}\n")
    print("| Work | Adjoin, ms | Peer | Peer, ms | Our time over the peer's |\n|---|---|---|---|---|")
    systems = options.system or [Path(__file__).parents[1] / "data/villin-water"]
    for suite in options.suites:
        print_rows(measure(options.build, suite, systems, info["backend"] != "openmp"))


if __name__ == "__main__":
    main()
