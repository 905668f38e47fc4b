"""Molecular force fields with their derivatives, on the CPU or a GPU. Units are OpenMM's: nm, ps and kJ/mol.

This package is a thin client of the C++ library, whose bindings are `_core`.
- `System` (_system.py) is a force field applied to some atoms, on the host.
- `ForceField` and `Batch` (_models.py) evaluate Systems on the arrays of any library (_arrays.py).
- `adjoin.torch` and `adjoin.jax` make those differentiable, by the rules of _derivatives.py.
Read `ForceField.evaluate` first.
"""

from . import _core
from ._dynamics import Averages, Minimization, Simulation, minimize
from ._errors import DerivativeError, DynamicsError, FileError
from ._files import Coordinates, Frame, Snapshot, read_coordinates, read_frames, read_state, write_state
from ._fitting import Accuracy, Errors, FitResult, Group, Molecule, fit
from ._info import Info, info
from ._models import Batch, EnergyAndForces, Evaluation, ForceField
from ._rows import Plan, gather, scatter
from ._system import System

__version__ = _core.version
__all__ = [
    "Accuracy",
    "Averages",
    "Batch",
    "Coordinates",
    "DerivativeError",
    "DynamicsError",
    "EnergyAndForces",
    "Errors",
    "Evaluation",
    "FileError",
    "FitResult",
    "ForceField",
    "Frame",
    "Group",
    "Info",
    "Minimization",
    "Molecule",
    "Plan",
    "Simulation",
    "Snapshot",
    "System",
    "fit",
    "gather",
    "info",
    "minimize",
    "read_coordinates",
    "read_frames",
    "read_state",
    "scatter",
    "write_state",
]
