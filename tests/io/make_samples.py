"""Writes samples.json.gz: files that ASE and OpenMM wrote, each with what the same program reads from it."""

import gzip
import io
import json
from pathlib import Path

import ase
import ase.io
import numpy as np
import openmm
from ase import units
from ase.calculators.singlepoint import SinglePointCalculator
from openmm import app, unit

RANDOM = np.random.default_rng(1)
KJ_PER_MOL = units.kJ / units.mol


def xyz_sample():
    frames = []
    for cell in (None, [20, 21, 22], [[20, 0, 0], [3, 21, 0], [-4, 5, 22]], [[0, 9, 9], [9, 0, 9], [9, 9, 0]]):
        atoms = ase.Atoms("OH2CN", RANDOM.normal(0, 5, (5, 3)), cell=cell, pbc=cell is not None)
        if len(frames) % 2:
            atoms.set_momenta(RANDOM.normal(size=(5, 3)))
            atoms.set_tags(range(5))
            atoms.info = {"note": 'a "quoted" energy=7 text', "more": {"energy": [1, 2], "Lattice": "x y"}, "ok": True}
        results = {"energy": RANDOM.normal(), "free_energy": 9, "forces": RANDOM.normal(size=(5, 3))}
        atoms.calc = SinglePointCalculator(atoms, **results)
        frames.append(atoms)
    text = io.StringIO()
    ase.io.write(text, frames, format="extxyz")
    expected = [
        {
            "positions": (atoms.positions / 10).tolist(),
            "box": (atoms.cell[:] / 10).tolist() if atoms.cell.any() else None,
            "forces": (atoms.get_forces() * 10 / KJ_PER_MOL).tolist(),
            "energy": atoms.get_potential_energy() / KJ_PER_MOL,
        }
        for atoms in ase.io.read(io.StringIO(text.getvalue()), ":", format="extxyz")
    ]
    return {"text": text.getvalue(), "expected": expected}


def coordinates(positions, box):
    return {
        "positions": [list(row) for row in positions.value_in_unit(unit.nanometer)],
        "box": [list(row) for row in box.value_in_unit(unit.nanometer)],
    }


def pdb_sample():
    """Two models in a cell that is not reduced, with alternate locations, a point mutation, and columns that touch."""
    lines = ["REMARK   1 ATOM RECORDS FOLLOW", "CRYST1   30.000   40.000   50.000  70.00 115.00  55.00 P 1           1"]
    atoms = [
        *[("ATOM", name, location, "SER", 1) for name, location in (("N", " "), ("CA", "A"), ("CA", "B"), ("OG", "B"))],
        *[("ATOM", name, "A", "GLY", 2) for name in ("N", "CA")],
        *[("ATOM", name, "B", "ALA", 2) for name in ("N", "CA", "CB")],
        *[("HETATM", "O", " ", "HOH", number) for number in (3, 4)],
    ]
    for model in (1, 2):
        lines.append(f"MODEL     {model:4}")
        for serial, (record, name, location, residue, number) in enumerate(atoms, 1):
            x, y, z = RANDOM.uniform(-200, 50, 3)
            start = f"{record:6}{serial:5}  {name:3}{location}{residue} A{number:4}"
            lines.append(f"{start}    {x:8.3f}{y:8.3f}{z:8.3f}  1.00  0.00           {name[0]}")
        lines += ["TER", "ENDMDL"]
    text = "\n".join([*lines, "END", ""])
    pdb = app.PDBFile(io.StringIO(text))
    return {"text": text, "expected": coordinates(pdb.positions, pdb.topology.getPeriodicBoxVectors())}


def state_sample():
    system = openmm.System()
    for _ in range(4):
        system.addParticle(12)
    context = openmm.Context(system, openmm.VerletIntegrator(0.001), openmm.Platform.getPlatformByName("Reference"))
    context.setPositions(RANDOM.normal(size=(4, 3)))
    context.setVelocitiesToTemperature(300, 1)
    state = context.getState(positions=True, velocities=True, forces=True, energy=True, parameters=True)
    text = openmm.XmlSerializer.serialize(state)
    return {"text": text, "expected": coordinates(state.getPositions(), state.getPeriodicBoxVectors())}


samples = {"xyz": xyz_sample(), "pdb": pdb_sample(), "state": state_sample()}
Path(__file__).with_name("samples.json.gz").write_bytes(gzip.compress(json.dumps(samples).encode(), mtime=0))
