"""Runs the benchmarks and their peers on this machine, checks that results agree, and prints tables of ratios."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import figures
import publish
from measuring import Result
from peers import PEERS

ROOT = Path(__file__).parents[1]


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def measure(build: Path, suite: str, systems: list[Path], on_gpu: bool) -> list[Result]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for system in systems:
            (folder / f"{system.resolve().name}.system").symlink_to(system.resolve())
        results = [json.loads(line) for line in output_of(build / "bin/adjoin_bench", folder, suite).splitlines()]
        return results + list(PEERS[suite](folder, on_gpu)) if suite in PEERS else results


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build folder configured with -DADJOIN_BUILD_BENCHMARKS=ON")
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(publish.TITLES)}; by default all that can run")
    parser.add_argument("--system", type=Path, action="append", help="a folder with system.xml.gz and state.xml.gz")
    parser.add_argument("--tiled", type=Path, help="such a folder with PME, of which `scaling` makes 12 copies")
    parser.add_argument("--rounds", type=int, default=1, help="how often the sides take turns; the best of each counts")
    parser.add_argument("--publish", action="store_true", help="store the figures in docs/, and redraw page and chart")
    parser.add_argument("--commit", help="the commit to name beside the figures, where there is no git repository")
    options = parser.parse_intermixed_args()
    if unknown := set(options.suites) - set(publish.TITLES):
        parser.error(f"there is no suite {unknown.pop()}")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if "scaling" in options.suites and not options.tiled:
        parser.error("scaling needs --tiled")
    return options


def main() -> int:
    options = parse_arguments()
    info = json.loads(output_of(options.build / "bin/adjoin", "info", "--json"))
    device, on_gpu = info["devices"][0], info["backend"] != "openmp"
    machine = device["name"] if on_gpu else f"{device['name']}, {device['compute_units']} threads"
    runtime = f"Kokkos {info['kokkos_version']}" if info["kokkos_version"] else "the standalone runtime"
    software = f"{(options.build / 'bench/compiler.txt').read_text().strip()} and {runtime}"
    commit = (options.commit or output_of("git", "-C", ROOT, "describe", "--always")) if options.publish else ""
    can_run = {"scaling": options.tiled, "atomics": on_gpu and info["kokkos_version"]}
    print(f"{machine}, with {software}")

    failed = 0
    for suite in options.suites or [suite for suite in publish.TITLES if can_run.get(suite, True)]:
        systems = [options.tiled] if suite == "scaling" else options.system or [ROOT / "data/villin-water"]
        try:
            rounds = [measure(options.build, suite, systems, on_gpu) for _ in range(options.rounds)]
            rows = figures.rows_of([result for results in rounds for result in results])
        except (ImportError, RuntimeError, subprocess.CalledProcessError) as error:
            print(f"{suite} failed, and has no figures: {error}", file=sys.stderr)
            failed = 1
            continue
        print(f"\n{publish.table(rows)}", flush=True)
        if options.publish:
            figures.save(machine, suite, figures.Run(commit, software, rows))
            publish.publish()
    return failed


if __name__ == "__main__":
    sys.exit(main())
