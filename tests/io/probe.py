"""Runs the probe, whose path is the first argument, on files made for one test."""

import gzip
import json
import sys
import unittest
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "app"))
from program import PROGRAM, ProgramTest, reference, run

__all__ = ["PDB", "PROGRAM", "SAMPLES", "STATE", "SYSTEM", "XYZ", "ProbeTest", "run", "unittest"]

SAMPLES = json.loads(gzip.decompress(Path(__file__).with_name("samples.json.gz").read_bytes()))
XYZ, PDB, STATE = (SAMPLES[name]["text"] for name in ("xyz", "pdb", "state"))
SYSTEM = reference("CutoffPeriodic")["system"]


class ProbeTest(ProgramTest):
    def read(self, command, contents):
        finished = run(command, self.write("file", contents))
        self.assertEqual(finished.returncode, 0, finished.stderr)
        return json.loads(finished.stdout)

    def assert_failed(self, finished, cause):
        self.assertEqual((finished.returncode, finished.stdout), (3, ""), finished.stderr)
        self.assertRegex(finished.stderr, cause)

    def assert_unreadable(self, command, contents, cause):
        with self.subTest(cause=cause):
            self.assert_failed(run(command, self.write("file", contents)), cause)

    def need_standard_streams(self):
        if not Path("/dev/fd").exists():
            self.skipTest("/dev/stdin and /dev/stdout need /proc, which is not mounted")
