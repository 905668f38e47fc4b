"""Writes data/peptides: two capped peptides in ff14SB, with frames from GFN2-xTB. Needs openmm, tblite and ase."""

import gzip
import io
from pathlib import Path

import ase
import ase.io
import numpy as np
import openmm as mm
from openmm import app, unit
from tblite.ase import TBLite

FOLDER = Path(__file__).parents[2] / "data/peptides"
FRAMES = 30

# Each atom, and the earlier one to which it is bonded. A residue's N is bonded to the C before it.
RESIDUES = {
    "ACE": [("CH3", ""), ("H1", "CH3"), ("H2", "CH3"), ("H3", "CH3"), ("C", "CH3"), ("O", "C")],
    "GLY": [("N", "C"), ("H", "N"), ("CA", "N"), ("HA2", "CA"), ("HA3", "CA"), ("C", "CA"), ("O", "C")],
    "NME": [("N", "C"), ("H", "N"), ("C", "N"), ("H1", "C"), ("H2", "C"), ("H3", "C")],
}


def topology_of(sequence: list[str]) -> app.Topology:
    topology = app.Topology()
    chain = topology.addChain()
    latest: dict[str, app.Atom] = {}
    for name in sequence:
        residue = topology.addResidue(name, chain)
        for atom, partner in RESIDUES[name]:
            added = topology.addAtom(atom, app.Element.getBySymbol(atom[0]), residue)
            if partner:
                topology.addBond(latest[partner], added)
            latest[atom] = added
    return topology


def frames_of(topology: app.Topology, system: mm.System) -> str:
    """Frames 1 ps apart at 400 K, from the lowest of some minima."""
    integrator = mm.LangevinMiddleIntegrator(400, 5, 0.0005)
    integrator.setRandomNumberSeed(1)
    context = mm.Context(system, integrator, mm.Platform.getPlatformByName("Reference"))
    minima = []
    for start in np.random.default_rng(1).uniform(0, 1, (20, topology.getNumAtoms(), 3)):
        context.setPositions(start)
        mm.LocalEnergyMinimizer.minimize(context)
        minima.append(context.getState(positions=True, energy=True))
    context.setState(min(minima, key=mm.State.getPotentialEnergy))
    text = io.StringIO()
    for _ in range(FRAMES):
        integrator.step(2000)
        x = context.getState(positions=True).getPositions(asNumpy=True).value_in_unit(unit.angstrom)
        atoms = ase.Atoms([atom.element.symbol for atom in topology.atoms()], x - x.mean(axis=0))
        atoms.calc = TBLite(method="GFN2-xTB", verbosity=0)
        forces, energy = atoms.get_forces(), atoms.get_potential_energy()
        atoms.calc = ase.calculators.singlepoint.SinglePointCalculator(atoms, energy=energy, forces=forces)
        ase.io.write(text, atoms, format="extxyz")
    return text.getvalue()


for name, sequence in {"methylacetamide": ["ACE", "NME"], "glycine": ["ACE", "GLY", "NME"]}.items():
    topology = topology_of(sequence)
    system = app.ForceField("amber14/protein.ff14SB.xml").createSystem(topology)
    for suffix, text in (("xml", mm.XmlSerializer.serialize(system)), ("xyz", frames_of(topology, system))):
        (FOLDER / f"{name}.{suffix}.gz").write_bytes(gzip.compress(text.encode(), mtime=0))
