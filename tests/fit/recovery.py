"""A fit finds again the parameters with which OpenMM made the frames."""

import json
import re
import signal
from xml.etree import ElementTree

from fitting import BONDED, CHAIN, WATER, FitTest, changed, frames_of, nudged, perturbed, unittest, values

SYSTEM, FRAMES = CHAIN["system"], frames_of(CHAIN)
BOND_K = BONDED[0]


def with_custom_bonds(system):
    """The harmonic bonds as a CustomBondForce, whose force constants have a global factor."""
    root = ElementTree.fromstring(system)
    force = root.find("Forces/Force[@type='HarmonicBondForce']")
    force.attrib |= {"type": "CustomBondForce", "version": "3", "energy": "factor*k*(r-d)^2"}
    lists = '<PerBondParameters><Parameter name="d"/><Parameter name="k"/></PerBondParameters>'
    force.insert(0, ElementTree.fromstring(lists))
    force.append(ElementTree.fromstring('<GlobalParameters><Parameter name="factor" default=".5"/></GlobalParameters>'))
    for bond in force.iter("Bond"):
        bond.attrib |= {"param1": bond.attrib.pop("d"), "param2": bond.attrib.pop("k")}
    return ElementTree.tostring(root, encoding="unicode")


class Recovery(FitTest):
    def test_custom_forces(self):
        system, names = with_custom_bonds(SYSTEM), ["CustomBondForce.Bond.param1", "CustomBondForce.Bond.param2"]
        self.assertEqual(self.fit(perturbed(system, names), FRAMES, names)["status"], "converged")
        self.assert_fitted(system, names, 1e-3)
        self.fit(system.replace('default=".5"', 'default=".7"'), FRAMES, ["Global.factor"])
        self.assertAlmostEqual(float(re.search('default="(.*?)"', self.output.read_text())[1]), 0.5, places=4)
        self.fit(system, FRAMES, names[1:], "--global", "factor=1")
        self.assert_fitted(changed(system, names[1], lambda _, k: k / 2), names[1:], 1e-3)

    def test_a_fitted_global_moves_the_dispersion_correction(self):
        """The oxygens' ε is an offset, and the true factor is 1. The correction shows in the offset of the energies."""
        root = ElementTree.fromstring(WATER["system"])
        force = root.find("Forces/Force[@type='NonbondedForce']")
        self.assertEqual(force.get("dispersionCorrection"), "1")
        ElementTree.SubElement(force.find("GlobalParameters"), "Parameter", name="depth", default=".5")
        for atom, particle in enumerate(force.iter("Particle")):
            offset = {"parameter": "depth", "particle": str(atom), "q": "0", "sig": "0", "eps": particle.get("eps")}
            ElementTree.SubElement(force.find("ParticleOffsets"), "Offset", offset)
            particle.set("eps", "0")
        system = ElementTree.tostring(root, encoding="unicode")
        true = self.fit(WATER["system"], frames_of(WATER), [BOND_K])["molecules"][0]["energy_offset"]
        report = self.fit(system, frames_of(WATER), ["Global.depth"], "--no-priors")
        self.assertAlmostEqual(report["parameters"]["Global.depth"][0]["after"], 1, places=5)
        self.assertAlmostEqual(report["molecules"][0]["energy_offset"], true, places=3)

    def test_a_periodic_table_stays_periodic(self):
        """The frames were made without the table, so its true entries are 0."""
        name = "CustomCompoundBondForce.Value.v"
        entries = "".join(f'<Value v="{value}"/>' for value in (5, 0, 0, 0, 5))
        force = (
            '<Force type="CustomCompoundBondForce" version="3" particles="2" energy="f(distance(p1,p2))">'
            '<Bonds><Bond p1="0" p2="3"/></Bonds><Functions>'
            '<Function name="f" type="Continuous1DFunction" version="2" min="0" max=".1" periodic="1">'
            f"<Values>{entries}</Values></Function></Functions></Force></Forces>"
        )
        system = SYSTEM.replace("</Forces>", force)
        self.fit(system, FRAMES, [], "--no-priors", "--groups", self.write("groups.txt", f"{name} 0"))
        fitted = values(self.output.read_text(), name)
        self.assertAlmostEqual(fitted[0], 0, places=3)
        self.assertEqual(fitted[1:], [0, 0, 0, fitted[0]])
        finished = self.run_fit(system, FRAMES, [], "--groups", self.write("groups.txt", f"{name} 4"))
        self.assertIn("repeats an earlier entry of its periodic table", finished.stderr)

    def test_each_kind_of_parameter(self):
        for sample, names in (
            (CHAIN, BONDED),
            (CHAIN, [*BONDED, "HarmonicBondForce.Bond.d", "HarmonicAngleForce.Angle.a"]),
            (CHAIN, ["PeriodicTorsionForce.Torsion.phase"]),
            (CHAIN, [f"NonbondedForce.Particle.{attribute}" for attribute in ("q", "eps")]),
            (CHAIN, [f"NonbondedForce.Exception.{attribute}" for attribute in ("q", "eps")]),
            (CHAIN, [f"GBSAOBCForce.Particle.{attribute}" for attribute in ("r", "scale")]),
            (WATER, BONDED[:2]),
            (WATER, [f"NonbondedForce.Particle.{attribute}" for attribute in ("q", "eps")]),
            (WATER, ["System.ThreeParticleAverageSite.w2"]),
        ):
            with self.subTest(names=names):
                report = self.fit(perturbed(sample["system"], names), frames_of(sample), names, "--free-charges")
                self.assertEqual(report["status"], "converged")
                self.assertLess(report["force_rmse_after"], min(1e-3, report["force_rmse_before"] / 1000))
                self.assert_fitted(sample["system"], names, 1e-3)

    def test_what_has_no_effect_stays(self):
        name = "NonbondedForce.Particle.sig"
        self.fit(changed(SYSTEM, name, lambda _, value: 0.8 * value), FRAMES, [name])
        self.assert_fitted(changed(SYSTEM, name, lambda _, value: min(value, 0.8)), [name], 1e-5)

    def test_only_the_values_change(self):
        system = SYSTEM.replace('k="200000"', "k = '1.5e5'").replace("<Bonds>", "<Bonds><!-- <é> & -->")
        report = self.fit(system, FRAMES, [BOND_K])
        self.assertEqual(
            [group["terms"] for group in report["parameters"][BOND_K]], [[0, 3, 6, 9], [2, 5, 8], [1, 4, 7, 10]]
        )
        self.assert_fitted(SYSTEM, [BOND_K], 1e-6)
        self.assertEqual(
            *(re.sub(r"(<Bond .*k ?= ?.)[\d.e+]+", r"\1", text) for text in (system, self.output.read_text()))
        )

    def test_the_last_fifth_is_held_out(self):
        system, frames = perturbed(SYSTEM, BONDED), FRAMES[:16] + [nudged(frame) for frame in FRAMES[16:]]
        report = self.fit(system, frames, BONDED)
        self.assertEqual(report["frames"], {"training": 16, "held_out": 4})
        self.assertAlmostEqual(report["force_rmse_after"], 964.8533 / 6, delta=1e-3)  # 1 eV/Å in one of 36 components.
        self.assert_fitted(SYSTEM, BONDED, 1e-5)
        report = self.fit(system, frames, BONDED, "--holdout", "0")
        self.assertIsNone(report["force_rmse_after"])
        self.assertGreater(report["training"]["force_rmse_after"], 10)

    def test_energies_count_by_their_weight(self):
        system = perturbed(SYSTEM, [BOND_K])
        for frames in (FRAMES[:1], [re.sub(r"energy=\S+", "", frame) for frame in FRAMES[:9]] + FRAMES[9:]):
            self.fit(system, frames, [BOND_K])
            self.assert_fitted(SYSTEM, [BOND_K], 1e-5)
        doubled = [re.sub(r"(?<=energy=)\S+", lambda energy: repr(2 * float(energy[0])), frame) for frame in FRAMES]
        ignored = self.fit(system, doubled, [BOND_K], "--energy-weight", "0")["training"]
        self.assert_fitted(SYSTEM, [BOND_K], 1e-6)
        weighed = self.fit(system, doubled, [BOND_K], "--energy-weight", "10")["training"]
        self.assertLess(weighed["energy_rmse_after"], 0.9 * ignored["energy_rmse_after"])

    def test_groups_and_untied_terms(self):
        alike = changed(SYSTEM, BOND_K, lambda k, value: value if k % 3 == 2 else 1e5 + k)
        groups = self.write("groups.txt", f"\ufeff# types\r\n{BOND_K} 0 3,6 9-9\r\n\r\n{BOND_K}\t1 4 7 10 # stiff\r\n")
        report = self.fit(alike, FRAMES, [], "--groups", groups)
        self.assertEqual([group["before"] for group in report["parameters"][BOND_K]], [1e5 + 4.5, 1e5 + 5.5])
        self.assert_fitted(SYSTEM, [BOND_K], 1e-6)
        self.assertEqual(values(self.output.read_text(), BOND_K)[2::3], [2.5e5] * 3)
        self.fit(changed(SYSTEM, BOND_K, lambda *_: 0), FRAMES, [BOND_K], "--untied")
        self.assert_fitted(SYSTEM, [BOND_K], 1e-5)

    def test_more_groups_than_a_frame_can_decorrelate(self):
        report = self.fit(perturbed(WATER["system"], BONDED[:2]), frames_of(WATER)[:1], BONDED[:2], "--untied")
        self.assertGreater(sum(map(len, report["parameters"].values())), 70)
        self.assert_fitted(WATER["system"], BONDED[:2], 1e-3)

    def test_many_batches(self):
        """A repeated set has the same best fit as the set itself, also where the last batch overlaps another."""
        frames = [nudged(frame) for frame in FRAMES[:7]]
        self.fit(SYSTEM, frames, BONDED, "--holdout", "0")
        once = self.output.read_text()
        self.fit(SYSTEM, frames * 701, BONDED, "--holdout", "0")
        self.assert_fitted(once, BONDED, 1e-6)

    def test_the_limit_on_evaluations(self):
        finished = self.run_fit(perturbed(SYSTEM, BONDED), FRAMES, BONDED, "--max-evaluations", "4")
        self.assertIn("unconverged, after 4 evaluations", finished.stdout)
        self.assertIn("raise --max-evaluations", finished.stderr)

    def test_an_interrupt_keeps_the_best(self):
        status, output = self.interrupt_long_fit(signal.SIGINT)
        self.assertEqual((status, json.loads(output)["status"]), (130, "interrupted"))


unittest.main()
