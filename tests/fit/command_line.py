"""Help, version, exit statuses, and the formats of coordinates."""

import re
import sys
import unittest
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "app"))
from fitting import CHAIN, frames_of
from program import ProgramTest, run


class CommandLine(ProgramTest):
    def test_help_and_version(self):
        self.assertRegex(run("--version").stdout, r"^adjoin \d+\.\d+\.\d+\n$")
        for command in ("", "eval", "fit", "info"):
            finished = run(*command.split(), "--help")
            self.assertEqual((finished.returncode, finished.stderr), (0, ""))
            self.assertIn(f"Examples:\n  adjoin {command}", finished.stdout)

    def test_misuse(self):
        for arguments, cause in (
            (["evaluate"], "commands are eval, run, fit and info"),
            (["eval", "a"], "COORDINATES is required\nSee adjoin eval --help"),
            (["fit", "a", "b"], "--output is required"),
            (["eval", "a", "b", "--pme-grid", "8", "0", "8"], "above 0"),
        ):
            finished = run(*arguments)
            self.assertEqual((finished.returncode, finished.stdout), (2, ""))
            self.assertIn(cause, finished.stderr)

    def test_coordinates_in_each_format_and_swapped(self):
        xyz = frames_of(CHAIN)[0]
        energy = (float(re.search(r"energy=(\S+)", xyz)[1]) + 2000) * 96.48533212
        self.assertAlmostEqual(self.results(CHAIN["system"], xyz)["energy"], energy, delta=1e-4)
        rows = ([float(word) for word in line.split()[1:4]] for line in xyz.splitlines()[2:])
        pdb = "".join(f"HETATM{k:5}  C   UNK A{k:4}    {x:8.3f}{y:8.3f}{z:8.3f}\n" for k, (x, y, z) in enumerate(rows))
        self.assertAlmostEqual(self.results(CHAIN["system"], pdb)["energy"], energy, delta=0.5)  # PDB has 3 decimals.
        for coordinates in (xyz, pdb):
            finished = self.evaluate(coordinates, CHAIN["system"])
            self.assertEqual((finished.returncode, finished.stdout), (3, ""))
            self.assertIn("the two are swapped", finished.stderr)


unittest.main()
