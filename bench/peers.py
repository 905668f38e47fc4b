"""The other libraries' side of each benchmark. Each checks its results against those that adjoin_bench saved."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from measuring import Result, median_ms, require_close, require_entries_close


def torsions(folder: Path, on_gpu: bool) -> Iterator[Result]:
    """On the CPU Warp has only one thread, so here and below it is no peer there."""
    if on_gpu:
        import by_warp

        for stem, how in (("chain", ""), ("shuffled", ", shuffled atoms")):
            yield from torsions_by_jax(folder / stem, how)
            yield by_warp.torsions(folder / stem, how)


def adjoints(folder: Path, on_gpu: bool) -> Iterator[Result]:
    if on_gpu:
        import by_warp

        yield by_warp.neighbors(folder / "neighbors")


def random(folder: Path, on_gpu: bool) -> Iterator[Result]:
    """The streams differ, so the check is on the mean and the mean square."""
    import torch

    count = 1 << (28 if on_gpu else 24)
    ones = torch.ones(count, device="cuda" if on_gpu else "cpu")
    values = torch.empty_like(ones)
    contenders: list[tuple[str, Callable[[], Any]]] = [
        ("uniform", values.uniform_),
        ("normal", values.normal_),
        ("dropout", lambda: torch.nn.functional.dropout(ones, 0.25)),
    ]
    for work, run in contenders:
        sample = run()[: 1 << 22].double()
        require_close(
            work,
            np.fromfile(folder / f"random.{work}"),
            np.array([sample.mean().item(), sample.square().mean().item()]),
            5e-3,
        )
        ms = median_ms(run, lambda _: torch.cuda.synchronize() if on_gpu else None)
        yield {"work": work, "by": f"PyTorch {torch.__version__}", "ms": ms}


def torsions_by_jax(stem: Path, how: str) -> Iterator[Result]:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax
    import jax.numpy as jnp

    def load(name: str, width: int, dtype: Any = jnp.float32) -> Any:
        return jnp.asarray(np.fromfile(f"{stem}.{name}").reshape(-1, width), dtype)

    def energy(parameters: Any, atoms: Any) -> Any:
        x, terms = parameters
        a, b, c, d = (x[atoms[:, k]] for k in range(4))
        f, g, h = b - a, c - b, d - c
        m, n = jnp.cross(f, g), jnp.cross(g, h)
        theta = jnp.arctan2(jnp.linalg.norm(g, axis=1) * jnp.sum(f * n, axis=1), jnp.sum(m * n, axis=1))
        return jnp.sum(
            terms[:, 2] * (1 + jnp.cos(theta - terms[:, 0])) + terms[:, 3] * (1 + jnp.cos(2 * theta - terms[:, 1]))
        )

    point, direction = (load("x", 3), load("terms", 4)), (load("v_x", 3), load("v_terms", 4))
    atoms = load("atoms", 4, jnp.int32)
    gradient = jax.jit(jax.grad(energy))
    product = jax.jit(lambda p, v, atoms: jax.jvp(lambda p: jax.grad(energy)(p, atoms), (p,), (v,))[1])
    contenders: list[tuple[str, str, Callable[[], Any]]] = [
        (f"torsion gradient{how}", "gradient", lambda: gradient(point, atoms)),
        (f"torsion Hessian product{how}", "product", lambda: product(point, direction, atoms)),
    ]
    for work, saved, run in contenders:
        theirs = np.concatenate([np.ravel(part) for part in run()])
        require_entries_close(work, np.fromfile(f"{stem}.{saved}"), theirs, 2e-3)
        yield {"work": work, "by": f"JAX {jax.__version__}", "ms": median_ms(run, jax.block_until_ready)}


def molecular(folder: Path, on_gpu: bool) -> Iterator[Result]:
    import by_openmm

    yield from by_openmm.molecular(folder, on_gpu)


def steps(folder: Path, on_gpu: bool) -> Iterator[Result]:
    import by_gromacs
    import by_openmm

    if shutil.which("gmx"):
        yield from by_gromacs.steps(folder, on_gpu)
    else:
        print("There is no gmx on the PATH, so GROMACS has no rows.", file=sys.stderr)
    yield from by_openmm.steps(folder, on_gpu)


def python(folder: Path, on_gpu: bool) -> Iterator[Result]:
    import from_python

    yield from from_python.python(folder, on_gpu)


def scatter(folder: Path, on_gpu: bool) -> Iterator[Result]:
    import scatter_peers

    yield from scatter_peers.scatter(folder, on_gpu)


def ordinary(folder: Path, on_gpu: bool) -> Iterator[Result]:
    if on_gpu:
        import ordinary_by_warp

        yield from ordinary_by_warp.adjoints(folder)


PEERS = {
    "ordinary": ordinary,
    "scatter": scatter,
    "torsions": torsions,
    "adjoints": adjoints,
    "random": random,
    "molecular": molecular,
    "steps": steps,
    "python": python,
}
