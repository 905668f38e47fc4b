"""Runs the adjoin program, whose path is the first argument, on files made for one test."""

import gzip
import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

PROGRAM = sys.argv.pop(1)
DATA = Path(__file__).parents[1] / "data"
REFERENCES = sorted(path.name.removesuffix(".json.gz") for path in DATA.glob("*.json.gz"))


def reference(name):
    return json.loads(gzip.decompress((DATA / f"{name}.json.gz").read_bytes()))


def run(*arguments):
    return subprocess.run([PROGRAM, *map(str, arguments)], capture_output=True, text=True)


class ProgramTest(unittest.TestCase):
    def write(self, name, contents):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        path = Path(folder.name) / name
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return path

    def evaluate(self, system, state, *options):
        return run("eval", self.write("system.xml", system), self.write("state.xml", state), *options)

    def results(self, system, state, *options):
        finished = self.evaluate(system, state, "--json", *options)
        self.assertEqual(finished.returncode, 0, finished.stderr)
        return json.loads(finished.stdout)

    def assert_refused(self, finished, *parts, status=3):
        self.assertEqual((finished.returncode, finished.stdout), (status, ""), finished.stderr)
        for part in parts:
            self.assertRegex(finished.stderr, part)
