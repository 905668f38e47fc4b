"""Writes data/water, and runs.json.gz: where OpenMM's Reference platform takes constrained systems in 100 steps."""

import gzip
import json
from pathlib import Path

import numpy as np
import openmm as mm
from openmm import app, unit

DATA = Path(__file__).parents[2] / "data"
STEP = 0.002
REFERENCE = mm.Platform.getPlatformByName("Reference")
dump = mm.XmlSerializer.serialize


def water(model, side, **settings):
    field = app.ForceField(f"{model}.xml")
    box = app.Modeller(app.Topology(), [])
    box.addSolvent(field, model=model, boxSize=[side] * 3)
    return field.createSystem(box.topology, **settings), box.positions


def warmed(system, positions, steps, platform=REFERENCE):
    integrator = mm.LangevinMiddleIntegrator(300, 5, STEP)
    integrator.setRandomNumberSeed(1)
    context = mm.Context(system, integrator, platform)
    context.setPositions(positions)
    mm.LocalEnergyMinimizer.minimize(context, 100)
    integrator.step(steps)
    return context.getState(positions=True).getPositions()


def run(system, positions):
    """OpenMM's velocities lag by half a step, so it starts from those of the State less half a kick."""
    integrator = mm.VerletIntegrator(STEP)
    integrator.setConstraintTolerance(1e-12)
    context = mm.Context(system, integrator, REFERENCE)
    context.setPositions(positions)
    context.applyConstraints(1e-13)
    context.setVelocitiesToTemperature(300, 2)
    context.applyVelocityConstraints(1e-13)
    start = context.getState(positions=True, velocities=True)
    masses = np.array([system.getParticleMass(k)._value or np.inf for k in range(system.getNumParticles())])
    forces = context.getState(forces=True).getForces(asNumpy=True)._value
    context.setVelocities(start.getVelocities(asNumpy=True)._value - STEP / 2 * forces / masses[:, None])
    integrator.step(100)
    end = context.getState(positions=True).getPositions(asNumpy=True)._value
    return {"system": dump(system), "state": dump(start), "positions": end.round(10).tolist()}


def peptide(kind):
    """Capped glycine, with the constraints that OpenMM's `HBonds`, `AllBonds` or `HAngles` would give it."""
    system = mm.XmlSerializer.deserialize(gzip.decompress((DATA / "peptides/glycine.xml.gz").read_bytes()).decode())
    lines = gzip.decompress((DATA / "peptides/glycine.xyz.gz").read_bytes()).decode().splitlines()
    positions = np.array([line.split()[1:4] for line in lines[2 : 2 + int(lines[0])]], dtype=float) / 10
    forces = {type(force).__name__: force for force in system.getForces()}
    bonds, angles = forces["HarmonicBondForce"], forces["HarmonicAngleForce"]
    light = [system.getParticleMass(k) < 2 * unit.dalton for k in range(len(positions))]
    lengths = {}
    for i, j, length, _ in map(bonds.getBondParameters, range(bonds.getNumBonds())):
        lengths[i, j] = lengths[j, i] = length._value
        if kind != "HBonds" or light[i] or light[j]:
            system.addConstraint(i, j, length)
    for i, j, k, angle, _ in map(angles.getAngleParameters, range(angles.getNumAngles())):
        if kind == "HAngles" and light[i] and light[k]:
            a, b = lengths[i, j], lengths[j, k]
            system.addConstraint(i, k, np.sqrt(a * a + b * b - 2 * a * b * np.cos(angle._value)))
    return system, warmed(system, positions, 200)


def droplet():
    """TIP4P-Ew in a vacuum. One molecule has three different sides, which SETTLE cannot take."""
    system, positions = water("tip4pew", 1.0)
    first, second, distance = system.getConstraintParameters(0)
    system.setConstraintParameters(0, first, second, 1.02 * distance)
    return system, warmed(system, positions, 200)


liquid, grid = water("tip3p", 1.95, nonbondedMethod=app.PME, nonbondedCutoff=0.9)
for force in liquid.getForces():
    if isinstance(force, mm.NonbondedForce):
        force.setPMEParameters(2.92, 18, 18, 18)
runs = {kind: run(*peptide(kind)) for kind in ("HBonds", "AllBonds", "HAngles")}
runs["droplet"] = run(*droplet())
runs["water"] = run(liquid, warmed(liquid, grid, 3000, mm.Platform.getPlatformByName("CPU")))
for part in ("system", "state"):
    (DATA / f"water/{part}.xml.gz").write_bytes(gzip.compress(runs["water"].pop(part).encode(), mtime=0))
Path(__file__).with_name("runs.json.gz").write_bytes(gzip.compress(json.dumps(runs).encode(), mtime=0))
