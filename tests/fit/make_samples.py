"""Writes samples.json.gz: two Systems, and frames with OpenMM's forces as ASE saves them. Needs openmm and ase."""

import gzip
import io
import json
from pathlib import Path

import ase
import ase.io
import numpy as np
import openmm as mm
from ase.calculators.singlepoint import SinglePointCalculator
from openmm import app, unit

KJ_PER_MOL = 1 / 96.48533212331002  # In eV.


def chain():
    """Twelve atoms of three types in implicit solvent. The last type has no Lennard-Jones."""
    system = mm.System()
    bonds, angles, torsions = mm.HarmonicBondForce(), mm.HarmonicAngleForce(), mm.PeriodicTorsionForce()
    nonbonded, solvent = mm.NonbondedForce(), mm.GBSAOBCForce()
    for i in range(12):
        t = i % 3
        system.addParticle(12)
        nonbonded.addParticle((0.25, -0.375, 0.125)[t], (0.3, 0.25, 1)[t], (0.5, 0.8, 0)[t])
        solvent.addParticle((0.25, -0.375, 0.125)[t], (0.17, 0.15, 0.12)[t], (0.72, 0.8, 0.85)[t])
        if i < 11:
            bonds.addBond(i, i + 1, (0.15, 0.14, 0.16)[t], (2e5, 3e5, 2.5e5)[t])
        if i < 10:
            angles.addAngle(i, i + 1, i + 2, (1.9, 2, 2.1)[t], (400, 500, 700)[t])
        if i < 9:
            torsions.addTorsion(i, i + 1, i + 2, i + 3, t + 1, (0.5, 3, 1)[t], (2, 4, 1)[t])
    nonbonded.createExceptionsFromBonds([(i, i + 1) for i in range(11)], 0.8, 0.5)
    for force in (bonds, angles, torsions, nonbonded, solvent):
        system.addForce(force)
    return system, [(0.125 * i, 0.08 * (i % 2), 0.01 * (i % 3)) for i in range(12)]


def water():
    """Flexible four-site water, with PME."""
    field = app.ForceField("tip4pew.xml")
    box = app.Modeller(app.Topology(), [])
    box.addSolvent(field, model="tip4pew", boxSize=(1.0, 1.0, 1.0))
    system = field.createSystem(box.topology, app.PME, nonbondedCutoff=0.45, rigidWater=False)
    nonbonded = next(force for force in system.getForces() if isinstance(force, mm.NonbondedForce))
    nonbonded.setPMEParameters(5.8, 20, 20, 20)
    return system, box.positions


def frames_of(system, positions, count):
    integrator = mm.LangevinMiddleIntegrator(500, 5, 0.0005)
    integrator.setRandomNumberSeed(1)
    context = mm.Context(system, integrator, mm.Platform.getPlatformByName("Reference"))
    context.setPositions(positions)
    mm.LocalEnergyMinimizer.minimize(context, maxIterations=50)
    periodic = system.usesPeriodicBoundaryConditions()
    text = io.StringIO()
    for k in range(count):
        cell = np.array([[1 + 0.01 * k, 0, 0], [0.02 * k, 1, 0], [0, -0.01 * k, 1]])
        context.setPeriodicBoxVectors(*cell)
        integrator.step(500)
        state = context.getState(positions=True, forces=True, energy=True)
        x = state.getPositions(asNumpy=True).value_in_unit(unit.angstrom)
        atoms = ase.Atoms("C" * len(x), x, cell=10 * cell if periodic else None, pbc=periodic)
        if periodic:
            atoms.wrap()
        atoms.calc = SinglePointCalculator(
            atoms,
            energy=state.getPotentialEnergy()._value * KJ_PER_MOL - 2000,
            forces=state.getForces(asNumpy=True)._value * KJ_PER_MOL / 10,
        )
        ase.io.write(text, atoms, format="extxyz")
    return {"system": mm.XmlSerializer.serialize(system), "frames": text.getvalue()}


samples = {"chain": frames_of(*chain(), 20), "water": frames_of(*water(), 4)}
Path(__file__).with_name("samples.json.gz").write_bytes(gzip.compress(json.dumps(samples).encode(), mtime=0))
