"""smee's side of the force-matching step. It works in Å and kcal/mol, and takes one molecule at a time."""

import math
from typing import Any

import numpy as np
import smee
import torch

NAME = f"smee {smee.__version__}"
KJ_PER_KCAL = 4.184

# For each of smee's valence potentials: its function, our terms, and for its columns ours with the factor to its units.
VALENCE: dict[str, tuple[str, str, dict[str, tuple[str, float]]]] = {
    "Bonds": (
        "BOND_HARMONIC",
        "bonds",
        {"k": ("HarmonicBondForce.Bond.k", 0.01 / KJ_PER_KCAL), "length": ("HarmonicBondForce.Bond.d", 10)},
    ),
    "Angles": (
        "ANGLE_HARMONIC",
        "angles",
        {"k": ("HarmonicAngleForce.Angle.k", 1 / KJ_PER_KCAL), "angle": ("HarmonicAngleForce.Angle.a", 1)},
    ),
    "ProperTorsions": (
        "TORSION_COSINE",
        "torsions",
        {"k": ("PeriodicTorsionForce.Torsion.k", 1 / KJ_PER_KCAL), "phase": ("PeriodicTorsionForce.Torsion.phase", 1)},
    ),
}


def molecule_of(system: Any, atoms: dict[str, Any], device: Any) -> tuple[Any, Any]:
    """A topology and a force field in which, as in ours, every term has parameters of its own."""
    own = {name: system.parameters[place] for name, place in system.columns.items()}
    maps, potentials = {}, []

    def tensor(values: Any) -> Any:
        return torch.tensor(np.array(values), device=device)

    def add(kind: str, function: str, columns: dict[str, Any], **attributes: float) -> Any:
        values = tensor(np.broadcast_arrays(*columns.values())).T.contiguous().requires_grad_()
        settings = tensor(list(attributes.values())), tuple(attributes)
        potentials.append(
            smee.TensorPotential(kind, smee.EnergyFn[function], values, [], tuple(columns), (), *settings)
        )
        return torch.eye(len(values), dtype=torch.float64, device=device).to_sparse()

    for kind, (function, terms, names) in VALENCE.items():
        columns = {name: factor * own[ours] for name, (ours, factor) in names.items()}
        columns |= {"periodicity": 3.0, "idivf": 1.0} if terms == "torsions" else {}
        maps[kind] = smee.ValenceParameterMap(tensor(atoms[terms]), add(kind, function, columns))
    charge, sigma, epsilon = (own[f"NonbondedForce.Particle.{name}"] for name in ("q", "sig", "eps"))
    is_scaled = tensor(own["NonbondedForce.Exception.eps"][:, None] > 0).long()
    for kind, function, columns, scale in (
        ("vdW", "VDW_LJ", {"epsilon": epsilon / KJ_PER_KCAL, "sigma": 10 * sigma}, 0.5),
        ("Electrostatics", "COULOMB", {"charge": charge}, 1 / 1.2),
    ):
        assignment = add(kind, function, columns, scale_12=0, scale_14=scale, cutoff=math.inf)
        maps[kind] = smee.NonbondedParameterMap(assignment, tensor(atoms["exceptions"]), is_scaled)
    each_atom, bonds = tensor([0] * system.atom_count), tensor(atoms["bonds"])
    topology = smee.TensorTopology(each_atom + 6, each_atom, bonds, torch.ones_like(bonds[:, 0]), maps)
    return topology, smee.TensorForceField(potentials)


class Step:
    def __init__(self, molecules: list[tuple[Any, dict[str, Any]]], positions: Any) -> None:
        self.molecules = [molecule_of(system, atoms, positions.device) for system, atoms in molecules]
        counts = [system.atom_count for system, _ in molecules]
        frames = len(positions) // sum(counts)
        parts = (10 * positions).split([frames * count for count in counts])
        self.conformers = [part.reshape(frames, -1, 3).clone().requires_grad_() for part in parts]
        self.gradients: list[Any] = []

    def run(self, count: int | None = None) -> None:
        """On the first `count` molecules, or on all."""
        self.gradients = []
        for (topology, field), x in zip(self.molecules[:count], self.conformers[:count], strict=True):
            energies = smee.compute_energy(topology, field, x)
            (slopes,) = torch.autograd.grad(energies.sum(), x, create_graph=True)
            loss = KJ_PER_KCAL**2 * (energies.square().sum() + 100 * slopes.square().sum())
            self.gradients.append(torch.autograd.grad(loss, [potential.parameters for potential in field.potentials]))

    def valence_gradients(self) -> dict[str, Any]:
        """The last run's, in our units. The others differ, since smee's 1-4 pairs follow their atoms' parameters."""
        return {
            ours: factor * torch.cat([each[potential][:, column] for each in self.gradients]).cpu().numpy()
            for potential, (_, _, names) in enumerate(VALENCE.values())
            for column, (ours, factor) in enumerate(names.values())
        }
