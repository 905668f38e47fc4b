"""Frames that are wrong are refused or warned of, with the cause, and the remedy gives the clean file's result."""

import random
import re
import resource
import subprocess

from fitting import BONDED, WATER, FitTest, frames_of, perturbed, unittest
from peptides import AMIDE, GLYCINE, VALENCE, in_units, with_energy, with_key, with_rows, without_forces

SYSTEM, FRAMES = GLYCINE["system"], frames_of(GLYCINE)
NAMES = VALENCE[:2]
EV, HARTREE, BOHR = 96.48533212, 27.211386246, 0.52917721090  # In kJ/mol, in eV and in Å.


def exchanged(rows, i, j):
    rows[i], rows[j] = rows[j], rows[i]
    return rows


def stretched(rows):
    """The last hydrogen's bond, to 1.3 times its length."""
    carbon, hydrogen = rows[15], rows[18]
    hydrogen[1:4] = [c + 1.3 * (h - c) for c, h in zip(carbon[1:4], hydrogen[1:4], strict=True)]
    return rows


class Checks(FitTest):
    def assert_like(self, frames, clean, *options, tolerance=1e-6):
        expected = self.fit(SYSTEM, clean, NAMES)
        fitted = self.output.read_text()
        report = self.fit(SYSTEM, frames, NAMES, *options)
        self.assert_fitted(fitted, NAMES, tolerance)
        self.assertEqual(report["frames"], expected["frames"])
        self.assertEqual(expected["warnings"], [])
        return report

    def test_other_atoms(self):
        by_element = [with_rows(frame, sorted) for frame in FRAMES]
        self.assert_refused(self.run_fit(SYSTEM, by_element, NAMES), "xyz:1: in frame 0, atom 1 is C, .* element H")
        late = [*FRAMES, with_rows(FRAMES[0], lambda rows: exchanged(rows, 5, 6)).lower()]
        self.assert_refused(self.run_fit(SYSTEM, late, NAMES), "in frame 30, atom 5 is n, .* element O")
        swapped = [with_rows(frame, lambda rows: exchanged(rows, 1, 18)) for frame in FRAMES]
        self.assert_refused(self.run_fit(SYSTEM, swapped, NAMES), r"bond of atoms \d+ and \d+ is .* another order")
        trusted = self.fit(SYSTEM, swapped, NAMES, "--trust-frames", "--max-evaluations", "1")
        self.assertIn("another order", trusted["warnings"][0])

    def test_species_that_are_not_wrong(self):
        heavy = SYSTEM.replace('mass="1.008"', 'mass="3.024"').replace('mass="14.01"', 'mass="11.994"')
        for system, names in (
            (heavy, {}),
            (SYSTEM, {"C": "CA", "H": "hb2", "N": "7"}),
            (SYSTEM, dict.fromkeys("HNO", "C")),
        ):
            frames = [with_rows(f, lambda rows, n=names: [[n.get(s, s), *r] for s, *r in rows]) for f in FRAMES[:3]]
            self.assertEqual(self.fit(system, frames, NAMES[:1], "--holdout", "0")["warnings"], [])

    def test_units(self):
        for factors, cause, options in (
            ({"force": EV / 4.184}, "--force-unit kcal/mol/angstrom", ["--force-unit", "KCAL/mol/Å"]),
            ({"force": 10 * EV}, "--force-unit kJ/mol/nm", ["--force-unit", "kJ/mol/nm"]),
            (
                {"force": BOHR / HARTREE},
                "hartree/bohr, or else hartree/angstrom; --force-unit hartree/bohr",
                ["--force-unit", "Ha/Bohr"],
            ),
            ({"force": -1}, "opposite sign .* --gradients", ["--gradients"]),
            ({"length": 0.1}, "--length-unit nm", ["--length-unit", "nm"]),
            ({"energy": EV / 4.184}, "--energy-unit kcal/mol", ["--energy-unit", "kcal/mol"]),
            (
                {"length": 1 / BOHR, "force": -BOHR / HARTREE, "energy": 1 / HARTREE},
                "--length-unit bohr",
                ["--length-unit", "bohr", "--force-unit", "au", "--energy-unit", "hartree", "--gradients"],
            ),
        ):
            frames = [in_units(frame, **factors) for frame in FRAMES]
            self.assert_refused(self.run_fit(SYSTEM, frames, NAMES), cause)
            self.assertEqual(self.assert_like(frames, FRAMES, *options)["warnings"], [])
        self.assert_refused(self.run_fit(SYSTEM, FRAMES, NAMES, "--force-unit", "eV"), "over a length", status=2)

    def test_outliers(self):
        def replacing(frame):
            return [*FRAMES[:7], frame, *FRAMES[8:]]

        rest = FRAMES[:7] + FRAMES[8:]
        pulled = replacing(with_rows(FRAMES[7], lambda rows: [*rows[:-1], [rows[-1][0], 9, *rows[-1][2:]]]))
        self.assert_refused(self.run_fit(SYSTEM, pulled, NAMES), "xyz:148: in frame 7, the bond of atoms .* 18")
        self.assertEqual(self.assert_like(pulled, rest, "--drop-outliers")["molecules"][0]["left_out_frames"], [7])
        self.assertEqual(self.assert_like(pulled, rest, "--skip-frames", "7")["warnings"], [])
        self.assert_refused(self.run_fit(SYSTEM, FRAMES, NAMES, "--skip-frames", "3,29-30"), "no frame 30")
        for frame, cause in (
            (with_rows(FRAMES[7], stretched), "bond of atoms .* 18"),
            (with_rows(FRAMES[7], lambda rows: [*rows[:-1], [*rows[-1][:6], 13]]), "force on atom 18"),
            (in_units(FRAMES[7], force=23), "error of the forces"),
            (in_units(FRAMES[7], force=-1), "forces"),
            (in_units(FRAMES[7], force=0.02), "another unit"),
            (in_units(FRAMES[7], force=0), "all 0"),
            (with_energy(FRAMES[7], lambda energy: energy + 30), "energy is off"),
        ):
            warnings = self.fit(SYSTEM, replacing(frame), NAMES, "--max-evaluations", "1")["warnings"]
            self.assertRegex(warnings[0], f"in frame 7, .*{cause}")
            self.assert_like(replacing(frame), rest, "--drop-outliers")

    def test_placeholder_energies(self):
        def bare(frames):
            return [re.sub(r"energy=\S+", "", frame) for frame in frames]

        for value in (0.0, -1.5):
            report = self.assert_like([with_energy(frame, lambda _, v=value: v) for frame in FRAMES], bare(FRAMES))
            self.assertIn("set aside", report["warnings"][0])
        some = [with_energy(frame, lambda _: 0.0) for frame in FRAMES[:2]] + FRAMES[2:]
        self.assertIn("2 of the frames", self.assert_like(some, bare(FRAMES[:2]) + FRAMES[2:])["warnings"][0])

    def test_doubts(self):
        energies = [float(re.search(r"energy=(\S+)", frame)[1]) for frame in FRAMES]
        for frames, cause in (
            ([with_energy(frame, lambda _, k=k: energies[k - 2]) for k, frame in enumerate(FRAMES)], "another frame"),
            ([with_rows(frame, lambda rows: [[*rows[0][:4], 0, 0, 0], *rows[1:]]) for frame in FRAMES], "held fixed"),
            (
                [in_units(frame, energy=1 / HARTREE if k < 9 else 1) for k, frame in enumerate(FRAMES)],
                "9 frames are outliers",
            ),
        ):
            self.assertIn(cause, self.fit(SYSTEM, frames, NAMES, "--max-evaluations", "1")["warnings"][0])

    def test_keys(self):
        named = [frame.replace("forces:", "REF_forces:").replace("energy=", "REF_energy=") for frame in FRAMES]
        self.assert_refused(
            self.run_fit(SYSTEM, named, NAMES), "--forces-key .* REF_forces; --energy-key .* REF_energy"
        )
        self.assert_like(named, FRAMES, "--forces-key", "ref_forces", "--energy-key", "REF_ENERGY")
        self.assertRegex(self.fit(SYSTEM, named, NAMES, "--forces-key", "REF_forces")["warnings"][0], "REF_energy")
        self.assert_refused(
            self.run_fit(SYSTEM, [f.replace("forces:", "forces_xtb:") for f in FRAMES], NAMES), "forces_xtb"
        )
        self.assert_refused(self.run_fit(SYSTEM, FRAMES, NAMES, "--energy-key", "dft"), 'key "dft"; .* among energy')

    def test_an_isolated_atom(self):
        atom = "1\nProperties=species:S:1:pos:R:3 energy=-10.7 config_type=IsolatedAtom\nH 0 0 0\n"
        self.assertIn("isolated atom", self.assert_like([atom, *FRAMES], FRAMES)["notes"][0])

    def test_a_general_lattice_and_no_rows_for_sites(self):
        def turned(x, y, z):
            return [(2 * x - y + 2 * z) / 3, (2 * x + 2 * y - z) / 3, (-x + 2 * y + 2 * z) / 3]

        def general(frame):
            cell = [float(word) for word in re.search('Lattice="(.*?)"', frame)[1].split()]
            vectors = turned(*cell[:3]) + turned(*cell[3:6]) + turned(*(-x for x in cell[6:]))
            frame = re.sub('Lattice=".*?"', f'Lattice="{" ".join(map(str, vectors))}"', frame)
            return with_rows(
                frame,
                lambda rows: [[s, *turned(*r[:3]), *turned(*r[3:])] for k, (s, *r) in enumerate(rows) if k % 4 < 3],
            )

        report = self.fit(perturbed(WATER["system"], BONDED[:2]), map(general, frames_of(WATER)), BONDED[:2])
        self.assertIn("rotated", report["notes"][0])
        self.assert_fitted(WATER["system"], BONDED[:2], 1e-5)

    def test_constraints(self):
        system = SYSTEM.replace("<Constraints/>", '<Constraints><Constraint d=".109" p1="0" p2="1"/></Constraints>')
        self.assertIn("1 constraints, which exert no force", self.fit(system, FRAMES, NAMES)["warnings"][0])

    def test_nothing_to_fit(self):
        frames = [without_forces(frame) for frame in FRAMES]
        self.assert_refused(self.run_fit(SYSTEM, frames, NAMES, "--energy-weight", "0"), "nothing is left to fit")
        self.assert_refused(self.run_fit(SYSTEM, [with_key(FRAMES[0], "weight=-1")], NAMES), "xyz:1: .*weight")

    def test_a_limit_on_the_size_of_files(self):
        command = self.command(SYSTEM, FRAMES, NAMES)
        finished = subprocess.run(
            command,
            capture_output=True,
            text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999)),
        )
        self.assert_refused(finished, "fitted.xml: cannot be written: File too large", status=1)

    def test_fuzzed_lists_and_groups(self):
        """Whatever these files hold, the program ends in order."""
        rng = random.Random(1)
        system = self.write("a b.xml", AMIDE["system"])
        system.with_name("f.xyz").write_text("".join(frames_of(AMIDE)[:2]))
        pieces = [*' \t,;"#:-\n\r\0.', '"a b.xml"', "f.xyz", "system", "Weight", "1", "0,5", "1e999", "é", NAMES[0]]
        for _ in range(60):
            texts = {"list": '"a b.xml" f.xyz 1\n', "groups": f'x: "a b" {NAMES[0]} 0-2 4\n'}
            name = rng.choice(list(texts))
            for _ in range(rng.randint(1, 4)):
                at = rng.randint(0, len(texts[name]))
                texts[name] = texts[name][:at] + rng.choice(pieces) + texts[name][at + rng.randint(0, 2) :]
            files = {key: system.with_name(key) for key in texts}
            for key, text in texts.items():
                files[key].write_text(text)
            options = ("--list", files["list"], "--groups", files["groups"], "--max-evaluations", "1")
            finished = self.run_program("fit", *options, "-o", system.with_name("out"))
            self.assertIn(finished.returncode, (0, 3), (texts, finished.stderr))


unittest.main()
