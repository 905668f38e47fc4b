"""The fit of `adjoin fit`, on Systems and frames that may be in memory."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from . import _core
from ._arrays import Reals, host_array, host_reals, real_of
from ._files import Frame
from ._system import FilePath, System, SystemLike, path_of


class Molecule(NamedTuple):
    """A System, and its reference frames as an extended XYZ file or as a list.

    `energy_offset` is the reference energy minus the System's. Without one, the best is found.
    """

    system: SystemLike
    frames: FilePath | Sequence[Frame]
    weight: float = 1
    energy_offset: float | None = None
    skipped_frames: Sequence[int] = ()


class Errors(NamedTuple):
    """Root mean squares, in kJ/mol/nm and kJ/mol. Each is None if the frames have nothing to compare."""

    forces: float | None
    energies: float | None


class Accuracy(NamedTuple):
    """How well some frames are matched before and after the fit. `scale` is the size of the reference itself."""

    frames: int
    before: Errors
    after: Errors
    scale: Errors


class Group(NamedTuple):
    """Terms that share one fitted value."""

    name: str
    column: str
    start: float
    value: float
    is_on_bound: bool
    is_hardly_determined: bool


@dataclass
class FitResult:
    """`systems` has each molecule's fitted System, and `report` is a page of HTML that needs no other file."""

    systems: list[System]
    converged: bool
    is_worse: bool
    training: Accuracy
    held_out: Accuracy
    groups: list[Group] = field(repr=False)
    losses: Reals = field(repr=False)
    notes: list[str] = field(repr=False)
    report: str = field(repr=False)


def _checked_frame(name: str, frame: Any) -> Frame:
    """The library counts the rows, since those of virtual sites may be left out."""
    if not isinstance(frame, Frame):
        raise TypeError(f"{name} is a {type(frame).__name__}, and must be a Frame")
    positions = host_array(f"{name}.positions", frame.positions)
    rows = (*positions.shape[:1], 3)
    return Frame(
        host_reals(f"{name}.positions", positions, rows),
        None if frame.forces is None else host_reals(f"{name}.forces", frame.forces, rows),
        None if frame.energy is None else real_of(f"{name}.energy", frame.energy),
        None if frame.box is None else host_reals(f"{name}.box", frame.box, (3, 3)),
    )


def _describe(molecules: list[Molecule], systems: list[System]) -> list[dict[str, Any]]:
    """The library takes molecules of one name for one System, so different Systems get different names."""
    variants: dict[str, dict[tuple[bytes, bytes], int]] = {}
    described = []
    for k, (molecule, system) in enumerate(zip(molecules, systems, strict=True)):
        known = variants.setdefault(system.name, {})
        number = known.setdefault((system._contents, system.parameters.tobytes()), len(known) + 1)
        path, frames = (
            (molecule.frames, ()) if isinstance(molecule.frames, str | os.PathLike) else ("", molecule.frames)
        )
        described.append(
            molecule._asdict()
            | {
                "name": system.name if number == 1 else f"{system.name} ({number})",
                "system": system._native,
                "path": path and path_of("frames", path),
                "frames": [_checked_frame(f"molecules[{k}].frames[{n}]", frame) for n, frame in enumerate(frames)],
            }
        )
    return described


def _choice(name: str, value: str, choices: tuple[str, ...]) -> int:
    if value not in choices:
        raise ValueError(f"{name} is {value!r}, and must be one of {choices}")
    return choices.index(value)


def _items(name: str, mapping: Mapping[str, Any] | None) -> list[tuple[str, Any]]:
    if not isinstance(mapping, Mapping | None):
        raise TypeError(f"{name} is a {type(mapping).__name__}, and must be a mapping from parameters' names")
    return list((mapping or {}).items())


def _accuracy(frames: int, *errors: tuple[float | None, float | None]) -> Accuracy:
    return Accuracy(frames, *(Errors(*both) for both in errors))


def fit(
    molecules: Iterable[Molecule | tuple[SystemLike, FilePath | Sequence[Frame]]],
    parameters: Sequence[str] = (),
    *,
    groups: FilePath | None = None,
    tying: Literal["by_value", "by_type", "none"] | None = None,
    holdout: float = 0.2,
    holdout_by: Literal["frames", "molecules"] = "frames",
    seed: int | None = None,
    energy_weight: float = 0.1,
    max_evaluations: int = 2000,
    prior_weight: float = 1,
    prior_widths: Mapping[str, float] | None = None,
    bounds: Mapping[str, tuple[float, float]] | None = None,
    free_charges: bool = False,
    fixed_exceptions: bool = False,
    length_unit: str = "angstrom",
    energy_unit: str = "eV",
    force_unit: str = "eV/angstrom",
    gradients: bool = False,
    forces_key: str = "",
    energy_key: str = "",
    weight_key: str = "",
    drop_outliers: bool = False,
    trust_frames: bool = False,
) -> FitResult:
    """Fits the named `parameters`, such as "HarmonicBondForce.Bond.k", to the molecules' forces and energies.

    The options are those of `adjoin fit`. The units and keys are of files; a `Frame` is in nm and kJ/mol. Frames that
    are surely wrong raise a `FileError`. Doubtful ones, and a result that is unconverged or worse, give a warning.
    """
    options = dict(locals())
    options |= {
        "parameters": [parameters] if isinstance(parameters, str) else list(parameters),
        "groups": "" if groups is None else path_of("groups", groups),
        "tying": None if tying is None else _choice("tying", tying, ("by_value", "by_type", "none")),
        "holdout_by": _choice("holdout_by", holdout_by, ("frames", "molecules")),
        "prior_widths": _items("prior_widths", prior_widths),
        "bounds": _items("bounds", bounds),
    }
    given = [molecules] if isinstance(molecules, Molecule) else list(molecules)
    if not all(isinstance(molecule, tuple) and len(molecule) > 1 for molecule in given):
        raise TypeError("molecules must be a list of Molecules, or of pairs of a System and its frames")
    listed = [Molecule(*molecule) for molecule in given]
    systems = [System(molecule.system) for molecule in listed]
    found = _core.fit(_describe(listed, systems), options)

    doubts = [text for is_warning, text in found["messages"] if is_warning]
    doubts += [f"the fit has not converged in {max_evaluations} evaluations"] * (not found["converged"])
    for text in doubts:
        warnings.warn(text, stacklevel=2)
    return FitResult(
        systems=list(map(System.with_parameters, systems, found["parameters"])),
        converged=found["converged"],
        is_worse=found["is_worse"],
        training=_accuracy(*found["training"]),
        held_out=_accuracy(*found["held_out"]),
        groups=[Group(*parts) for parts in found["groups"]],
        losses=found["losses"],
        notes=[text for is_warning, text in found["messages"] if not is_warning],
        report=found["report"],
    )
