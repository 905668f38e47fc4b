"""The release's command lines give what they gave there. The first argument is the adjoin program.

The JSON files in data/ are the release's own output. A later program may add keys, but not drop or change one.
"""

import gzip
import json
import math
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

PROGRAM = Path(sys.argv.pop(1)).resolve()
DATA = Path(__file__).resolve().with_name("data")

# These say how and where a command ran, so only their form is compared.
CIRCUMSTANCES = {"backend", "runtime", "device", "seconds", "evaluations"}
EVERYTHING = "--parameter-gradients --virial --hvp direction.txt --pme-grid 18 20 24 --json"
FIT = "fit start.xml frames.xyz"
BONDS_AND_ANGLES = "--groups groups.txt --fit HarmonicAngleForce.Angle.k"


def run(line, *more):
    return subprocess.run([PROGRAM, *line.split(), *more], cwd=DATA, capture_output=True, text=True)


def stored(name):
    return json.loads((DATA / name).read_text())


def leaves(value):
    return [leaf for part in value for leaf in leaves(part)] if isinstance(value, list) else [value]


class Command(unittest.TestCase):
    def output(self, line, *more):
        finished = run(line, *more)
        self.assertEqual(finished.returncode, 0, finished.stderr)
        return finished.stdout

    def results(self, line, *more):
        return json.loads(self.output(line, *more))

    def assert_form(self, found, expected, where):
        if isinstance(expected, dict):
            for key in expected:
                self.assertIn(key, found, where)
                self.assert_form(found[key], expected[key], f"{where}/{key}")
        else:
            self.assertIsInstance(found, int | float if type(expected) is float else type(expected), where)

    def assert_same(self, found, expected, tolerance, where=""):
        """The tolerance is relative to the length of a whole list of reals."""
        if isinstance(expected, dict):
            for key in expected:
                self.assertIn(key, found, where)
                if key in CIRCUMSTANCES:
                    self.assert_form(found[key], expected[key], f"{where}/{key}")
                else:
                    self.assert_same(found[key], expected[key], tolerance, f"{where}/{key}")
        elif isinstance(expected, list) and any(isinstance(part, dict) for part in expected):
            for k, (ours, theirs) in enumerate(zip(found, expected, strict=True)):
                self.assert_same(ours, theirs, tolerance, f"{where}/{k}")
        elif any(isinstance(leaf, float) for leaf in leaves(expected)):
            if isinstance(expected, list):
                self.assertEqual(len(found), len(expected), where)
            ours, theirs = leaves(found), leaves(expected)
            self.assertEqual([leaf is None for leaf in ours], [leaf is None for leaf in theirs], where)
            ours, theirs = ([leaf or 0 for leaf in side] for side in (ours, theirs))
            self.assertLessEqual(math.dist(ours, theirs), tolerance * math.hypot(*theirs), where)
        else:
            self.assertEqual(found, expected, where)


class Eval(Command):
    def test_every_result(self):
        line = f"eval periodic.xml.gz state.xml.gz {EVERYTHING}"
        expected = stored("eval_periodic.json")
        self.assert_same(self.results(line), expected, 1e-10)
        self.assert_same(self.results(f"{line} --deterministic --precision double"), expected, 1e-10)
        self.assert_same(self.results(f"{line} --precision single"), expected | {"precision": "single"}, 1e-4)

    def test_pdb(self):
        self.assert_same(self.results("eval fitted.xml first_frame.pdb --json"), stored("eval_fitted.json"), 1e-10)

    def test_text(self):
        energy = stored("eval_fitted.json")["energy"]
        self.assertRegex(self.output("eval fitted.xml first_frame.pdb"), rf"total +{energy:.6f}")

    def test_exit_status(self):
        self.assertEqual(run("eval fitted.xml").returncode, 2)
        self.assertEqual(run("eval fitted.xml first_frame.pdb --precision half").returncode, 2)
        self.assertEqual(run("eval fitted.xml state.xml.gz").returncode, 3)


class Info(Command):
    def test_json(self):
        found, expected = self.results("info --json"), stored("info.json")
        self.assertIsInstance(found["kokkos_version"], str if found["runtime"] == "kokkos" else type(None))
        del expected["kokkos_version"]
        self.assert_form(found, expected, "")
        for device in found["devices"]:
            self.assert_form(device, expected["devices"][0], "/devices")
        for methods in found["atomics"].values():
            self.assertLessEqual(set(methods.values()), {"native", "cas", "componentwise", "refused"})

    def test_text(self):
        version = self.results("info --json")["version"]
        self.assertEqual(self.output("--version").split(), ["adjoin", version])
        self.assertIn(version, self.output("info"))
        for command in ("eval", "fit", "info"):
            self.assertIn(command, self.output("--help"))
            self.assertIn("--json", self.output(f"{command} --help"))


class Fit(Command):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def assert_fit(self, found, expected):
        # What is left of the errors is the rounding of the frames, where a minimiser may stop a little sooner or later.
        for ours, theirs in ((found, expected), (found["training"], expected["training"])):
            self.assertLess(ours["force_rmse_after"], 2 * theirs.pop("force_rmse_after"))
            self.assertLess(ours["energy_rmse_after"], 1e-4)
            del theirs["energy_rmse_after"]
        self.assert_same(found, expected, 1e-6)

    def assert_written(self, text):
        """It is the release's fitted System, but for the last digits of the fitted values."""
        expected = ElementTree.parse(DATA / "fitted.xml").iter()
        for ours, theirs in zip(ElementTree.fromstring(text).iter(), expected, strict=True):
            if theirs.tag in ("Bond", "Angle"):
                self.assert_same(float(ours.attrib.pop("k")), float(theirs.attrib.pop("k")), 1e-6, theirs.tag)
            self.assertEqual((ours.tag, ours.attrib), (theirs.tag, theirs.attrib))

    def test_groups(self):
        output = self.folder / "fitted.xml"
        self.assert_fit(self.results(f"{FIT} {BONDS_AND_ANGLES} --json -o", output), stored("fit_groups.json"))
        self.assert_written(output.read_text())

    def test_options(self):
        output = self.folder / "fitted.xml.gz"
        parameters = "--fit HarmonicBondForce.Bond.k,HarmonicAngleForce.Angle.k --untied"
        options = "--holdout 0.3 --energy-weight 0.5 --max-evaluations 500 --progress --json --output"
        self.assert_fit(self.results(f"{FIT} {parameters} {options}", output), stored("fit_untied.json"))
        self.assert_written(gzip.decompress(output.read_bytes()))

    def test_stopped_early(self):
        line = f"{FIT} {BONDS_AND_ANGLES} --holdout 0 --max-evaluations 1 --json -o"
        found = self.results(line, self.folder / "fitted.xml")
        self.assertEqual((found["status"], found["force_rmse_after"]), ("unconverged", None))

    def test_exit_status(self):
        output = self.folder / "fitted.xml"
        self.assertEqual(run(f"{FIT} --fit HarmonicBondForce.Bond.colour -o", output).returncode, 2)
        self.assertEqual(run(f"fit start.xml first_frame.pdb {BONDS_AND_ANGLES} -o", output).returncode, 3)
        self.assertFalse(output.exists())


class NoArguments(Command):
    def test_the_bundled_system(self):
        self.assertRegex(self.output(""), r"total +-108531\.5685")


unittest.main()
