"""OpenMM's own objects as arguments, and our files in OpenMM."""

import gzip

import numpy as np
import pytest
from cases import WATER, assert_close

import adjoin

openmm = pytest.importorskip("openmm")


def test_openmms_own_objects():
    system, state = (openmm.XmlSerializer.deserialize(gzip.decompress(path.read_bytes()).decode()) for path in WATER)
    context = openmm.Context(system, openmm.VerletIntegrator(1), openmm.Platform.getPlatformByName("Reference"))
    context.setState(state)
    in_angstroms = state.getPositions().in_units_of(openmm.unit.angstrom)
    result = adjoin.ForceField(system).evaluate(in_angstroms, list(state.getPeriodicBoxVectors()))
    assert_close(result.forces, context.getState(getForces=True).getForces(asNumpy=True)._value, 1e-10)


def test_openmm_opens_what_is_written(tmp_path):
    system = adjoin.System(WATER[0]).with_parameters({"NonbondedForce.Particle.q": 0.01})
    simulation = adjoin.Simulation(system, adjoin.read_coordinates(WATER[1]), pressure=1, precision="double", seed=1)
    simulation.advance(25)
    adjoin.write_state(tmp_path / "state.xml", simulation.snapshot(), system)
    theirs = openmm.XmlSerializer.deserialize(system.to_xml().decode())
    context = openmm.Context(theirs, openmm.VerletIntegrator(1), openmm.Platform.getPlatformByName("Reference"))
    context.setState(openmm.XmlSerializer.deserialize((tmp_path / "state.xml").read_text()))
    state = context.getState(getEnergy=True, getVelocities=True)
    assert_close(simulation.potential_energy(), state.getPotentialEnergy()._value, 1e-9)
    assert np.array_equal(state.getVelocities(asNumpy=True)._value, simulation.snapshot().velocities)
