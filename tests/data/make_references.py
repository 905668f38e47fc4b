"""Writes the small systems beside this file, with results from OpenMM's Reference platform. Needs openmm and numpy."""

import gzip
import json
from pathlib import Path

import numpy as np
import openmm as mm

ATOMS = 45
FIELDS = {
    "HarmonicBondForce.Bond": ("Bond", {"d": 2, "k": 3}),
    "HarmonicAngleForce.Angle": ("Angle", {"a": 3, "k": 4}),
    "PeriodicTorsionForce.Torsion": ("Torsion", {"phase": 5, "k": 6}),
    "NonbondedForce.Particle": ("Particle", {"q": 0, "sig": 1, "eps": 2}),
    "NonbondedForce.Exception": ("Exception", {"q": 2, "sig": 3, "eps": 4}),
}


def build(method, rng):
    system = mm.System()
    system.setDefaultPeriodicBoxVectors((2.2, 0, 0), (0.9, 2.1, 0), (-0.7, 1.0, 2.3))
    bonds, angles, torsions, nonbonded = (
        mm.HarmonicBondForce(),
        mm.HarmonicAngleForce(),
        mm.PeriodicTorsionForce(),
        mm.NonbondedForce(),
    )
    nonbonded.setNonbondedMethod(method)
    nonbonded.setCutoffDistance(1.0)
    nonbonded.setReactionFieldDielectric(30)
    for _ in range(ATOMS):
        system.addParticle(12)
        nonbonded.addParticle(rng.uniform(-0.5, 0.5), rng.uniform(0.2, 0.35), rng.uniform(0.1, 1))
    for i in range(0, 16, 2):
        bonds.addBond(i, i + 1, rng.uniform(0.4, 0.6), rng.uniform(100, 200))
        angles.addAngle(i, i + 1, i + 5, rng.uniform(1, 2), rng.uniform(10, 20))
        torsions.addTorsion(i, i + 1, i + 5, i + 20, int(rng.integers(1, 5)), rng.uniform(-3, 3), rng.uniform(1, 5))
        nonbonded.addException(i, i + 1, rng.uniform(-0.1, 0.1), rng.uniform(0.2, 0.3), rng.uniform(0.1, 0.5))
    system.addConstraint(30, 31, 0.5)
    for group, force in enumerate((bonds, angles, torsions, nonbonded)):
        force.setForceGroup(group)
        system.addForce(force)
    system.addForce(mm.CMMotionRemover())
    system.addForce(mm.AndersenThermostat(300, 1))
    if method == mm.NonbondedForce.CutoffPeriodic:
        system.addForce(mm.MonteCarloBarostat(1, 300))
    return system


def state_of(system, positions, groups=-1):
    context = mm.Context(system, mm.VerletIntegrator(0.001), mm.Platform.getPlatformByName("Reference"))
    context.setPositions(positions)
    return context.getState(getEnergy=True, getForces=True, getPositions=True, getVelocities=True, groups=groups)


def energy_of(*arguments):
    return state_of(*arguments).getPotentialEnergy()._value


def forces_of(*arguments):
    return state_of(*arguments).getForces(asNumpy=True)._value


def parameter_gradients(system, positions, step=1e-5):
    gradients = {}
    for name, (item, attributes) in FIELDS.items():
        force = next(f for f in system.getForces() if type(f).__name__ == name.split(".")[0])
        get, put = getattr(force, f"get{item}Parameters"), getattr(force, f"set{item}Parameters")
        for attribute, place in attributes.items():
            column = gradients[f"{name}.{attribute}"] = []
            for index in range(getattr(force, f"getNum{item}s")()):
                values = [getattr(value, "_value", value) for value in get(index)]
                energies = []
                for shift in (step, -step, 0):
                    put(index, *values[:place], values[place] + shift, *values[place + 1 :])
                    energies.append(energy_of(system, positions))
                column.append((energies[0] - energies[1]) / (2 * step))
    return gradients


def main():
    for name in ("NoCutoff", "CutoffNonPeriodic", "CutoffPeriodic"):
        rng = np.random.default_rng(len(name))
        system = build(getattr(mm.NonbondedForce, name), rng)
        grid = np.array([(i, j, k) for i in range(4) for j in range(4) for k in range(4)])[:ATOMS]
        positions = 0.52 * grid + rng.uniform(-0.08, 0.08, (ATOMS, 3)) - 3
        direction = rng.normal(size=(ATOMS, 3))
        step = 1e-6
        product = (
            forces_of(system, positions - step * direction) - forces_of(system, positions + step * direction)
        ) / (2 * step)
        case = {
            "system": mm.XmlSerializer.serialize(system),
            "state": mm.XmlSerializer.serialize(state_of(system, positions)),
            "direction": direction.tolist(),
            "terms": {type(system.getForce(g)).__name__: energy_of(system, positions, {g}) for g in range(4)},
            "forces": forces_of(system, positions).tolist(),
            "hvp": product.tolist(),
            "parameter_gradients": parameter_gradients(system, positions),
        }
        Path(__file__).with_name(f"{name}.json.gz").write_bytes(gzip.compress(json.dumps(case).encode(), mtime=0))


if __name__ == "__main__":
    main()
