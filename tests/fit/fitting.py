"""Runs `adjoin fit` on altered copies of Systems whose frames OpenMM made."""

import gzip
import json
import re
import subprocess
import sys
import unittest
from pathlib import Path
from xml.etree import ElementTree

sys.path.append(str(Path(__file__).parents[1] / "app"))
from program import PROGRAM, ProgramTest

__all__ = [
    "BONDED",
    "CHAIN",
    "WATER",
    "FitTest",
    "changed",
    "elements",
    "frames_of",
    "nudged",
    "perturbed",
    "unittest",
    "values",
]

SAMPLES = json.loads(gzip.decompress(Path(__file__).with_name("samples.json.gz").read_bytes()))
CHAIN, WATER = SAMPLES["chain"], SAMPLES["water"]
BONDED = ["HarmonicBondForce.Bond.k", "HarmonicAngleForce.Angle.k", "PeriodicTorsionForce.Torsion.k"]


def elements(root, name):
    owner, tag, _ = name.split(".")
    return [e for parent in root.iter() if parent.get("type") == owner for e in parent.iter(tag)]


def values(system, name):
    return [float(element.get(name.split(".")[2])) for element in elements(ElementTree.fromstring(system), name)]


def changed(system, name, change):
    root = ElementTree.fromstring(system)
    attribute = name.split(".")[2]
    for k, element in enumerate(elements(root, name)):
        element.set(attribute, repr(change(k, float(element.get(attribute)))))
    return ElementTree.tostring(root, encoding="unicode")


def perturbed(system, names):
    """Equal values stay equal."""
    for name in names:
        factors = {value: (1.08, 0.9, 1.05)[k % 3] for k, value in enumerate(sorted(set(values(system, name))))}
        system = changed(system, name, lambda _, value, factors=factors: value * factors[value])
    return system


def frames_of(sample):
    lines = sample["frames"].splitlines(keepends=True)
    size = int(lines[0]) + 2
    return ["".join(lines[first : first + size]) for first in range(0, len(lines), size)]


def nudged(frame):
    """Adds 1 eV/Å to the last component of the forces."""
    return re.sub(r"\S+$", lambda last: f"{float(last[0]) + 1:.8f}", frame)


class FitTest(ProgramTest):
    launcher = ()

    def command(self, system, frames, names, *options):
        """It sets `output`, which lies alone beside the System."""
        path = self.write("system.xml", system)
        self.output = path.with_name("fitted.xml")
        selection = [word for name in names for word in ("--fit", name)]
        frames_path = self.write("frames.xyz", "".join(frames))
        return [*self.launcher, PROGRAM, "fit", path, frames_path, "-o", self.output, *selection, *options]

    def run_program(self, *arguments):
        return subprocess.run([*self.launcher, PROGRAM, *arguments], capture_output=True, text=True)

    def run_fit(self, *arguments):
        return subprocess.run(self.command(*arguments), capture_output=True, text=True)

    def fit(self, *arguments):
        finished = self.run_fit(*arguments, "--json")
        self.assertEqual(finished.returncode, 0, finished.stderr)
        return json.loads(finished.stdout)

    def assert_fitted(self, expected, names, tolerance):
        """The tolerance is relative to each value, and for a 0 to the largest of its column."""
        for name in names:
            column = values(expected, name)
            for got, wanted in zip(values(self.output.read_text(), name), column, strict=True):
                self.assertAlmostEqual(got, wanted, delta=tolerance * (abs(wanted) or max(column)), msg=name)

    def assert_refused(self, finished, cause, status=3):
        with self.subTest(cause=cause):
            self.assertEqual((finished.returncode, finished.stdout), (status, ""), finished.stderr)
            self.assertRegex(finished.stderr, re.compile(cause, re.DOTALL))
            self.assertEqual(finished.stderr.count("adjoin: "), 1)
            self.assertEqual([path.name for path in self.output.parent.iterdir()], ["system.xml"])

    def interrupt_long_fit(self, signal):
        """Signals a fit of thousands of evaluations once its loss has fallen, and checks what it leaves."""
        names = [*BONDED, *(f"NonbondedForce.Particle.{a}" for a in ("q", "sig", "eps")), "GBSAOBCForce.Particle.r"]
        system, frames = perturbed(CHAIN["system"], BONDED), frames_of(CHAIN)
        # On a fast device the fit may end before the signal comes, and is then given more to do.
        for copies in (300, 1500, 7500):
            command = self.command(
                system, frames * copies, names, "--untied", "--fixed-exceptions", "--progress", "--json"
            )
            with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
                seen, losses = "", []
                for line in process.stderr:
                    seen += line
                    losses += [float(line.split()[-1])] if line.startswith("evaluation ") else []
                    if losses and losses[-1] < losses[0] / 10:
                        process.send_signal(signal)
                        break
                output, errors = process.communicate()
            errors = seen + errors
            if "adjoin: " in errors:
                break
        self.assertIn("has the best parameters so far", errors)
        before, after = (
            self.fit(start, frames, BONDED, "--max-evaluations", "1")["force_rmse_before"]
            for start in (system, self.output.read_text())
        )
        self.assertLess(after, before / 2)
        return process.returncode, output
