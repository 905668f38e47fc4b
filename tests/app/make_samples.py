"""Writes samples.json.gz: seeded random expressions and long-range corrections, with what OpenMM gives for them."""

import gzip
import json
import random
from pathlib import Path

import numpy as np
import openmm as mm

RANDOM = random.Random(20)
FUNCTIONS = {
    1: "sqrt exp log sin cos sec csc tan cot asin acos atan sinh cosh tanh erf erfc step delta square cube recip abs "
    "floor ceil",
    2: "atan2 min max",
    3: "select",
}


def random_formula(names, depth):
    """It has few parentheses, so that its value depends on the operators' precedence. Every argument has a variable
    in it, because OpenMM never finishes simplifying a constant that is NaN."""
    choice = RANDOM.random()
    if depth == 0 or choice < 0.1:
        return RANDOM.choice(names)
    if choice < 0.2:
        return RANDOM.choice(["-{}", "({})"]).format(random_formula(names, depth - 1))
    if choice < 0.65:
        sign = RANDOM.choice(["+", "-", "*", "/", "^", " + ", " -", "* ", "/"])
        sides = [random_formula(names, depth - 1), random_formula(names, depth - 1)]
        if RANDOM.random() < 0.4:
            sides[RANDOM.randrange(2)] = RANDOM.choice(["2", "3", ".5", "1.", "1.7", "4e-1", "0.12E+1"])
        return sign.join(sides)
    name, arity = RANDOM.choice([(name, arity) for arity, text in FUNCTIONS.items() for name in text.split()])
    return f"{name}({', '.join(random_formula(names, depth - 1) for _ in range(arity))})"


def context_of(system):
    return mm.Context(system, mm.VerletIntegrator(0.001), mm.Platform.getPlatformByName("Reference"))


def state_of(context, positions):
    context.setPositions(positions)
    return context.getState(energy=True, forces=True, positions=True)


def system_of(expressions):
    """Each expression is the energy of one atom, times a weight, in which the gradient is then its value."""
    system = mm.System()
    for expression in expressions:
        energy, definitions = expression.split(";", 1)
        force = mm.CustomExternalForce(f"weight*({energy});{definitions}")
        force.addPerParticleParameter("weight")
        force.addParticle(system.addParticle(1), [1])
        system.addForce(force)
    return system


def expression_sample(count):
    """Keeps those that are finite and smooth at their point."""
    kept = []
    while len(kept) < count:
        formulas = [random_formula(names, depth) for names, depth in (("xyzuv", 4), ("xyzv", 2), ("xyz", 2))]
        expression = "{}; u = {};v={};".format(*formulas)
        point = np.array([RANDOM.uniform(0.1, 1.5) for _ in range(3)])
        context, results = context_of(system_of([expression])), []
        for shift in (0, 1e-7, -1e-7):
            state = state_of(context, [point + shift * np.array([1, 2, -4])])
            results.append([state.getPotentialEnergy()._value, *state.getForces(asNumpy=True)._value[0]])
        if np.abs(results).max() < 1e3 and np.ptp(results, axis=0).max() < 1e-4 and any(results[0][1:]):
            kept.append({"text": expression, "point": point.tolist(), "value": results[0][0], "force": results[0][1:]})
    system = system_of(case["text"] for case in kept)
    state = state_of(context_of(system), [case["point"] for case in kept])
    return {"system": mm.XmlSerializer.serialize(system), "state": mm.XmlSerializer.serialize(state), "cases": kept}


def long_range_sample(energy, groups=(), switched=False):
    system = mm.System()
    system.setDefaultPeriodicBoxVectors((2.2, 0, 0), (0, 2.3, 0), (0, 0, 2.4))
    force = mm.CustomNonbondedForce(energy)
    force.addPerParticleParameter("a")
    force.addPerParticleParameter("type")
    force.addTabulatedFunction("c", mm.Discrete2DFunction(2, 2, [1, 2, 2, 5]))
    force.addTabulatedFunction("bump", mm.Continuous1DFunction([2, 1, 3, 1, 0], 0.5, 2))
    force.setNonbondedMethod(force.CutoffPeriodic)
    force.setUseSwitchingFunction(switched)
    force.setSwitchingDistance(0.7)
    for first, second in groups:
        force.addInteractionGroup(first, second)
    for atom in range(12):
        system.addParticle(1)
        force.addParticle([1 + atom % 3, atom % 2])
    system.addForce(force)
    positions = [(0.7 * (atom % 3), atom // 3 % 2, atom // 6) for atom in range(12)]
    without = state_of(context_of(system), positions).getPotentialEnergy()._value
    force.setUseLongRangeCorrection(True)
    state = state_of(context_of(system), positions)
    return {
        "system": mm.XmlSerializer.serialize(system),
        "state": mm.XmlSerializer.serialize(state),
        "without": without,
        "correction": state.getPotentialEnergy()._value - without,
    }


samples = {
    "expressions": expression_sample(300),
    "long_range": [
        long_range_sample("-c(type1,type2)/r^4"),
        long_range_sample("a1*a2*exp(-3*r)+delta(a1-a2)/r^6", switched=True),
        long_range_sample("(a1+a2)/r^6", groups=[(range(8), range(3, 12)), ([0, 1], [5])]),
        long_range_sample("a1*a2*bump(r)"),
    ],
}
Path(__file__).with_name("samples.json.gz").write_bytes(gzip.compress(json.dumps(samples).encode(), mtime=0))
