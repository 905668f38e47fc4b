"""OpenMM's side of the molecular benchmarks."""

import gzip
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import openmm
from measuring import Result, median_ms, require_close


def molecular(folder: Path, on_gpu: bool) -> Iterator[Result]:
    platform = openmm.Platform.getPlatformByName("CUDA" if on_gpu else "CPU")
    for case in sorted(folder.glob("*.system")):
        system, state = (
            openmm.XmlSerializer.deserialize(gzip.decompress((case / f"{part}.xml.gz").read_bytes()).decode())
            for part in ("system", "state")
        )
        # OpenMM has no call for forces alone that leaves them on the device. The nearest is a Verlet step too short to
        # move an atom, with the constraints and the motion remover taken out.
        while system.getNumConstraints():
            system.removeConstraint(system.getNumConstraints() - 1)
        for index in reversed(range(system.getNumForces())):
            if isinstance(system.getForce(index), openmm.CMMotionRemover):
                system.removeForce(index)
        integrator = openmm.VerletIntegrator(1e-9)
        properties = (
            {"Precision": "single"} if on_gpu else {"Threads": os.environ.get("OMP_NUM_THREADS", str(os.cpu_count()))}
        )
        context = openmm.Context(system, integrator, platform, properties)
        context.setPeriodicBoxVectors(*state.getPeriodicBoxVectors())
        context.setPositions(state.getPositions())
        theirs = np.ravel(context.getState(getForces=True).getForces(asNumpy=True)._value)
        require_close(case.stem, np.fromfile(folder / f"{case.stem}.forces"), theirs, 1e-3)
        steps = 2000 if on_gpu else 10
        ms = median_ms(lambda: integrator.step(steps), lambda _: context.getState(getEnergy=on_gpu)) / steps  # noqa: B023
        yield {"work": f"{case.stem} forces", "by": f"OpenMM {openmm.__version__}", "ms": ms}
