"""An OpenMM System on the host: its text, and its parameters by name."""

import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

from . import _core
from ._arrays import Reals, host_reals
from ._errors import FileError

FilePath: TypeAlias = str | os.PathLike[str]
SystemLike: TypeAlias = Any
"""A `System` or a `ForceField`, the path of an XML file that may be gzipped, XML text, or an `openmm.System`."""


def path_of(name: str, value: Any) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise TypeError(f"{name} is a {type(value).__name__}, and must be a path")
    if "\0" in os.fsdecode(value):
        raise ValueError(f"{name} has a null character")
    return Path(os.fsdecode(value))


def _contents_of(source: SystemLike) -> tuple[str, bytes]:
    """A name for messages, and the bytes of a file."""
    if "openmm" in sys.modules and isinstance(source, sys.modules["openmm"].System):
        return "<openmm.System>", sys.modules["openmm"].XmlSerializer.serialize(source).encode()
    if isinstance(source, bytes):
        return "<XML>", source
    if isinstance(source, str) and (text := source.lstrip("\ufeff \t\r\n")).startswith("<"):
        # The text has been decoded, so its declaration's encoding no longer holds.
        return "<XML>", (text.partition("?>")[2] if text.startswith("<?xml") else text).encode()
    if not isinstance(source, str | os.PathLike):
        raise TypeError(f"system is a {type(source).__name__}, and must be a path, XML text or an openmm.System")
    return os.fsdecode(source), path_of("system", source).read_bytes()


class System:
    """A force field applied to some atoms. It never changes, and it can be pickled.

    `system` is the path of an XML file, XML text or an `openmm.System`. All its real parameters form one flat vector,
    whose stretches are named as in the XML, such as "HarmonicBondForce.Bond.k" or "Global.lambda".
    """

    def __init__(self, system: SystemLike) -> None:
        self.name: str
        self._contents: bytes
        self._native: _core.System
        system = getattr(system, "system", system)
        if isinstance(system, System):
            self.name, self._contents, self._native = system.name, system._contents, system._native
            return
        self.name, self._contents = _contents_of(system)
        self._native = self._read()

    @contextmanager
    def _as_file(self) -> Iterator[Path]:
        with tempfile.NamedTemporaryFile() as file:
            file.write(self._contents)
            file.flush()
            try:
                yield Path(file.name)
            except FileError as error:
                raise FileError(str(error).replace(file.name, self.name)) from None

    def _read(self) -> _core.System:
        with self._as_file() as path:
            return _core.read_system(path)

    def __getstate__(self) -> tuple[str, bytes, Reals]:
        return self.name, self._contents, self.parameters

    def __setstate__(self, state: tuple[str, bytes, Reals]) -> None:
        self.name, self._contents, parameters = state
        self._native = self._read().with_parameters(parameters)

    def __repr__(self) -> str:
        return f"<adjoin.System {self.name}: {self.atom_count} atoms, {self.parameter_count} parameters>"

    @cached_property
    def atom_count(self) -> int:
        """It includes virtual sites."""
        return len(self.masses)

    @cached_property
    def parameter_count(self) -> int:
        return len(self.parameters)

    @property
    def is_periodic(self) -> bool:
        return self._native.is_periodic

    @property
    def masses(self) -> Reals:
        return self._native.masses

    @property
    def box(self) -> Reals:
        """The box for coordinates that bring none, with a vector in each row."""
        return self._native.box

    @property
    def parameters(self) -> Reals:
        """A copy of the flat vector."""
        return self._native.parameters

    @property
    def columns(self) -> dict[str, slice]:
        """Where each named parameter lies in the flat vector. Its terms are in the file's order."""
        return {name: slice(first, first + count) for name, first, count in self._native.columns}

    def with_parameters(self, parameters: Any) -> "System":
        """A System with a whole new flat vector, or with new values for the names of a mapping."""
        if isinstance(parameters, Mapping):
            flat, columns = self.parameters, self.columns
            for name, values in parameters.items():
                if name not in columns:
                    raise ValueError(f"parameters: {self.name} has no {name!r}; it has {', '.join(columns)}")
                flat[columns[name]] = host_reals(f"parameters[{name!r}]", values, flat[columns[name]].shape, ())
        else:
            flat = host_reals("parameters", parameters, (self.parameter_count,))
        changed = System(self)
        changed._native = self._native.with_parameters(flat)
        return changed

    def write(self, path: FilePath) -> None:
        """Writes the original text with these parameters. The file is whole or untouched; a name in .gz is gzipped."""
        with self._as_file() as original:
            self._native.write(original, path_of("path", path))

    def to_xml(self) -> bytes:
        """What `write` would write. `openmm.XmlSerializer.deserialize` takes it, once it is decoded."""
        with tempfile.TemporaryDirectory() as folder:
            self.write(Path(folder) / "system.xml")
            return (Path(folder) / "system.xml").read_bytes()

    def _checked_boxes(self, name: str, boxes: Any, *shapes: tuple[int, ...]) -> Reals:
        checked = host_reals(name, boxes, (3, 3), *shapes)
        try:
            self._native.check_boxes(checked)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
        return checked
