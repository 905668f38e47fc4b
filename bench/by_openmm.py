"""OpenMM's side of the molecular benchmarks."""

import gzip
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import openmm
from measuring import Result, Steps, median_ms, require_close


def read_case(case: Path) -> list[Any]:
    """The System and the State."""
    return [
        openmm.XmlSerializer.deserialize(gzip.decompress((case / f"{part}.xml.gz").read_bytes()).decode())
        for part in ("system", "state")
    ]


def thread_count() -> str:
    return os.environ.get("OMP_NUM_THREADS", str(os.cpu_count()))


def context_of(system: Any, state: Any, integrator: Any, on_gpu: bool) -> Any:
    platform = openmm.Platform.getPlatformByName("CUDA" if on_gpu else "CPU")
    properties = {"Precision": "single"} if on_gpu else {"Threads": thread_count()}
    context = openmm.Context(system, integrator, platform, properties)
    context.setPeriodicBoxVectors(*state.getPeriodicBoxVectors())
    context.setPositions(state.getPositions())
    return context


def molecular(folder: Path, on_gpu: bool) -> Iterator[Result]:
    for case in sorted(folder.glob("*.system")):
        system, state = read_case(case)
        # OpenMM has no call for forces alone that leaves them on the device. The nearest is a Verlet step too short to
        # move an atom, with the constraints and the motion remover taken out.
        while system.getNumConstraints():
            system.removeConstraint(system.getNumConstraints() - 1)
        for index in reversed(range(system.getNumForces())):
            if isinstance(system.getForce(index), openmm.CMMotionRemover):
                system.removeForce(index)
        integrator = openmm.VerletIntegrator(1e-9)
        context = context_of(system, state, integrator, on_gpu)
        theirs = np.ravel(context.getState(getForces=True).getForces(asNumpy=True)._value)
        require_close(case.stem, np.fromfile(folder / f"{case.stem}.forces"), theirs, 1e-3)
        steps = 2000 if on_gpu else 10
        ms = median_ms(lambda: integrator.step(steps), lambda _: context.getState(getEnergy=on_gpu)) / steps  # noqa: B023
        yield {"work": f"{case.stem} forces", "by": f"OpenMM {openmm.__version__}", "ms": ms}


def steps(folder: Path, on_gpu: bool) -> Iterator[Result]:
    for case in sorted(folder.glob("*.system")):
        system, state = read_case(case)
        ours = Steps.of(case)
        integrator = openmm.LangevinMiddleIntegrator(300, 1, 0.002)
        context = context_of(system, state, integrator, on_gpu)
        context.applyConstraints(1e-7)
        context.setVelocitiesToTemperature(300, 1)
        first_energy = context.getState(getEnergy=True).getPotentialEnergy()._value
        for _ in ("warming up", "timed"):
            start = time.perf_counter()
            integrator.step(ours.timed_steps)
            kinetic_energy = context.getState(getEnergy=True).getKineticEnergy()
            ms = 1e3 * (time.perf_counter() - start) / ours.timed_steps
        moving = sum(system.getParticleMass(atom)._value > 0 for atom in range(system.getNumParticles()))
        heat_capacity = (3 * moving - system.getNumConstraints()) * openmm.unit.MOLAR_GAS_CONSTANT_R / 2
        ours.require_like(case.stem, first_energy, kinetic_energy / heat_capacity / openmm.unit.kelvin)
        yield {"work": f"{case.stem} step", "by": f"OpenMM {openmm.__version__}", "ms": ms}
