"""The program's results against OpenMM's."""

import gzip
import itertools
import json
import math
import os
import unittest
from unittest import mock

from program import REFERENCES, ProgramTest, reference, run


def flat(rows):
    return [value for row in rows for value in row]


class References(ProgramTest):
    def assert_close(self, actual, expected, tolerance):
        self.assertLessEqual(math.dist(actual, expected), tolerance * math.hypot(*expected))

    def assert_close_where_known(self, actual, expected, tolerance):
        known = [pair for pair in zip(actual, expected, strict=True) if pair[1] is not None]
        self.assert_close([ours for ours, _ in known], [theirs for _, theirs in known], tolerance)

    def assert_agrees(self, case, precision, *options):
        # The references for derivatives are finite differences, good to about 1e-6.
        exact, differenced = (1e-11, 2e-6) if precision == "double" else (1e-4, 1e-4)
        direction = self.write("direction.txt", "\n".join(" ".join(map(str, row)) for row in case["direction"]))
        got = self.results(case["system"], case["state"], "--precision", precision, "--hvp", direction, *options)
        self.assertEqual(got["terms"].keys(), case["terms"].keys())
        self.assert_close([got["terms"][term] for term in case["terms"]], list(case["terms"].values()), exact)
        self.assert_close(flat(got["forces"]), flat(case["forces"]), exact)
        self.assert_close(flat(got["hvp"]), flat(case["hvp"]), differenced)
        if "--virial" in options:
            self.assert_close_where_known(flat(got["virial"]), flat(case["virial"]), differenced)
        if "--parameter-gradients" in options:
            self.assertEqual(got["parameter_gradients"].keys(), case["parameter_gradients"].keys())
            for name, column in case["parameter_gradients"].items():
                with self.subTest(parameter=name):
                    self.assert_close_where_known(got["parameter_gradients"][name], column, differenced)

    def test_small_systems(self):
        everything = ("--virial", "--parameter-gradients")
        for name, precision in itertools.product(REFERENCES, ("double", "single")):
            for options in (("--virial",), everything, (*everything, "--deterministic")):
                with self.subTest(name=name, precision=precision, options=options):
                    self.assert_agrees(reference(name), precision, *options)

    def test_the_same_bits_on_any_number_of_threads(self):
        for name in ("SitesInSolvent", "PmeFromFile", "PmeFromTolerance", "PeriodicCustomPairs", "Tables", "Ljpme"):
            case = reference(name)
            options = ("--deterministic", "--precision", "single", "--virial", "--parameter-gradients")
            runs = []
            for threads in "125":
                with mock.patch.dict(os.environ, OMP_NUM_THREADS=threads):
                    runs.append(self.results(case["system"], case["state"], *options) | {"seconds": None})
            self.assertEqual(runs[1:], runs[:-1])

    def test_main_job(self):
        finished = run()
        self.assertEqual(finished.returncode, 0, finished.stderr)
        self.assertRegex(finished.stdout, r"total +-108531\.5685")  # OpenMM: -108531.56855473547
        for part in ("NonbondedForce.Particle.sig", "no finite derivative", "Backend", "Runtime", "Time"):
            self.assertIn(part, finished.stdout)

    def test_files_as_people_save_them(self):
        case = reference("CutoffPeriodic")
        expected = sum(case["terms"].values())
        for change in (
            lambda text: gzip.compress(text.encode()),
            lambda text: "\ufeff" + text.replace("\n", "\r\n"),
            lambda text: text.encode("utf-16"),
            lambda text: text.replace("\n\t<", "\n<!-- <Particle/> -->\n<").replace('"', "'"),
        ):
            self.assert_close(
                [self.results(change(case["system"]), change(case["state"]))["energy"]], [expected], 1e-11
            )

    def test_info(self):
        finished = run("info", "--json")
        self.assertEqual(finished.returncode, 0, finished.stderr)
        info = json.loads(finished.stdout)
        self.assertEqual(info["runtime"] == "kokkos", info["kokkos_version"] is not None)
        self.assertEqual([info["atomics"]["int32"][op] for op in ("add", "mul")], ["native", "cas"])
        self.assertEqual([info["atomics"]["Dual<float, 8>"][op] for op in ("add", "mul")], ["componentwise", "refused"])
        self.assertIn("Complex<double>", run("info").stdout)


unittest.main()
