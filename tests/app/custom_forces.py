"""Expressions, global parameters and long-range corrections: their values against OpenMM's, and their errors."""

import gzip
import json
import math
import re
import unittest
from pathlib import Path

from program import ProgramTest, reference

SAMPLES = json.loads(gzip.decompress(Path(__file__).with_name("samples.json.gz").read_bytes()))
TERMS, PAIRS, TABLES = reference("CustomTerms"), reference("PeriodicCustomPairs"), reference("Tables")
ANGLE = "k*(cos(theta)-cos(t))^2"


class CustomForces(ProgramTest):
    def assert_refused_at(self, case, old, new, cause, where=None):
        """The message has the line on which `where`, or else the new text, stands."""
        self.assertIn(old, case["system"])
        text = case["system"].replace(old, new, 1)
        line = 1 + text[: text.index(where or new)].count("\n")
        self.assert_refused(self.evaluate(text, case["state"]), rf"system\.xml:{line}: .*{cause}")

    def test_random_expressions(self):
        sample = SAMPLES["expressions"]
        for precision, tolerance in (("double", 1e-11), ("single", 1e-3)):
            got = self.results(sample["system"], sample["state"], "--parameter-gradients", "--precision", precision)
            values = got["parameter_gradients"]["CustomExternalForce.Particle.param1"]
            for case, value, force in zip(sample["cases"], values, got["forces"], strict=True):
                wanted = [case["value"], *case["force"]]
                error = math.dist([value, *force], wanted)
                self.assertLessEqual(error, tolerance * (1 + math.hypot(*wanted)), (precision, case["text"]))

    def test_long_range_corrections(self):
        # OpenMM stops refining its integral at a change of 1e-5.
        for case in SAMPLES["long_range"]:
            correction = self.results(case["system"], case["state"])["energy"] - case["without"]
            self.assertAlmostEqual(correction / case["correction"], 1, delta=1e-5)
        for energy in ("1/r^3", "1", "log(1-r)"):
            case = SAMPLES["long_range"][0]
            finished = self.evaluate(case["system"].replace("-c(type1,type2)/r^4", energy), case["state"])
            self.assert_refused(finished, "long-range correction .* does not converge")

    def test_global_parameters(self):
        from_state = self.results(TERMS["system"], TERMS["state"])
        self.assertEqual(from_state["globals"], {"lam": 0.6})
        bare = re.sub("<Parameters .*?/>", "", TERMS["state"])
        by_default = self.results(TERMS["system"], bare)
        self.assertEqual(by_default["globals"], {"lam": 1})
        # The energy is linear in it.
        slope = TERMS["parameter_gradients"]["Global.lam"][0]
        self.assertAlmostEqual(by_default["energy"], from_state["energy"] + 0.4 * slope, places=5)
        given = self.results(TERMS["system"], TERMS["state"], "--global", "lam=1")
        self.assertAlmostEqual(given["energy"], by_default["energy"], places=9)
        for setting, cause in (("lambda=1", 'no global parameter "lambda"; it has lam'), ("lam", "NAME=VALUE")):
            self.assert_refused(self.evaluate(TERMS["system"], bare, "--global", setting), cause, status=2)
        self.assert_refused(self.evaluate(TERMS["system"], TERMS["state"].replace('lam=".6"', 'lam="a"')), r"xml:\d+")

    def test_bad_expressions(self):
        for energy, cause in (
            ("k*(cos(theta)", r'position 14 .*"\)" is missing'),
            ("k*cos(theta))", "position 13 .*closes nothing"),
            ("k**theta", "position 3 .*a number, a name"),
            ("2k", "position 2 .*an operator"),
            ("λ*k + é", r'position 1 .*unknown name; the variables are "k", "t", "theta"'),
            ("k + b; λ=1; b=λ*thet", "position 15 .*defined before its use"),
            ("k*Cos(theta)", 'position 3 .*"Cos" is an unknown function'),
            ("min(k)", "takes 2 arguments, not 1"),
            ("k; 2", 'position 5 .*"=" is missing'),
            ("1e999", "out of range"),
            (" ;k=1", "position 2 .*is missing"),
            ("k*lam", 'position 3 .*"lam" is an unknown name'),
            ("(" * 201 + "k" + ")" * 201, "nests deeper than the limit of 200"),
            ("-" * 100_000 + "k", "nests deeper"),
            ("k" + "*t+k" * 20_000, "beyond the limit of 20000 operations"),
            ("k" + " " * 2**18, "longer than the limit of 262144 bytes"),
        ):
            with self.subTest(energy=energy[:40]):
                self.assert_refused_at(TERMS, f'"{ANGLE}"', f'"{energy}"', "CustomAngleForce: .*" + cause)
        self.assert_refused_at(TERMS, "k*distance(p1,p5)", "k*distance(p1,p6)", "position 15 .*names of the term's")
        self.assert_refused_at(TERMS, "k*distance(p1,p5)", "p1*distance(p1,p5)", "is a point")
        self.assert_refused_at(PAIRS, "tanh(lam*I)", "tanh(lam*B)", 'CustomGBForce: at position 10 .*"B"')
        self.assert_refused_at(PAIRS, "sqrt(depth*c)", "sqrt(depth*c1)", '"c1" is an unknown name')

    def test_sub_expressions_are_shared(self):
        """Written out, this would have 2^300 operations. An idle definition may name anything."""
        doubled = ";".join(f"a{k}=(a{k + 1}+a{k + 1})/2" for k in range(300))
        text = TERMS["system"].replace(ANGLE, f"a0;{doubled};a300={ANGLE};idle=unheard_of")
        got = self.results(text, TERMS["state"])["terms"]["CustomAngleForce"]
        self.assertAlmostEqual(got, TERMS["terms"]["CustomAngleForce"], places=9)

    def test_bad_forces(self):
        first_table = '<Function max="1.5"'
        self.assert_refused_at(TERMS, '<Parameter name="t"/>', '<Parameter name="k" />', "two parameters", ANGLE)
        self.assert_refused_at(TERMS, '<Parameter name="t"/>', "", "attribute param2", '<Angle p1="' + first_angle())
        self.assert_refused_at(TERMS, 'g2="1"', 'g2="7"', "bond 0 names group 7", "lam*k*distance")
        self.assert_refused_at(TERMS, 'weight="2"', 'weight="-1.5"', "group 1 add up to 0", "lam*k*distance")
        self.assert_refused_at(TERMS, ' weight="2"', "  ", "only some particles", 'p="22"')
        self.assert_refused_at(TERMS, 'default="1"', 'default="2"', "1 here, and 2 in an earlier", 'default="1"')
        self.assert_refused_at(TABLES, first_table, '<Function max="0.5"', "must run upward", "s1(r)")
        self.assert_refused_at(TABLES, 'xsize="4"', 'xsize="5"', "20 values, and its sizes call for 25", "s1(r)")
        self.assert_refused_at(TABLES, 'xsize="4"', 'xsize="4.5"', "whole number")
        self.assert_refused_at(TABLES, 'periodic="0"', 'periodic="1"', "is periodic, but starts", "s1(r)")
        self.assert_refused_at(TABLES, "Discrete1DFunction", "Discrete4DFunction", "is not supported")
        self.assert_refused_at(PAIRS, '<Particle index="0"/>', '<Particle index="45"/>', "names atom 45")
        self.assert_refused_at(PAIRS, 'name="psi" type="0"', 'name="psi" type="3"', "types are 0, 1 and 2")
        for kind in ("CustomCVForce", "CustomHbondForce", "DrudeForce", "AmoebaMultipoleForce"):
            self.assert_refused_at(TERMS, 'type="CMMotionRemover"', f'type="{kind}"', f"{kind} is not supported")


def first_angle():
    return re.search(r'<Angle p1="([^/]*param1)', TERMS["system"])[1]


unittest.main()
