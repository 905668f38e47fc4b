"""The program's results against OpenMM's."""

import gzip
import json
import math
import unittest

from program import ProgramTest, reference, run


def flat(rows):
    return [value for row in rows for value in row]


class References(ProgramTest):
    def assert_close(self, actual, expected, tolerance):
        self.assertLessEqual(math.dist(actual, expected), tolerance * math.hypot(*expected))

    def test_small_systems(self):
        # The references for derivatives are central differences, good to about 1e-6.
        for name in ("NoCutoff", "CutoffNonPeriodic", "CutoffPeriodic"):
            for precision, exact, differenced in (("double", 1e-11, 2e-6), ("single", 1e-4, 1e-4)):
                with self.subTest(name=name, precision=precision):
                    case = reference(name)
                    direction = self.write(
                        "direction.txt", "\n".join(" ".join(map(str, row)) for row in case["direction"])
                    )
                    got = self.results(
                        case["system"],
                        case["state"],
                        "--precision",
                        precision,
                        "--parameter-gradients",
                        "--hvp",
                        direction,
                    )
                    self.assertEqual(got["terms"].keys(), case["terms"].keys())
                    self.assert_close(
                        [got["terms"][term] for term in case["terms"]], list(case["terms"].values()), exact
                    )
                    self.assert_close(flat(got["forces"]), flat(case["forces"]), exact)
                    self.assert_close(flat(got["hvp"]), flat(case["hvp"]), differenced)
                    self.assertEqual(got["parameter_gradients"].keys(), case["parameter_gradients"].keys())
                    for parameter, column in case["parameter_gradients"].items():
                        self.assert_close(got["parameter_gradients"][parameter], column, differenced)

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
