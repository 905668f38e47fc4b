"""Langevin dynamics, and the minimiser of positions."""

import secrets
import time
from typing import Any, Literal, NamedTuple

from . import _core
from ._arrays import Reals, count_of, real_of
from ._files import Snapshot, checked_snapshot
from ._system import System, SystemLike


class Averages(NamedTuple):
    """The means over the steps so far, in K and g/mL. The density is NaN unless the System is periodic."""

    temperature: float
    density: float


class Simulation:
    """Langevin dynamics with the System's constraints, virtual sites and barostat.

    `start` is a `Snapshot`, `Coordinates` or positions; without velocities they are drawn. `temperature` is by default
    the barostat's, or 300 K. A `pressure`, in bar, adds a barostat. A `friction` of 0 keeps the energy constant.
    """

    def __init__(
        self,
        system: SystemLike,
        start: Any,
        *,
        time_step: float = 0.002,
        temperature: float | None = None,
        friction: float = 1,
        pressure: float | None = None,
        seed: int | None = None,
        precision: Literal["single", "double"] = "single",
        deterministic: bool = False,
        device: int = 0,
    ) -> None:
        if precision not in ("single", "double"):
            raise ValueError(f"precision is {precision!r}, and must be 'single' or 'double'")
        self.system = System(system)
        self.seed = secrets.randbits(32) if seed is None else count_of("seed", seed, most=2**64 - 1)
        settings = {
            "time_step": real_of("time_step", time_step),
            "temperature": None if temperature is None else real_of("temperature", temperature),
            "friction": real_of("friction", friction),
            "pressure": None if pressure is None else real_of("pressure", pressure),
            "seed": self.seed,
            "is_single": precision == "single",
            "deterministic": bool(deterministic),
            "device": count_of("device", device, most=2**31 - 1),
        }
        self._native = _core.Simulation(self.system._native, checked_snapshot(start, self.system), settings)
        self._piece = 1

    def advance(self, steps: int) -> None:
        """Takes the steps. After Ctrl-C the state is that of a whole step; after a `DynamicsError` it is of no use."""
        left = count_of("steps", steps)
        # Python sees a signal between two pieces, which grow to about a tenth of a second.
        while piece := min(left, self._piece):
            start = time.perf_counter()
            self._native.advance(piece)
            left -= piece
            if piece == self._piece and time.perf_counter() - start < 0.1:
                self._piece *= 2

    def snapshot(self) -> Snapshot:
        """The present state. Molecules are whole, and are not wrapped into the box."""
        return Snapshot(*self._native.snapshot())

    def potential_energy(self) -> float:
        return self._native.potential_energy()

    def kinetic_energy(self) -> float:
        return self._native.kinetic_energy()

    def averages(self) -> Averages:
        return Averages(*self._native.averages())


class Minimization(NamedTuple):
    """`force` is the root mean square of the components that the constraints do not bear."""

    positions: Reals
    energy: float
    force: float
    evaluations: int
    converged: bool


def minimize(
    system: SystemLike, start: Any, *, tolerance: float = 10, max_evaluations: int = 2000, device: int = 0
) -> Minimization:
    """Moves the atoms to a nearby minimum of the energy, until the force is below `tolerance`, in kJ/mol/nm.

    `start` is a `Snapshot`, `Coordinates` or positions.
    """
    system = System(system)
    start = checked_snapshot(start, system)
    limits = real_of("tolerance", tolerance), count_of("max_evaluations", max_evaluations, 1, 2**31 - 1)
    device = count_of("device", device, most=2**31 - 1)
    return Minimization(*_core.minimize(system._native, start.positions, start.box, *limits, device))
