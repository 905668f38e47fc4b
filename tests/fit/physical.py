"""Results stay physical: priors, bounds, kept sums, followers, and no harm to a file."""

import json
import math
import re
import subprocess
from xml.etree import ElementTree

from fitting import BONDED, CHAIN, WATER, FitTest, changed, elements, frames_of, perturbed, unittest, values
from peptides import GLYCINE, VALENCE, with_key, without_forces

SYSTEM, FRAMES = GLYCINE["system"], frames_of(GLYCINE)
CHARGE, ANGLE, TORSION = "NonbondedForce.Particle.q", "HarmonicAngleForce.Angle.a", BONDED[2]


def largest_change(report, name):
    return max(abs(group["after"] - group["before"]) for group in report["parameters"][name])


def with_followers(system, charges=0.8, epsilons=0.5):
    """Makes the exceptions and the solvent's charges again from the particles, as OpenMM would."""
    root = ElementTree.fromstring(system)
    atoms = [{key: float(text) for key, text in atom.attrib.items()} for atom in elements(root, CHARGE)]
    for pair in elements(root, "NonbondedForce.Exception.q"):
        a, b = atoms[int(pair.get("p1"))], atoms[int(pair.get("p2"))]
        if float(pair.get("q")) != 0:
            mixed = (charges * a["q"] * b["q"], (a["sig"] + b["sig"]) / 2, epsilons * math.sqrt(a["eps"] * b["eps"]))
            pair.attrib |= zip(("q", "sig", "eps"), map(repr, mixed), strict=True)
    for solvated, atom in zip(elements(root, "GBSAOBCForce.Particle.q"), atoms, strict=False):
        solvated.set("q", repr(atom["q"]))
    return ElementTree.tostring(root, encoding="unicode")


class Physical(FitTest):
    def test_priors(self):
        free = self.fit(SYSTEM, FRAMES, [*VALENCE, TORSION], "--no-priors")
        self.assertGreater(largest_change(free, ANGLE), math.radians(15))
        self.assertIn("priors would hold", free["warnings"][0])
        self.assertTrue(any(group["hardly_determined"] for group in free["parameters"][ANGLE]))
        self.assertFalse(any(group["hardly_determined"] for group in free["parameters"][VALENCE[1]]))
        held = self.fit(SYSTEM, FRAMES, [*VALENCE, TORSION])
        self.assertLess(largest_change(held, ANGLE), math.radians(15))
        self.assertLess(largest_change(held, TORSION), 10)
        self.assertLess(held["force_rmse_after"], 0.8 * held["force_rmse_before"])
        narrow = self.fit(SYSTEM, FRAMES, VALENCE, "--prior-width", f"{ANGLE}=1e-4")
        self.assertLess(largest_change(narrow, ANGLE), 1e-4)

    def test_priors_yield_to_exact_frames(self):
        for factor in (0.9, 0.1, 0):
            self.fit(
                changed(CHAIN["system"], BONDED[0], lambda _, k, f=factor: f * k), frames_of(CHAIN), BONDED, "--untied"
            )
            self.assert_fitted(CHAIN["system"], BONDED, 1e-5)

    def test_bounds(self):
        name = BONDED[0]
        report = self.fit(
            changed(CHAIN["system"], name, lambda _, k: 0.7 * k), frames_of(CHAIN), [name], "--bounds", f"{name}=:2.8e5"
        )
        self.assertEqual([group["on_bound"] for group in report["parameters"][name]], [False, False, True])
        self.assertEqual(max(values(self.output.read_text(), name)), 2.8e5)
        self.assertRegex(report["warnings"][0], "1 value ended on a bound: .*from 210000 to 280000")
        self.assert_refused(self.run_fit(SYSTEM, FRAMES, [name], "--bounds", f"{name}=2:1"), "LOW:HIGH", status=2)
        self.assert_refused(self.run_fit(SYSTEM, FRAMES, [ANGLE], "--bounds", f"{ANGLE}=100:130"), "radians", status=2)
        self.assert_refused(self.run_fit(SYSTEM, FRAMES, [name], "--bounds", f"{ANGLE}=1:2"), "not fitted", status=2)

    def test_charges_keep_their_sum_and_exceptions_follow(self):
        for options in ([], ["--untied"], ["--bounds", f"{CHARGE}=-0.5:0.5"]):
            self.fit(SYSTEM, FRAMES, [CHARGE], *options)
            fitted = self.output.read_text()
            charges = values(fitted, CHARGE)
            self.assertAlmostEqual(sum(charges), sum(values(SYSTEM, CHARGE)), places=10)
            self.assertGreater(math.dist(charges, values(SYSTEM, CHARGE)), 0.05)
            self.assert_fitted(with_followers(fitted, charges=1 / 1.2), ["NonbondedForce.Exception.q"], 1e-5)
        self.assertLessEqual(max(map(abs, charges)), 0.5)
        self.fit(SYSTEM, FRAMES, [CHARGE], "--free-charges", "--fixed-exceptions")
        self.assertGreater(abs(sum(values(self.output.read_text(), CHARGE))), 0.01)
        self.assert_fitted(SYSTEM, ["NonbondedForce.Exception.q"], 0)
        self.assert_refused(
            self.run_fit(SYSTEM, FRAMES, [CHARGE], "--bounds", f"{CHARGE}=0.1:"), "keep the charge", status=2
        )

    def test_followers_are_recovered(self):
        names = [CHARGE, "NonbondedForce.Particle.eps"]
        start = changed(CHAIN["system"], CHARGE, lambda k, q: q + (0.05, -0.02, -0.03)[k % 3])
        start = changed(start, "NonbondedForce.Particle.sig", lambda _, sigma: sigma * (1.03 if sigma < 1 else 1))
        self.fit(with_followers(perturbed(start, names[1:])), frames_of(CHAIN), [*names, "NonbondedForce.Particle.sig"])
        followers = [*(f"NonbondedForce.Exception.{a}" for a in ("q", "sig", "eps")), "GBSAOBCForce.Particle.q"]
        self.assert_fitted(CHAIN["system"], names + followers, 1e-4)

    def test_each_molecule_keeps_its_charge(self):
        start = changed(WATER["system"], CHARGE, lambda k, q: q + (0.1 if k == 1 else 0))
        report = self.fit(start, frames_of(WATER)[:1], [CHARGE], "--untied", "--max-evaluations", "5")
        self.assertIn("has a charge of 0.1000", report["warnings"][0])
        charges = values(self.output.read_text(), CHARGE)
        for first in range(0, len(charges), 4):
            self.assertAlmostEqual(sum(charges[first : first + 4]), 0.1 if first == 0 else 0, places=10)

    def test_charges_with_no_freedom(self):
        report = self.fit(SYSTEM, FRAMES, [], "--groups", self.write("groups.txt", f"methyl H:{CHARGE} 1-3"))
        self.assertIn("no charge has moved", report["warnings"][0])

    def test_weights_keep_their_sum(self):
        names = [f"System.ThreeParticleAverageSite.w{k}" for k in (1, 2, 3)]
        start = WATER["system"]
        for name, shift in zip(names, (-0.02, 0.01, 0.01), strict=True):
            start = changed(start, name, lambda _, w, shift=shift: w + shift)
        both = self.write(
            "groups.txt",
            f"h: {names[1]} 0-{len(values(start, names[1])) - 1}\n".replace("h:", "H :")
            + f"h: {names[2]} 0-{len(values(start, names[1])) - 1}\n",
        )
        for fitted, options in ((names, []), (names[:1], []), ([], ["--groups", both])):
            report = self.fit(start, frames_of(WATER), fitted, *options)
            self.assert_fitted(WATER["system"], names, 1e-6)
            self.assertAlmostEqual(sum(values(self.output.read_text(), name)[0] for name in names), 1, places=12)
        self.assertEqual(report["parameters"][names[1]][0]["after"], report["parameters"][names[2]][0]["after"])

    def test_energies_alone(self):
        frames = [without_forces(frame) for frame in frames_of(CHAIN)]
        report = self.fit(perturbed(CHAIN["system"], [TORSION]), frames, [TORSION])
        self.assert_fitted(CHAIN["system"], [TORSION], 1e-4)
        self.assertIsNone(report["force_rmse_after"])
        self.assertAlmostEqual(report["molecules"][0]["energy_offset"], -2000 * 96.48533212, places=2)

    def test_a_weight_counts_as_repeats(self):
        self.fit(SYSTEM, FRAMES[:5] + 2 * FRAMES[:1], BONDED[:2], "--holdout", "0")
        repeated = self.output.read_text()
        frames = [with_key(FRAMES[0], "Config_Weight=3"), *FRAMES[1:5], with_key(FRAMES[5], "weight=0")]
        self.fit(SYSTEM, frames, BONDED[:2], "--holdout", "0")
        self.assert_fitted(repeated, BONDED[:2], 1e-5)

    def test_a_seed_chooses_the_held_out_frames(self):
        def held_out(*options):
            return self.fit(SYSTEM, FRAMES, BONDED[:1], "--max-evaluations", "1", *options)["molecules"][0][
                "held_out_frames"
            ]

        self.assertEqual(held_out(), list(range(24, 30)))
        first, again, other = (held_out("--seed", seed) for seed in "112")
        self.assertEqual((first, len(first), len(other)), (again, 6, 6))
        self.assertNotIn(first, (other, held_out()))

    def test_a_worse_result_replaces_no_file(self):
        groups = self.write("groups.txt", "HarmonicBondForce.Bond.d 0-10\n")
        command = self.command(CHAIN["system"], frames_of(CHAIN), [], "--groups", groups, "--json")
        self.output.write_text("precious")
        finished = subprocess.run(command, capture_output=True, text=True)
        self.assertEqual((finished.returncode, self.output.read_text()), (4, "precious"))
        self.assertRegex(finished.stderr, re.compile("worse than the start.*--replace-if-worse", re.DOTALL))
        self.assertIsNone(json.loads(finished.stdout)["molecules"][0]["output"])
        subprocess.run([*command, "--replace-if-worse"], capture_output=True, check=True)
        self.assertEqual(len(set(values(self.output.read_text(), "HarmonicBondForce.Bond.d"))), 1)


unittest.main()
