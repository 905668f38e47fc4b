"""Our own package, on the work that adjoin_bench has done in C++, and smee on the same molecules."""

import importlib.util
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import openmm
import torch
from measuring import Result, median_ms, require_close

import adjoin
import adjoin.torch

FRAMES = 50
ARITIES = {"bonds": 2, "angles": 3, "torsions": 4, "exceptions": 2}


def load(folder: Path, name: str) -> Any:
    return np.fromfile(folder / f"python.{name}")


def system_of(folder: Path, kind: int) -> tuple[adjoin.System, dict[str, Any]]:
    """One of batch.cpp's molecules, and the atoms of its terms."""
    atoms = {name: load(folder, f"{kind}.{name}").astype(int).reshape(-1, arity) for name, arity in ARITIES.items()}
    system, nonbonded = openmm.System(), openmm.NonbondedForce()
    bonds, angles, torsions = openmm.HarmonicBondForce(), openmm.HarmonicAngleForce(), openmm.PeriodicTorsionForce()
    for _ in range(len(atoms["bonds"]) + 1):
        system.addParticle(12)
        nonbonded.addParticle(0, 1, 0)
    for name, add, rest in (
        ("bonds", bonds.addBond, (1, 1)),
        ("angles", angles.addAngle, (1, 1)),
        ("torsions", torsions.addTorsion, (3, 0, 1)),
        ("exceptions", nonbonded.addException, (0, 1, 0)),
    ):
        for row in atoms[name].tolist():
            add(*row, *rest)
    for force in (bonds, angles, torsions, nonbonded):
        system.addForce(force)
    return adjoin.System(system).with_parameters(load(folder, f"{kind}.parameters")), atoms


def force_matching(folder: Path, device: str, wait: Any) -> Iterator[Result]:
    kinds = load(folder, "kinds").astype(int)
    distinct = [system_of(folder, kind) for kind in range(kinds.max() + 1)]
    molecules = [distinct[kind] for kind in kinds]
    batch = adjoin.Batch([system for system, _ in molecules], FRAMES)
    x = torch.tensor(load(folder, "positions").reshape(-1, 3), device=device)
    parameters = torch.tensor(batch.parameters, device=device, requires_grad=True)
    targets = x.new_zeros(batch.frame_count), torch.zeros_like(x)

    def step() -> Any:
        results = zip(adjoin.torch.evaluate(batch, x, parameters), targets, strict=True)
        losses = [torch.nn.functional.mse_loss(*both, reduction="sum") for both in results]
        return torch.autograd.grad(losses, parameters)[0]

    work = f"a force-matching step through PyTorch, {len(kinds)} molecules of 50 frames"
    gradient = step().cpu().numpy()
    require_close(work, gradient, load(folder, "gradient"), 1e-9)
    yield {"work": work, "by": "adjoin", "ms": median_ms(step, wait)}
    if importlib.util.find_spec("smee") is None:
        print("smee is not installed, so it has no row.", file=sys.stderr)
        return
    import by_smee

    theirs = by_smee.Step(molecules, x)
    theirs.run(20)
    ms = median_ms(theirs.run, wait)
    for column, values in theirs.valence_gradients().items():
        require_close(f"{work}, {column}", gradient[batch.columns[column]], values, 1e-5)
    yield {"work": work, "by": by_smee.NAME, "ms": ms}


def small_call(folder: Path, device: str, wait: Any) -> Iterator[Result]:
    """It takes the first frame of the first molecule."""
    field = adjoin.ForceField(system_of(folder, 0)[0])
    on_host = load(folder, "positions").reshape(-1, 3)[: field.system.atom_count]
    x = torch.tensor(on_host, device=device)
    calls: dict[str, Callable[[], Any]] = {
        "on PyTorch's tensors": lambda: field.evaluate(x),
        "by adjoin.torch": lambda: adjoin.torch.evaluate(field, x),
    }
    if device == "cpu":
        calls["on NumPy's arrays"] = lambda: field.evaluate(on_host)
    for how, call in calls.items():
        work = f"a call on 10 atoms, {how}"
        require_close(work, np.ravel(call().forces.tolist()), load(folder, "forces"), 1e-10)
        yield {"work": work, "by": "adjoin", "ms": median_ms(call, wait)}
        yield {"work": work, "by": "the same in C++", "ms": load(folder, "call_ms")[0]}


def python(folder: Path, on_gpu: bool) -> Iterator[Result]:
    for measure in (force_matching, small_call):
        yield from measure(folder, "cuda" if on_gpu else "cpu", lambda _: torch.cuda.synchronize() if on_gpu else None)
