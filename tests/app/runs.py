"""`adjoin run`: its steps against OpenMM's, its files, and how it fails."""

import gzip
import json
import math
import random
import re
import signal
import struct
import subprocess
import tempfile
import time
import unittest
from pathlib import Path
from xml.etree import ElementTree

from program import PROGRAM, ProgramTest, run

RUNS = json.loads(gzip.decompress(Path(__file__).with_name("runs.json.gz").read_bytes()))
for part in ("system", "state"):
    RUNS["water"][part] = gzip.decompress(
        (Path(__file__).parents[2] / f"data/water/{part}.xml.gz").read_bytes()
    ).decode()
BAROSTAT = '<Force type="MonteCarloBarostat" version="1" frequency="5" pressure="1" temperature="280"/></Forces>'
EXACT = ("--precision", "double", "--deterministic", "--seed", 3)


def rows(state, name):
    return [[float(row.get(axis)) for axis in "xyz"] for row in ElementTree.fromstring(state).iter(name)]


def farthest(first, second):
    return max(math.dist(a, b) for a, b in zip(first, second, strict=True))


def with_positions(state, positions):
    new = "".join('<Position x="{}" y="{}" z="{}"/>'.format(*row) for row in positions)
    return re.sub("<Positions>.*</Velocities>", f"<Positions>{new}</Positions>", state, flags=re.DOTALL)


def as_xyz(positions):
    return f"{len(positions)}\n\n" + "".join("X {} {} {}\n".format(*(10 * c for c in row)) for row in positions)


def read_dcd(path):
    """The first step, the interval, and each frame's cell and positions in nm. The file must end with a frame."""
    data, records = path.read_bytes(), []
    while data:
        length = struct.unpack_from("i", data)[0]
        assert data[:4] == data[4 + length : 8 + length]
        records.append(data[4 : 4 + length])
        data = data[8 + length :]
    kind, count, first, interval = struct.unpack_from("4s3i", records[0])
    size = 3 + struct.unpack_from("i", records[0], 44)[0]
    assert (kind, len(records)) == (b"CORD", 3 + size * count)
    frames = []
    for start in range(3, len(records), size):
        axes = [[c / 10 for c in memoryview(axis).cast("f")] for axis in records[start + size - 3 : start + size]]
        frames.append((struct.unpack("6d", records[start]) if size == 4 else None, list(zip(*axes, strict=True))))
    return first, interval, frames


class Runs(ProgramTest):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.final, self.dcd = Path(folder.name) / "final.xml", Path(folder.name) / "run.dcd"

    def arguments(self, case, steps, *options):
        files = self.write("system.xml", case["system"]), self.write("state.xml", case["state"])
        return "run", *files, "--steps", steps, "-o", self.final, "--json", *options

    def finish(self, case, steps, *options):
        finished = run(*self.arguments(case, steps, *options))
        self.assertEqual(finished.returncode, 0, finished.stderr)
        return json.loads(finished.stdout), self.final.read_text()

    def test_constrained_steps_follow_openmm(self):
        for name, case in RUNS.items():
            for precision, tolerance in (("double", 1e-6), ("single", 5e-3)):
                with self.subTest(name=name, precision=precision):
                    _, state = self.finish(case, 100, "--friction", 0, "--precision", precision)
                    self.assertLess(farthest(rows(state, "Position"), case["positions"]), tolerance)

    def test_a_run_goes_on_from_its_state_and_its_trajectory(self):
        case, options = RUNS["droplet"], (*EXACT, "--trajectory", self.dcd)
        _, whole = self.finish(case, 40, *options, "--trajectory-interval", 10)
        expected = read_dcd(self.dcd)
        self.assertEqual((*expected[:2], len(expected[2])), (0, 10, 5))
        self.assertLess(farthest(expected[2][-1][1], rows(whole, "Position")), 1e-6)
        _, half = self.finish(case, 25, *options, "--trajectory-interval", 10)
        for _ in range(2):
            result, rest = self.finish(case | {"state": half}, 15, *options)
            self.assertEqual((result["step"], result["frames"]), (40, 5))
            self.assertAlmostEqual(result["time"], 0.08)
            self.assertLess(farthest(rows(rest, "Position"), rows(whole, "Position")), 1e-10)
            for ours, theirs in zip(read_dcd(self.dcd)[2], expected[2], strict=True):
                self.assertLess(farthest(ours[1], theirs[1]), 1e-6)
        before = self.dcd.read_bytes()
        later = case | {"state": half.replace('stepCount="25"', 'stepCount="90"')}
        self.assert_refused(run(*self.arguments(later, 5, *options)), "run.dcd.*cannot be continued")
        self.assertEqual(self.dcd.read_bytes(), before)

    def test_a_damaged_trajectory_is_continued_replaced_or_refused(self):
        case, options = RUNS["HBonds"], ("--trajectory", self.dcd, "--trajectory-interval", 2)
        _, state = self.finish(case, 6, *options)
        whole, mutator = self.dcd.read_bytes(), random.Random(1)
        for _ in range(40):
            data = bytearray(whole[: mutator.choice((len(whole), len(whole), mutator.randrange(len(whole))))])
            at = 4 * mutator.choice((1, 2, 3, 4, mutator.randrange(49)))
            data[at : at + 4] = struct.pack("i", mutator.choice((0, -1, 1, 3, 2**31 - 1, -(2**31))))
            self.dcd.write_bytes(data)
            finished = run(*self.arguments(case | {"state": state}, 2, *options))
            if finished.returncode == 0:
                first, interval, frames = read_dcd(self.dcd)
                self.assertEqual(first + interval * (len(frames) - 1), 8)
            else:
                self.assert_refused(finished, "run.dcd")
                self.assertEqual(self.dcd.read_bytes(), data)

    def test_a_bad_state_is_refused(self):
        case = RUNS["HBonds"]
        for pattern, new, cause in (
            ('stepCount="0"', 'stepCount="-3"', "stepCount=-3"),
            ('stepCount="0"', 'stepCount="1e30"', "stepCount"),
            ("<Velocity [^>]*>", "", "velocities"),
            ('<Velocity x="[^"]*"', '<Velocity x="nan"', "nan"),
        ):
            state = re.sub(pattern, new, case["state"], count=1)
            self.assert_refused(run(*self.arguments(case | {"state": state}, 1)), "state.xml", cause)

    def test_the_seed_decides_the_noise(self):
        states = [self.finish(RUNS["HBonds"], 10, *options)[1] for options in (EXACT, EXACT, (*EXACT[:-1], 4))]
        self.assertEqual(states[0], states[1])
        self.assertNotEqual(states[0], states[2])

    def test_the_thermostat_counts_the_constraints(self):
        for name in ("HBonds", "HAngles"):
            result, _ = self.finish(RUNS[name], 10000, "--temperature", 200, "--friction", 20, "--seed", 1)
            self.assertAlmostEqual(result["temperature"], 200, delta=10)

    def test_a_barostat_comes_from_the_system_the_state_or_the_option(self):
        water = RUNS["water"]
        result, state = self.finish(water, 5)
        self.assertNotIn("barostat", result)
        self.assertEqual(rows(state, "A"), rows(water["state"], "A"))
        result, state = self.finish(water, 50, "--pressure", 2000)
        self.assertEqual((result["barostat"]["pressure"], result["barostat"]["trials"]), (2000, 2))
        self.assertNotIn("MonteCarlo", state)

        water = water | {"system": water["system"].replace("</Forces>", BAROSTAT)}
        result, state = self.finish(water, 100, "--pressure", 3, "--trajectory", self.dcd, "--seed", 1)
        self.assertIn('MonteCarloPressure="3" MonteCarloTemperature="280"', state)
        side, atoms = rows(state, "A")[0][0], len(water["positions"])
        self.assertNotEqual(side, rows(water["state"], "A")[0][0])
        self.assertAlmostEqual(result["density"], atoms / 3 * 18.0153 / 602.214 / side**3, delta=1e-5)
        self.assertEqual(read_dcd(self.dcd)[2][-1][0], (10 * side, 0, 10 * side, 0, 0, 10 * side))
        self.assertEqual(self.finish(water | {"state": state}, 0)[0]["barostat"]["pressure"], 3)

    def test_what_cannot_be_honoured_is_refused(self):
        water = RUNS["water"]
        for control in ("AndersenThermostat", "MonteCarloMembraneBarostat", "MonteCarloAnisotropicBarostat"):
            system = water["system"].replace("</Forces>", BAROSTAT.replace("MonteCarloBarostat", control))
            self.assert_refused(run(*self.arguments(water | {"system": system}, 1)), control)
            self.results(system, water["state"])
        self.assert_refused(run(*self.arguments(RUNS["HBonds"], 1, "--pressure", 1)), "not periodic", status=2)
        self.assert_refused(run(*self.arguments(water, 1, "--trajectory", "a.xtc")), r"\.dcd", status=2)
        for option, value in (("--time-step", 0), ("--friction", -1), ("--temperature", "nan")):
            self.assert_refused(run(*self.arguments(water, 1, option, value)), option, status=2)
        in_angstroms = with_positions(water["state"], [[10 * c for c in row] for row in water["positions"]])
        self.assert_refused(
            run(*self.arguments(water | {"state": in_angstroms}, 1)), "atoms . and . are .* constrained"
        )
        self.assertFalse(self.final.exists())

    def test_a_run_that_blows_up_names_the_step_and_the_atom(self):
        for name in ("water", "AllBonds"):
            self.final.write_text("older")
            finished = run(*self.arguments(RUNS[name], 1000, "--time-step", 0.05, "--trajectory", self.dcd))
            self.assert_refused(finished, r"step \d+.* atoms? \d+", "time step is 0.05")
            self.assertEqual(self.final.read_text(), "older")
            self.assertEqual(len(read_dcd(self.dcd)[2]), 1)

    def test_minimising_rescues_atoms_that_overlap(self):
        case = RUNS["droplet"]
        positions = rows(case["state"], "Position")
        positions[4:8] = [[x + 0.03, y + 0.02, z + 0.07] for x, y, z in positions[8:12]]
        case = case | {"state": with_positions(case["state"], positions)}
        self.assert_refused(run(*self.arguments(case, 100)), "step 1", "--minimize")
        result, _ = self.finish(case, 100, "--minimize")
        self.assertTrue(result["minimization"]["converged"])
        self.assertLess(
            result["minimization"]["energy"], self.results(case["system"], RUNS["droplet"]["state"])["energy"]
        )

    def test_an_interrupt_leaves_whole_files(self):
        arguments = self.arguments(RUNS["water"], 10**9, "--trajectory", self.dcd, "--trajectory-interval", 2)
        with subprocess.Popen([PROGRAM, *map(str, arguments)], stdout=subprocess.PIPE, text=True) as process:
            while process.poll() is None and not (self.dcd.exists() and self.dcd.stat().st_size > 30000):
                time.sleep(0.01)
            process.send_signal(signal.SIGINT)
            result = json.loads(process.communicate()[0])
        self.assertEqual((process.returncode, result["interrupted"]), (130, True))
        self.assertEqual(len(read_dcd(self.dcd)[2]), result["step"] // 2 + 1)
        self.assertEqual(
            self.finish(RUNS["water"] | {"state": self.final.read_text()}, 1)[0]["step"], result["step"] + 1
        )

    def test_eval_says_when_it_leaves_frames_out(self):
        case = RUNS["HBonds"]
        frames = [rows(case["state"], "Position"), case["positions"]]
        frames = [[[round(c, 4) for c in row] for row in frame] for frame in frames]
        atom = "ATOM      1  C   GLY A   1    {:8.3f}{:8.3f}{:8.3f}\n"
        models = [
            "MODEL\n" + "".join(atom.format(*(10 * c for c in row)) for row in frame) + "ENDMDL\n" for frame in frames
        ]
        energies = [self.results(case["system"], as_xyz(frame))["energy"] for frame in frames]
        for texts in ([as_xyz(frame) for frame in frames], models):
            self.assertEqual(self.evaluate(case["system"], texts[0] + "\n").stderr, "")
            self.assertRegex(self.evaluate(case["system"], "".join(texts)).stderr, "only the first.*--all-frames")
            got = self.results(case["system"], "".join(texts), "--all-frames")["frames"]
            for frame, energy in zip(got, energies, strict=True):
                self.assertAlmostEqual(frame["energy"], energy)


if __name__ == "__main__":
    unittest.main()
