"""NVIDIA Warp's reverse mode on the torsion and neighbour kernels, in float on its default device."""

from pathlib import Path
from typing import Any

import numpy as np
import warp as wp
from measuring import Result, median_ms, require_entries_close

wp.config.quiet = True

Points: Any = wp.array(dtype=wp.vec3)
Terms: Any = wp.array(dtype=wp.vec4)
Quadruples: Any = wp.array(dtype=wp.vec4i)
Floats: Any = wp.array(dtype=float)
Integers: Any = wp.array(dtype=int)
Table: Any = wp.array2d(dtype=int)


def torsion_energy(x: Points, atoms: Quadruples, terms: Terms, energy: Floats) -> None:
    at = atoms[wp.tid()]
    term = terms[wp.tid()]
    f = x[at[1]] - x[at[0]]
    g = x[at[2]] - x[at[1]]
    n = wp.cross(g, x[at[3]] - x[at[2]])
    theta = wp.atan2(wp.length(g) * wp.dot(f, n), wp.dot(wp.cross(f, g), n))
    wp.atomic_add(
        energy, 0, term[2] * (1.0 + wp.cos(theta - term[0])) + term[3] * (1.0 + wp.cos(2.0 * theta - term[1]))
    )


def soft_spheres(x: Points, counts: Integers, neighbors: Table, energy: Floats) -> None:
    i = wp.tid()
    centre = x[i]
    for k in range(counts[i]):
        overlap = 1.0 - wp.length_sq(centre - x[neighbors[k, i]])
        if overlap > 0.0:
            wp.atomic_add(energy, 0, overlap * overlap * overlap)


def time_adjoint(work: str, function: Any, count: int, inputs: list[Any], stem: Path, tolerance: float) -> Result:
    """Times the adjoint launch alone, with the zeroing of its outputs."""
    energy = wp.zeros(1, dtype=float, requires_grad=True)
    kernel = wp.Kernel(function)
    gradients = [array.grad for array in inputs]
    wanted = [gradient for gradient in gradients if gradient is not None]
    energy.grad.fill_(1.0)

    def run() -> None:
        for gradient in wanted:
            gradient.zero_()
        wp.launch(kernel, count, inputs, [energy], gradients, [energy.grad], adjoint=True)

    ms = median_ms(run, lambda _: wp.synchronize())
    theirs = np.concatenate([gradient.numpy().ravel() for gradient in wanted])
    require_entries_close(work, np.fromfile(f"{stem}.gradient"), theirs, tolerance)
    return {"work": work, "by": f"Warp {wp.__version__}", "ms": ms}


def reals(stem: Path, name: str, width: int, dtype: Any) -> Any:
    return wp.array(np.fromfile(f"{stem}.{name}").reshape(-1, width), dtype=dtype, requires_grad=True)


def integers(stem: Path, name: str, shape: tuple[int, ...], dtype: Any = int) -> Any:
    return wp.array(np.fromfile(f"{stem}.{name}").astype(np.int32).reshape(shape), dtype=dtype)


def torsions(stem: Path, how: str) -> Result:
    inputs = [
        reals(stem, "x", 3, wp.vec3),
        integers(stem, "atoms", (-1, 4), wp.vec4i),
        reals(stem, "terms", 4, wp.vec4),
    ]
    return time_adjoint(f"torsion gradient{how}", torsion_energy, len(inputs[1]), inputs, stem, 2e-3)


def neighbors(stem: Path) -> Result:
    x = reals(stem, "x", 3, wp.vec3)
    inputs = [x, integers(stem, "counts", (-1,)), integers(stem, "list", (-1, len(x)))]
    return time_adjoint("neighbour loop adjoint", soft_spheres, len(x), inputs, stem, 1e-5)
