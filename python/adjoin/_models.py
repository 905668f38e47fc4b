"""`ForceField` for one System and `Batch` for many, which evaluate on the caller's arrays."""

import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arrays import (
    REALS,
    Array,
    Library,
    Reals,
    Shape,
    count_of,
    dtype_of,
    host_reals,
    library_of,
    require_dtype,
    require_shape,
)
from ._registry import register
from ._system import System, SystemLike


class EnergyAndForces(NamedTuple):
    """One energy for each frame, and forces in the shape of the positions."""

    energy: Array
    forces: Array


@dataclass(slots=True)
class Evaluation:
    """The results for each frame, in the library and the dtype of the positions. What was not asked for is None.

    The virial is minus the energy's derivative in a strain of the atoms and the box together.
    """

    energy: Array
    forces: Array
    virial: Array | None = None
    parameter_gradients: dict[str, Array] | None = None


def _take_like(library: Library, name: str, value: Any, like: Array, shape: Shape) -> Array:
    array = library.take_reals(name, value, like=like)
    require_shape(name, array, shape)
    require_dtype(name, array, dtype_of(like))
    return array


class Model:
    """What a `ForceField` and a `Batch` share. It is built on a device, in a precision, when a call first needs it."""

    def __init__(self, parameter_count: int, device: int, sizes: str) -> None:
        self.parameter_count = parameter_count
        self._device = count_of("device", device, most=2**31 - 1)
        self._natives: dict[tuple[bool, int, int], _core.Model] = {}
        self._key = register(self, f"{parameter_count}:{sizes}")

    def _build(self, is_single: bool, device: int) -> _core.Model:
        raise NotImplementedError

    def _frames_of(self, positions: Array) -> Shape:
        """Checks the shape of the positions, and gives that of the energies."""
        raise NotImplementedError

    def _check(self, positions: Array, parameters: Array | None, box: Array | None) -> Shape:
        require_dtype("positions", positions, *REALS)
        frames = self._frames_of(positions)
        if parameters is not None:
            require_shape("parameters", parameters, (self.parameter_count,))
            require_dtype("parameters", parameters, dtype_of(positions))
        if box is not None:
            if isinstance(self, Batch):
                raise TypeError("box was given, and a Batch has the boxes that it was made with")
            require_shape("box", box, (3, 3), (*frames, 3, 3))
            require_dtype("box", box, *REALS)
        return frames

    def _run(self, library: Library, frames: Shape, results: list[Array], operands: list[Array]) -> None:
        """The operands are the box, and then the pairs of _derivatives.py in a row."""
        is_single, device = dtype_of(operands[1]) == "float32", self._device if library.gpu is None else library.gpu
        # A forked child builds its own, since another thread may have been in a call.
        place = is_single, device, os.getpid()
        native = self._natives.get(place) or self._natives.setdefault(place, self._build(is_single, device))
        native.run(math.prod(frames), library.export_all(results), library.export_all(operands), library.stream)

    def _take(self, positions: Any, parameters: Any, box: Any) -> tuple[Library, Shape, list[Array]]:
        library = library_of("positions", positions)
        positions = library.take_reals("positions", positions)
        if parameters is not None:
            parameters = library.take_reals("parameters", parameters, like=positions)
        if box is not None:
            box = library.take_box(box)
        return library, self._check(positions, parameters, box), [box, positions, parameters]

    def _energy_and_forces(self, positions: Any, parameters: Any, box: Any) -> EnergyAndForces:
        library, frames, point = self._take(positions, parameters, box)
        results = [library.empty(frames, point[1]), library.empty(point[1].shape, point[1])]
        self._run(library, frames, results, [*point, None, None])
        return EnergyAndForces(*map(library.give, results))

    def hvp(self, positions: Array, direction: Array, box: Array | None = None, *, parameters: Any = None) -> Array:
        """The Hessian of each frame's energy in its positions, times a direction of the same shape."""
        library, frames, point = self._take(positions, parameters, box)
        direction = _take_like(library, "direction", direction, point[1], tuple(point[1].shape))
        change = library.empty(direction.shape, direction)
        self._run(library, frames, [None, change], [*point, None, None, direction, None])
        return -library.give(change)


def require_model(model: Any) -> None:
    if not isinstance(model, Model):
        raise TypeError(f"model is a {type(model).__name__}, and must be a ForceField or a Batch")


class ForceField(Model):
    """One System, ready to be evaluated on one frame or many.

    `system` is a path, XML text, an `openmm.System` or a `System`. The precision and the device are those of each
    call's positions; `device` is the GPU for arrays that come from the host. `deterministic` makes sums exact, so that
    the same calls give the same bits.
    """

    def __init__(self, system: SystemLike, *, device: int = 0, deterministic: bool = False) -> None:
        self.system = System(system)
        self._atom_count = self.system.atom_count
        self._deterministic = bool(deterministic)
        super().__init__(self.system.parameter_count, device, "any frames")

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(ForceField, device=self._device, deterministic=self._deterministic), (self.system,)

    @property
    def parameters(self) -> Reals:
        """A copy of the System's flat parameters."""
        return self.system.parameters

    @property
    def columns(self) -> dict[str, slice]:
        """Where each named parameter lies in the flat vector."""
        return self.system.columns

    def _build(self, is_single: bool, device: int) -> _core.Model:
        return _core.model_of(self.system._native, is_single, device, self._deterministic)

    def _frames_of(self, positions: Array) -> Shape:
        shape = tuple(positions.shape)
        if shape[-2:] != (self._atom_count, 3):
            atoms = self._atom_count
            raise ValueError(f"positions has the shape {shape}, and must have ({atoms}, 3) or (frames, {atoms}, 3)")
        return shape[:-2]

    def _take(self, positions: Any, parameters: Any, box: Any) -> tuple[Library, Shape, list[Array]]:
        if isinstance(parameters, Mapping):
            parameters = self.system.with_parameters(parameters).parameters
        return super()._take(positions, parameters, box)

    def evaluate(
        self,
        positions: Array,
        box: Array | None = None,
        *,
        parameters: Any = None,
        virial: bool = False,
        parameter_gradients: bool = False,
    ) -> Evaluation:
        """The energy and the forces, and on request the virial and the energy's gradient in each named parameter.

        `positions` has the shape (atoms, 3), after any dimensions of frames, which the results then have too. `box` has
        a vector in each row, for all frames or for each; without it the System's is used. `parameters` is a flat
        vector, or a mapping from some of the names, in place of the System's values.
        """
        library, frames, point = self._take(positions, parameters, box)
        like = point[1]
        energy, forces = library.empty(frames, like), library.empty(like.shape, like)
        virials = library.empty((*frames, 3, 3), like) if virial else None
        flat = library.empty((*frames, self.parameter_count), like) if parameter_gradients else None
        self._run(library, frames, [energy, forces, virials, flat], [*point, None, None])
        result = Evaluation(library.give(energy), library.give(forces))
        if virials is not None:
            result.virial = library.give(virials)
        if flat is not None:
            flat = library.give(flat)
            result.parameter_gradients = {name: flat[..., place] for name, place in self.columns.items()}
        return result


class Batch(Model):
    """Different Systems, each with its own frames, which a call evaluates together.

    `frames` is the number of frames of each System, or one number for all. `boxes` has for each System its frames'
    boxes, one box, or None for its own. The arrays of a batch hold one System after another: the positions have a row
    for each atom of each frame, and the parameters are the Systems' flat vectors in a row.
    """

    def __init__(
        self,
        systems: Iterable[SystemLike],
        frames: int | Iterable[int] = 1,
        boxes: Iterable[Array | None] | None = None,
        *,
        device: int = 0,
    ) -> None:
        if isinstance(systems, str | bytes) or not isinstance(systems, Iterable):
            raise TypeError(f"systems is a {type(systems).__name__}, and must be a list of Systems")
        self.systems = tuple(System(system) for system in systems)
        counts = list(frames) if np.iterable(frames) else [frames] * len(self.systems)
        self.frames = tuple(count_of("frames", count, most=2**31 - 1) for count in counts)
        given = [None] * len(self.systems) if boxes is None else list(boxes)
        for name, values in (("frames", self.frames), ("boxes", given)):
            if len(values) != len(self.systems):
                raise ValueError(f"{name} has {len(values)} entries, and there are {len(self.systems)} systems")
        self._boxes = [
            system._checked_boxes(f"boxes[{k}]", system.box if box is None else box, (count, 3, 3))
            for k, (system, count, box) in enumerate(zip(self.systems, self.frames, given, strict=True))
        ]
        self.frame_count = sum(self.frames)
        self.row_count = sum(system.atom_count * count for system, count in zip(self.systems, self.frames, strict=True))
        self._starts = [0, *accumulate(system.parameter_count for system in self.systems)]
        super().__init__(self._starts[-1], device, str(self.frame_count))

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Batch, device=self._device), (self.systems, self.frames, self._boxes)

    @property
    def parameters(self) -> Reals:
        """A copy of all the Systems' parameters."""
        return np.concatenate([np.empty(0), *(system.parameters for system in self.systems)])

    @property
    def columns(self) -> dict[str, NDArray[np.int64]]:
        """The places in the flat vector of each named parameter, over all the Systems in turn."""
        parts: dict[str, list[NDArray[np.int64]]] = {}
        for system, start in zip(self.systems, self._starts, strict=False):
            for name, place in system.columns.items():
                parts.setdefault(name, []).append(start + np.arange(place.start, place.stop))
        return {name: np.concatenate(places) for name, places in parts.items()}

    def systems_with(self, parameters: Array) -> list[System]:
        """The Systems with the values of a flat vector on the host, ready to be written."""
        flat = host_reals("parameters", parameters, (self.parameter_count,))
        return list(map(System.with_parameters, self.systems, np.split(flat, self._starts[1:-1])))

    def _build(self, is_single: bool, device: int) -> _core.Model:
        entries = [
            (system._native, np.broadcast_to(boxes, (count, 3, 3)).copy())
            for system, count, boxes in zip(self.systems, self.frames, self._boxes, strict=True)
        ]
        return _core.batch_of(entries, is_single, device)

    def _frames_of(self, positions: Array) -> Shape:
        require_shape("positions", positions, (self.row_count, 3))
        return (self.frame_count,)

    def evaluate(self, positions: Array, *, parameters: Array | None = None) -> EnergyAndForces:
        """The energy of each frame, and the forces. `positions` has the shape (row_count, 3)."""
        return self._energy_and_forces(positions, parameters, None)

    def parameter_gradient(
        self,
        positions: Array,
        by_energies: Array | None = None,
        by_forces: Array | None = None,
        *,
        parameters: Array | None = None,
    ) -> Array:
        """The gradient of any loss in the flat parameters, given its slopes in the energies, the forces or both."""
        library, frames, point = self._take(positions, parameters, None)
        if by_energies is None and by_forces is None:
            raise TypeError("by_energies and by_forces are both None")
        like, slopes = point[1], []
        for name, given, shape in (("by_energies", by_energies, frames), ("by_forces", by_forces, tuple(like.shape))):
            slopes.append(None if given is None else _take_like(library, name, given, like, shape))
        gradient = library.empty((self.parameter_count,), like)
        self._run(library, frames, [None, gradient], [*point, *slopes])
        return library.give(gradient)
