"""A calculator for the Atomic Simulation Environment."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from ase import Atoms, units
from ase.calculators import calculator
from ase.stress import full_3x3_to_voigt_6_stress

from ._arrays import Reals
from ._models import ForceField
from ._system import SystemLike

__all__ = ["Calculator"]

_KJ_PER_MOL = units.kJ / units.mol


def _reduced_box(atoms: Atoms) -> tuple[Reals, Reals]:
    """The cell in OpenMM's reduced form, in nm, and the rotation that takes rows from there to the atoms' axes."""
    if atoms.cell.rank < 3:
        raise ValueError("atoms has no cell of three vectors, and the System is periodic")
    rotation, upper = np.linalg.qr(atoms.cell.array.T)
    signs = np.sign(upper.diagonal())
    box = upper.T * signs / units.nm
    for row, column in ((2, 1), (2, 0), (1, 0)):
        box[row] -= np.round(box[row, column] / box[column, column]) * box[column]
    return box, (rotation * signs).T


class Calculator(calculator.Calculator):
    """The energy, the forces and, if the System is periodic, the stress, in ASE's units and in double precision.

    `system` is a `ForceField`, or anything that makes one. The atoms must be the System's, in its order, with any
    virtual sites. Molecules may be wrapped into the cell. The System says whether it is periodic, and `pbc` does not.
    """

    implemented_properties = ["energy", "free_energy", "forces", "stress"]

    def __init__(self, system: SystemLike, **options: Any) -> None:
        super().__init__(**options)  # type: ignore[no-untyped-call]
        self.field = system if isinstance(system, ForceField) else ForceField(system)

    def calculate(
        self,
        atoms: Atoms | None = None,
        properties: Sequence[str] = ("energy",),
        system_changes: Sequence[str] = tuple(calculator.all_changes),
    ) -> None:
        super().calculate(atoms, properties, system_changes)  # type: ignore[no-untyped-call]
        system, own = self.field.system, self.atoms
        if own is None or len(own) != system.atom_count:
            raise ValueError(f"atoms has {len(own or ())} atoms, and {system.name} has {system.atom_count}")
        box, rotation = _reduced_box(own) if system.is_periodic else (None, np.eye(3))
        positions = own.positions @ rotation.T / units.nm
        if box is not None:
            positions = system._native.made_whole(positions, box.copy())
        result = self.field.evaluate(positions, box, virial=box is not None)
        energy = float(result.energy) * _KJ_PER_MOL
        self.results = {"energy": energy, "free_energy": energy}
        self.results["forces"] = result.forces @ rotation * (_KJ_PER_MOL / units.nm)
        if result.virial is not None:
            stress = rotation.T @ result.virial @ rotation * (-_KJ_PER_MOL / own.get_volume())
            self.results["stress"] = full_3x3_to_voigt_6_stress(stress)
