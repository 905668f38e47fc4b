"""What is unsupported or malformed is refused by name, and nothing is printed as a result."""

import gzip
import re
import unittest

from program import ProgramTest, reference, run

CASE = reference("CutoffPeriodic")


class BadFiles(ProgramTest):
    def test_systems(self):
        at_line = r"system\.xml:\d+: "
        for old, new, cause in (
            ('method="2"', 'method="6"', at_line + r".*\(unknown\)"),
            ('useSwitchingFunction="0"', 'useSwitchingFunction="1"', "switching distance is -1"),
            ('includeDirectSpace="1"', 'includeDirectSpace="0"', at_line + ".*includeDirectSpace"),
            (
                "<ParticleOffsets/>",
                '<ParticleOffsets><Offset parameter="a" particle="0" q="1" sig="0" eps="0"/></ParticleOffsets>',
                at_line + '.*global parameter "a"',
            ),
            ('<Particle mass="12"/>', '<Particle mass="0"><SymmetrySite/></Particle>', at_line + ".*SymmetrySite"),
            ('version="4"', 'version="5"', at_line + "version 5 of NonbondedForce"),
            ("<Bond ", '<Bond order="2" ', at_line + "the attribute order"),
            ("<Bond ", "<Spring ", at_line + "<Spring> inside <Bonds>"),
            (' p1="0"', "", at_line + "<Bond> lacks the attribute p1"),
            (' p1="0"', ' p1="0.5"', at_line + ".*not a 32-bit integer"),
            (' p1="0"', ' p1="45"', at_line + "<Bond> names atom 45, and there are 45 atoms"),
            ('cutoff="1"', 'cutoff="1,0"', at_line + '.*cutoff="1,0"'),
            ('cutoff="1"', 'cutoff="nan"', at_line + ".*not a finite number"),
            ('cutoff="1"', 'cutoff="1.1"', "cutoff 1.1 is too long.*limit is 1.05"),
            ('cutoff="1"', 'cutoff="-1"', "cutoff is -1"),
            ('<Particle eps="', '<Particle eps="-', at_line + "<Particle> has eps=.*negative"),
            (
                "<Exceptions>",
                '<Exceptions><Exception p1="1" p2="0" q="0" sig="1" eps="0"/>',
                "atoms 0 and 1 have more than one",
            ),
            ('<Particle mass="12"/>', "", "45 particles, and there are 44 atoms"),
            ("<System", '<!DOCTYPE a [<!ENTITY b "c">]><System', at_line + "entity declarations"),
        ):
            with self.subTest(new=new):
                self.assertIn(old, CASE["system"])
                self.assert_refused(self.evaluate(CASE["system"].replace(old, new, 1), CASE["state"]), cause)

    def test_other_forces(self):
        for name, old, new, cause in (
            ("PmeFromFile", 'nx="12"', 'nx="5"', "PME grid is 5 x 11 x 14"),
            ("PmeFromFile", 'nx="12"', 'nx="2000000000"', "PME grid .* may have 268435456"),
            ("PmeFromFile", 'alpha="2.9"', 'alpha="-1"', "alpha is -1"),
            ("PmeFromTolerance", 'ewaldTolerance=".001"', 'ewaldTolerance="0"', "tolerance is 0"),
            ("PmeFromTolerance", 'ewaldTolerance=".001"', 'ewaldTolerance="1e-300"', "PME grid"),
            ("PmeFromFile", '<Map size="3"', '<Map size="4"', "map 0 has size 4 and 9 energies"),
            ("PmeFromFile", 'map="0"', 'map="1"', r"xml:\d+: .*names map 1"),
            ("SitesInSolvent", 'p1="46"', 'p1="45"', "atom 45 depends on a circle"),
            ("SitesInSolvent", 'p1="46"', 'p1="50"', "virtual site 0 names atom 50"),
            ("SitesInSolvent", ' wc=".6"', "", "lacks the attribute wc"),
            ("SitesInSolvent", ' wc=".6"', ' wc=".6" w4="1"', "the attribute w4"),
            ("Ewald", 'particle="3"', 'particle="45"', "offset names particle 45"),
            ("Ewald", '<Offset eps=".', '<Offset eps="-99.', "with its offsets, particle 3 .* neither may be negative"),
            ("Ewald", 'ewaldTolerance=".0005"', 'ewaldTolerance="1e-300"', "wave vectors"),
            ("SeveralNonbonded", 'p2="20" q="0"', 'p2="20" q="1"', "atom 20 with itself, and has an energy"),
            ("SitesInSolvent", 'r=".9"', 'r="0"', "solvated particle 21 has radius 0"),
        ):
            with self.subTest(new=new):
                case = reference(name)
                self.assertIn(old, case["system"])
                self.assert_refused(self.evaluate(case["system"].replace(old, new, 1), case["state"]), cause)
        self.assert_refused(
            self.evaluate(CASE["system"], CASE["state"], "--pme-grid", 8, 8, 8), "does not use PME", status=2
        )
        case = reference("PmeFromFile")
        self.assert_refused(self.evaluate(case["system"], case["state"], "--pme-grid", 2, 8, 8), "6 points", status=2)
        self.assertEqual(self.results(case["system"], case["state"], "--pme-grid", "012", 9, 8)["pme"]["grid"][0], 12)

    def test_states(self):
        positions = re.findall(r"<Position .*?/>", CASE["state"])
        for old, new, cause in (
            (positions[0], "", "44 positions.*45 atoms"),
            (positions[0], '<Position x="inf" y="0" z="0"/>', r"state\.xml:\d+: .*not a finite number"),
            (positions[40], positions[44], "atom 40 is not finite"),
            ("Positions>", "Places>", "no <Positions>"),
            ('z="2.3"', 'z="0"', r"state\.xml: the box .*flat"),
            ('z="2.3"', 'z="1e9"', "10000 cutoffs"),
        ):
            with self.subTest(new=new):
                self.assertIn(old, CASE["state"])
                self.assert_refused(self.evaluate(CASE["system"], CASE["state"].replace(old, new)), cause)

    def test_whole_files(self):
        system, state = CASE["system"], CASE["state"]
        self.assert_refused(self.evaluate(state, system), "this is a State.*System comes first")
        self.assert_refused(self.evaluate(system[:3000], state), "truncated")
        self.assert_refused(self.evaluate(gzip.compress(system.encode())[:-20], state), "truncated")
        self.assert_refused(self.evaluate("", state), "not XML")
        self.assert_refused(self.evaluate(system, "ATOM      1  N"), "truncated")
        self.assert_refused(run("eval", "no-such-file.xml", "."), "no-such-file.xml: No such file")
        self.assert_refused(
            self.evaluate(system, state, "--hvp", self.write("v.txt", "1 2 3\n1 2\n")), r"v\.txt:2: .*2 numbers"
        )
        huge = self.write("v.txt", "1e39 0 0\n" * 45)
        self.assert_refused(
            self.evaluate(system, state, "--precision", "single", "--hvp", huge), "Hessian product of atom 0"
        )
        self.assert_refused(self.evaluate(system, state, "--precision", "half"), "half", status=2)


unittest.main()
