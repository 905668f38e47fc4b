"""Trains a small graph network that predicts bonds' and angles' parameters, by a loss on the forces that they give.

It learns on four molecules, and is tested on a fifth that it never sees. It needs PyTorch.
"""

import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import torch
from torch import Tensor, nn

import adjoin
import adjoin.torch

FOLDER = Path(__file__).parents[2] / "data/molecules"
MASSES = np.array([1, 12, 16])  # Of H, C and O.
WIDTH = 32


class Molecules:
    """Some molecules as one graph and one `Batch`, with their reference forces."""

    def __init__(self, names: list[str]) -> None:
        systems = [adjoin.System(FOLDER / f"{name}.xml.gz") for name in names]
        frames = [adjoin.read_frames(FOLDER / f"{name}.xyz.gz") for name in names]
        self.batch = adjoin.Batch(systems, [len(own) for own in frames])
        self.positions = torch.tensor(np.concatenate([frame.positions for own in frames for frame in own]))
        self.forces = torch.tensor(np.concatenate([frame.forces for own in frames for frame in own]))
        self.parameters, self.columns = torch.tensor(self.batch.parameters), self.batch.columns

        masses = np.concatenate([system.masses for system in systems])
        self.elements = torch.tensor(np.abs(masses[:, None] - MASSES).argmin(axis=1))
        self.bonds, self.angles = atoms_of(systems, "Bond", 2), atoms_of(systems, "Angle", 3)
        self.senders = adjoin.Plan(self.bonds.flatten(), len(masses))
        self.receivers = adjoin.Plan(self.bonds.flip(1).flatten(), len(masses))

    def force_error(self, parameters: Tensor) -> Tensor:
        forces = adjoin.torch.forces(self.batch, self.positions, parameters)
        return (forces - self.forces).square().mean().sqrt()


def atoms_of(systems: list[adjoin.System], term: str, arity: int) -> Tensor:
    """The atoms of each term, counted over all the Systems."""
    rows, first = [], 0
    for system in systems:
        for element in ElementTree.fromstring(system.to_xml()).iter(term):
            rows.append([first + int(element.attrib[f"p{k + 1}"]) for k in range(arity)])
        first += system.atom_count
    return torch.tensor(rows)


class Network(nn.Module):
    """One round of messages along the bonds describes each atom. A term's atoms then give factors for its values."""

    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Embedding(len(MASSES), WIDTH)
        self.update = nn.Sequential(nn.Linear(2 * WIDTH, WIDTH), nn.Tanh())
        self.bond, self.angle = nn.Linear(2 * WIDTH, 2), nn.Linear(3 * WIDTH, 2)

    def forward(self, molecules: Molecules) -> Tensor:
        own = self.embed(molecules.elements)
        received = adjoin.torch.scatter(adjoin.torch.gather(own, molecules.senders), molecules.receivers)
        atoms = self.update(torch.cat([own, received], dim=1))
        logarithms = torch.zeros_like(molecules.parameters)
        for head, terms, (rest, stiffness) in (
            (self.bond, molecules.bonds, ("HarmonicBondForce.Bond.d", "HarmonicBondForce.Bond.k")),
            (self.angle, molecules.angles, ("HarmonicAngleForce.Angle.a", "HarmonicAngleForce.Angle.k")),
        ):
            # A term is the same when read backwards.
            both = head(atoms[terms].flatten(1)) + head(atoms[terms.flip(1)].flatten(1))
            logarithms[molecules.columns[rest]] = 0.003 * both[:, 0]
            logarithms[molecules.columns[stiffness]] = 0.1 * both[:, 1]
        return molecules.parameters * logarithms.exp()


def main() -> int:
    torch.manual_seed(1)
    training, unseen = Molecules(["mol0", "mol1", "mol2", "mol3"]), Molecules(["mol4"])
    network = Network().double()
    optimizer = torch.optim.Adam(network.parameters(), lr=0.01)
    for _ in range(300):
        optimizer.zero_grad()
        training.force_error(network(training)).backward()
        optimizer.step()

    for name, molecules in (("training", training), ("unseen", unseen)):
        before, after = (molecules.force_error(each).item() for each in (molecules.parameters, network(molecules)))
        print(f"{name}: the rms error of the forces goes from {before:.0f} to {after:.0f} kJ/mol/nm")
    return 0 if after < before else 1


if __name__ == "__main__":
    sys.exit(main())
