"""NVIDIA Warp's reverse mode on the torsion and neighbour kernels, on the CPU, where it uses one thread."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import warp as wp
from measuring import Result, median_ms, require_close

wp.config.quiet = True

Points: Any = wp.array(dtype=wp.vec3d)
Terms: Any = wp.array(dtype=wp.vec4d)
Quadruples: Any = wp.array(dtype=wp.vec4i)
Doubles: Any = wp.array(dtype=wp.float64)
FloatPoints: Any = wp.array(dtype=wp.vec3)
Floats: Any = wp.array(dtype=float)
Integers: Any = wp.array(dtype=int)
Table: Any = wp.array2d(dtype=int)


def torsion_energy(x: Points, atoms: Quadruples, terms: Terms, energy: Doubles) -> None:
    at = atoms[wp.tid()]
    term = terms[wp.tid()]
    f = x[at[1]] - x[at[0]]
    g = x[at[2]] - x[at[1]]
    n = wp.cross(g, x[at[3]] - x[at[2]])
    theta = wp.atan2(wp.length(g) * wp.dot(f, n), wp.dot(wp.cross(f, g), n))
    one = wp.float64(1.0)
    wp.atomic_add(
        energy, 0, term[2] * (one + wp.cos(theta - term[0])) + term[3] * (one + wp.cos(theta + theta - term[1]))
    )


def soft_spheres(x: FloatPoints, counts: Integers, neighbors: Table, energy: Floats) -> None:
    i = wp.tid()
    centre = x[i]
    for k in range(counts[i]):
        overlap = 1.0 - wp.length_sq(centre - x[neighbors[i, k]])
        if overlap > 0.0:
            wp.atomic_add(energy, 0, overlap * overlap * overlap)


def time_adjoint(
    work: str, function: Any, count: int, inputs: list[Any], real: Any, expected: Path, tolerance: float
) -> Result:
    """Times the adjoint launch alone, with the zeroing of its outputs."""
    energy = wp.zeros(1, dtype=real, requires_grad=True, device="cpu")
    kernel = wp.Kernel(function)
    gradients = [array.grad for array in inputs]

    def run() -> None:
        for gradient in filter(lambda gradient: gradient is not None, gradients):
            gradient.zero_()
        energy.grad.fill_(1.0)
        wp.launch(kernel, count, inputs, [energy], gradients, [energy.grad], device="cpu", adjoint=True)

    ms = median_ms(run, lambda _: None)
    require_close(
        work, np.fromfile(expected), np.concatenate([g.numpy().ravel() for g in gradients if g is not None]), tolerance
    )
    return {"work": work, "by": f"Warp {wp.__version__}", "ms": ms}


def load(path: Path, width: int, dtype: Any) -> Any:
    return wp.array(np.fromfile(path).reshape(-1, width), dtype=dtype, requires_grad=True, device="cpu")


def torsions(folder: Path) -> Iterator[Result]:
    x, terms = load(folder / "torsions.x", 3, wp.vec3d), load(folder / "torsions.terms", 4, wp.vec4d)
    atoms = wp.array((np.arange(len(terms))[:, None] + np.arange(4)).astype(np.int32), dtype=wp.vec4i, device="cpu")
    yield time_adjoint(
        "torsion gradient",
        torsion_energy,
        len(terms),
        [x, atoms, terms],
        wp.float64,
        folder / "torsions.gradient",
        1e-9,
    )


def neighbors(folder: Path) -> Iterator[Result]:
    x = load(folder / "neighbors.x", 3, wp.vec3)
    counts = wp.array(np.fromfile(folder / "neighbors.counts").astype(np.int32), device="cpu")
    table = wp.array(
        np.fromfile(folder / "neighbors.list").astype(np.int32).reshape(len(x), -1), dtype=int, device="cpu"
    )
    yield time_adjoint(
        "neighbour loop adjoint", soft_spheres, len(x), [x, counts, table], float, folder / "neighbors.gradient", 1e-5
    )
