"""Bad input to `adjoin fit` gets one message with its place and cause, and leaves no file."""

import os
import re
import signal
import subprocess
from pathlib import Path

from fitting import BONDED, CHAIN, WATER, FitTest, changed, frames_of, unittest

SYSTEM, FRAMES = CHAIN["system"], frames_of(CHAIN)


class BadInput(FitTest):
    def test_frames(self):
        lines = FRAMES[1].splitlines(keepends=True)
        for frame, cause in (
            (frames_of(WATER)[0], r"frames\.xyz:15: the frame has \d+ atoms, and .*system\.xml has 12"),
            (re.sub("forces|energy", "momenta", FRAMES[1]), "frames.xyz:15: the frame has no forces"),
            (lines[:9], "frames.xyz:23: .*truncated"),
            ([*lines[:-1], lines[2]], "frames.xyz:15: .*on top of one another"),
            (re.sub(r"\S+$", "1e200", FRAMES[1]), "frames.xyz:15: .*too large"),
        ):
            self.assert_refused(self.run_fit(SYSTEM, [FRAMES[0], *frame], BONDED), cause)
        small = re.sub('Lattice="10.0', 'Lattice="8.0', WATER["frames"])
        self.assert_refused(self.run_fit(WATER["system"], small, BONDED[:1]), "frames.xyz:1: .*cutoff")
        self.assert_refused(self.run_fit(SYSTEM, [], BONDED), "empty")
        self.assert_refused(self.run_fit(CHAIN["frames"], SYSTEM, BONDED), "the two are swapped")

    def test_options(self):
        choices = r".*\n  HarmonicBondForce.Bond.k\n.*GBSAOBCForce.Particle.scale"
        for names, options, cause in (
            (["HarmonicBondForce.Bond.K"], [], 'no parameter "HarmonicBondForce.Bond.K"' + choices),
            ([], [], "--fit" + choices),
            (BONDED, ["--holdout", "1"], "--holdout: .*fraction"),
            (BONDED, ["--energy-weight", "nan"], "--energy-weight"),
            (BONDED, ["--max-evaluations", "0"], "--max-evaluations"),
            (BONDED, ["--groups", ""], "name is empty"),
        ):
            self.assert_refused(self.run_fit(SYSTEM, FRAMES, names, *options), cause, status=2)
        name = "NonbondedForce.Exception.q"
        self.assert_refused(self.run_fit(WATER["system"], WATER["frames"], [name]), "excluded pair", status=2)

    def test_groups(self):
        for line, cause in (
            ("Bond.k 1", "no parameter.*choices"),
            (BONDED[0], "no terms"),
            (f"{BONDED[0]} 5-11", "terms 0 to 10, and no term 11"),
            (f"{BONDED[0]} -1", '"-1" is not a term'),
            (f"{BONDED[0]} 2", "in the group of line 1 already"),
            ("NonbondedForce.Particle.eps 0-2", "term 2 cannot be fitted"),
        ):
            groups = self.write("groups.txt", f"{BONDED[0]} 0-3\n{line}\n")
            self.assert_refused(self.run_fit(SYSTEM, FRAMES, [], "--groups", groups), "groups.txt:2: .*" + cause)

    def test_outputs(self):
        command = self.command(SYSTEM, FRAMES, BONDED)
        for output, cause, status in (
            (self.output / "in" / "none", "cannot be written", 3),
            (command[3], "replace", 2),
        ):
            command[5] = output
            self.assert_refused(subprocess.run(command, capture_output=True, text=True), cause, status)
        if Path("/dev/full").exists():
            command[5] = "/dev/full"
            self.assert_refused(subprocess.run(command, capture_output=True, text=True), "No space left", 1)
        self.assertEqual(command[3].read_text(), CHAIN["frames"])

    def test_a_fit_that_does_harm_or_nothing_says_so(self):
        groups = self.write("groups.txt", "HarmonicBondForce.Bond.d 0-10\n")
        command = self.command(SYSTEM, FRAMES, [], "--groups", groups, "--max-evaluations", "1")
        command[5] = command[2]
        finished = subprocess.run(command, capture_output=True, text=True)
        self.assertRegex(finished.stderr, "error of the forces rose.*\n.*is left as it was")
        self.assertEqual(command[2].read_text(), SYSTEM)
        name = "NonbondedForce.Particle.q"
        finished = self.run_fit(changed(SYSTEM, name, lambda *_: 0), FRAMES, [name], "--untied")
        self.assertIn(f"{name} has no effect at its starting values", finished.stderr)

    def test_wrapped_molecules(self):
        """The frames are wrapped atom by atom. A fit mends them, also in the System's own box, and `eval` warns."""
        frame = frames_of(WATER)[0]
        self.assertIn("lie over half the box apart", self.evaluate(WATER["system"], frame).stderr)
        cell = [float(word) / 10 for word in re.search('Lattice="(.*?)"', frame)[1].split()]
        vectors = "".join(
            f'<{"ABC"[k]} x="{cell[3 * k]}" y="{cell[3 * k + 1]}" z="{cell[3 * k + 2]}"/>' for k in range(3)
        )
        system = re.sub("<A .*?<C .*?/>", vectors, WATER["system"], count=1, flags=re.DOTALL)
        report = self.fit(system, re.sub('Lattice=".*?"', "", frame), BONDED[:1], "--max-evaluations", "1")
        self.assertLess(report["training"]["force_rmse_before"], 0.1)

    def test_a_signal_ends_the_wait_for_a_pipe(self):
        command = self.command(SYSTEM, [], BONDED)
        command[3].unlink()
        os.mkfifo(command[3])
        with subprocess.Popen(command) as process, command[3].open("w"):
            process.terminate()
            self.assertEqual(process.wait(60), -signal.SIGTERM)


unittest.main()
