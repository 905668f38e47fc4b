"""Coordinates, frames and States, in nm, ps and kJ/mol. Any file may be gzipped."""

from typing import Any, NamedTuple

from . import _core
from ._arrays import Reals, count_of, host_reals
from ._system import FilePath, System, SystemLike, path_of


class Coordinates(NamedTuple):
    """`positions` has a row for each atom, and `box` one for each vector. It is None if the file has none."""

    positions: Reals
    box: Reals | None


class Frame(NamedTuple):
    """Positions with their reference results. What is not known is None."""

    positions: Reals
    forces: Reals | None = None
    energy: float | None = None
    box: Reals | None = None


class Snapshot(NamedTuple):
    """The state of a run. The velocities are of the same time as the positions."""

    positions: Reals
    velocities: Reals | None = None
    box: Reals | None = None
    step: int = 0
    time: float = 0


def read_coordinates(path: FilePath) -> Coordinates:
    """Reads an OpenMM State, the first model of a PDB file, or the first frame of an XYZ file."""
    return Coordinates(*_core.read_coordinates(path_of("path", path)))


def read_frames(path: FilePath) -> list[Frame]:
    """Reads an extended XYZ file, which is in Å and eV."""
    return [Frame(*parts) for parts in _core.read_frames(path_of("path", path))]


def read_state(path: FilePath, system: SystemLike) -> tuple[Snapshot, System]:
    """Reads a State with its velocities, and gives the System with the State's values of its global parameters."""
    system = System(system)
    parts, parameters = _core.read_snapshot(path_of("path", path), system._native)
    return Snapshot(*parts), system.with_parameters(parameters)


def write_state(path: FilePath, snapshot: Snapshot, system: SystemLike) -> None:
    """Writes a State that OpenMM opens. The file is whole or untouched."""
    system = System(system)
    _core.write_snapshot(path_of("path", path), checked_snapshot(snapshot, system), system._native)


def checked_snapshot(given: Any, system: System) -> Snapshot:
    """It also takes `Coordinates`, a `Frame`, or positions alone."""
    if not isinstance(given, Snapshot):
        given = Snapshot(given.positions, box=given.box) if isinstance(given, Coordinates | Frame) else Snapshot(given)
    rows = (system.atom_count, 3)
    return Snapshot(
        host_reals("positions", given.positions, rows),
        None if given.velocities is None else host_reals("velocities", given.velocities, rows),
        None if given.box is None else system._checked_boxes("box", given.box),
        count_of("step", given.step),
        float(host_reals("time", given.time, ())),
    )
