"""Times one `adjoin fit` on more and more MPI ranks of one thread each, and checks that all reach the same error."""

import argparse
import gzip
import json
import math
import os
import subprocess
import tempfile
import time
from pathlib import Path

FITTED = ("HarmonicBondForce.Bond.k", "HarmonicAngleForce.Angle.k", "PeriodicTorsionForce.Torsion.k")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the adjoin program")
    parser.add_argument("system", type=Path)
    parser.add_argument("frames", type=Path, help="gzipped extended XYZ")
    parser.add_argument("--copies", type=int, default=10, help="how many times over the frames are taken")
    parser.add_argument("--ranks", type=int, nargs="+", default=[1, 2, 4, 8, 16])
    options = parser.parse_args()

    print("| Ranks | Seconds | Evaluations | Efficiency |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        frames = Path(folder) / "frames.xyz"
        frames.write_bytes(gzip.decompress(options.frames.read_bytes()) * options.copies)
        fit = [options.program, "fit", options.system, frames, "-o", Path(folder) / "fitted.xml", "--json"]
        fit += [f"--fit={name}" for name in FITTED]
        first = None
        for ranks in options.ranks:
            start = time.perf_counter()
            output = subprocess.check_output(
                ["mpiexec", "-n", str(ranks), *fit], env=os.environ | {"OMP_NUM_THREADS": "1"}
            )
            seconds = time.perf_counter() - start
            report = json.loads(output)
            first = first or (ranks * seconds, report["force_rmse_after"])
            if not math.isclose(report["force_rmse_after"], first[1], rel_tol=1e-2):
                raise RuntimeError(f"{ranks} ranks leave an error of {report['force_rmse_after']}, not {first[1]}")
            print(f"| {ranks} | {seconds:.1f} | {report['evaluations']} | {first[0] / (ranks * seconds):.0%} |")


if __name__ == "__main__":
    main()
