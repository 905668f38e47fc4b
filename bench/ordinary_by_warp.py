"""The kernels of ordinary_kernels.hpp in NVIDIA Warp, run on the inputs that adjoin_bench saved."""

import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import warp as wp
from measuring import Result, require_close

wp.config.quiet = True
wp.config.max_unroll = 19

Floats: Any = wp.array(dtype=float)
Integers: Any = wp.array(dtype=int)
Vec4, Vec5, Vec16, Vec19 = (wp.types.vector(length, float) for length in (4, 5, 16, 19))
CX = wp.constant(Vec19(0, 1, -1, 0, 0, 0, 0, 1, -1, 1, -1, 1, -1, 1, -1, 0, 0, 0, 0))
CY = wp.constant(Vec19(0, 0, 0, 1, -1, 0, 0, 1, -1, -1, 1, 0, 0, 0, 0, 1, -1, 1, -1))
CZ = wp.constant(Vec19(0, 0, 0, 0, 0, 1, -1, 0, 0, 0, 0, 1, -1, -1, 1, 1, -1, -1, 1))
WEIGHTS = wp.constant(Vec19(*[1 / 3] + [1 / 18] * 6 + [1 / 36] * 12))

# Warp takes `float(0.0)` and `int(0)` to declare a variable that a loop changes.
# ruff: noqa: UP018, RUF046
# mypy: allow-untyped-decorators


@wp.kernel
def lbm19(out: Floats, before: Floats, solid: Integers, nx: int, ny: int, nz: int) -> None:
    c = wp.tid()
    n = nx * ny * nz
    x = c % nx
    y = c // nx % ny
    z = c // (nx * ny)
    f = Vec19()
    rho = 0.0
    ux = 0.0
    uy = 0.0
    uz = 0.0
    for q in range(19):
        row = (z - int(CZ[q]) + nz) % nz * ny + (y - int(CY[q]) + ny) % ny
        f[q] = before[q * n + row * nx + (x - int(CX[q]) + nx) % nx]
    for q in range(19):
        rho += f[q]
        ux += CX[q] * f[q]
        uy += CY[q] * f[q]
        uz += CZ[q] * f[q]
    ux /= rho
    uy /= rho
    uz /= rho
    u2 = ux * ux + uy * uy + uz * uz
    for q in range(19):
        cu = CX[q] * ux + CY[q] * uy + CZ[q] * uz
        relaxed = f[q] + 1.6 * (WEIGHTS[q] * rho * (1.0 + 3.0 * cu + 4.5 * cu * cu - 1.5 * u2) - f[q])
        out[q * n + c] = wp.where(solid[c] != 0, f[wp.static(0 if q == 0 else q + 1 if q % 2 else q - 1)], relaxed)


@wp.func
def point(x: Floats, i: int) -> wp.vec3:
    return wp.vec3(x[3 * i], x[3 * i + 1], x[3 * i + 2])


@wp.func
def edges(x: Floats, corners: Integers, e: int) -> wp.mat33:
    origin = point(x, corners[4 * e])
    return wp.matrix_from_cols(
        point(x, corners[4 * e + 1]) - origin,
        point(x, corners[4 * e + 2]) - origin,
        point(x, corners[4 * e + 3]) - origin,
    )


@wp.kernel
def fem(out: Floats, x: Floats, rest: Floats, corners: Integers) -> None:
    e = wp.tid()
    at_rest = edges(rest, corners, e)
    f = edges(x, corners, e) @ wp.inverse(at_rest)
    log_j = wp.log(wp.determinant(f))
    out[e] = wp.abs(wp.determinant(at_rest)) / 6.0 * (0.5 * (wp.ddot(f, f) - 3.0) - log_j + log_j * log_j)


@wp.func
def lower_point(grid: Floats, first: int, count: int, e: float) -> int:
    low = int(0)
    high = count - 1
    while high - low > 1:
        middle = (low + high) // 2
        if grid[first + middle] > e:
            high = middle
        else:
            low = middle
    return first + low


@wp.kernel
def xsbench(out: Floats, xs: Floats, grid: Floats, energy: Floats, count: Integers, points: int) -> None:
    i = wp.tid()
    e = energy[i]
    total = Vec5()
    for n in range(count[i]):
        p = lower_point(grid, n * points, points, e)
        f = (grid[p + 1] - e) / (grid[p + 1] - grid[p])
        term = Vec5()
        for k in range(5):
            term[k] = xs[5 * p + 5 + k] - f * (xs[5 * p + 5 + k] - xs[5 * p + k])
        total += term / float(1 + n)
    for k in range(5):
        out[5 * i + k] = total[k]


@wp.func
def times(a: wp.vec2, b: wp.vec2) -> wp.vec2:
    return wp.vec2(a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0])


@wp.func
def conj(a: wp.vec2) -> wp.vec2:
    return wp.vec2(a[0], -a[1])


@wp.kernel
def bloch(out: Floats, b1: Floats, position: Floats, steps: int) -> None:
    i = wp.tid()
    bz = position[i]
    m = wp.vec2()
    mz = float(1.0)
    e1 = wp.exp(-0.02 / 50.0)
    e2 = wp.exp(-0.02 / 10.0)
    for t in range(steps):
        bx = b1[2 * t]
        by = b1[2 * t + 1]
        b = wp.sqrt(bx * bx + by * by + bz * bz)
        s = wp.sin(-b * 0.01) / b
        alpha = wp.vec2(wp.cos(b * 0.01), -bz * s)
        beta = wp.vec2(by * s, -bx * s)
        turned = 2.0 * mz * times(conj(alpha), beta) + times(times(conj(alpha), conj(alpha)), m)
        turned = turned - times(times(beta, beta), conj(m))
        mz = (
            ((wp.dot(alpha, alpha) - wp.dot(beta, beta)) * mz - 2.0 * times(times(alpha, beta), conj(m))[0]) * e1
            + 1.0
            - e1
        )
        m = turned * e2
    out[3 * i] = m[0]
    out[3 * i + 1] = m[1]
    out[3 * i + 2] = mz


@wp.kernel
def newton(out: Floats, p: Floats) -> None:
    i = wp.tid()
    mean = 3.0 * p[2 * i]
    eccentricity = p[2 * i + 1]
    e = float(mean)
    for _k in range(50):
        step = (e - eccentricity * wp.sin(e) - mean) / (1.0 - eccentricity * wp.cos(e))
        e -= step
        if wp.abs(step) < 1e-5:
            break
    out[i] = e


@wp.kernel
def spmv(y: Floats, x: Floats, values: Floats, columns: Integers, rows: Integers) -> None:
    i = wp.tid()
    total = float(0.0)
    for k in range(rows[i], rows[i + 1]):
        total += values[k] * x[columns[k]]
    y[i] = total


@wp.kernel
def mlp(y: Floats, w: Floats, x: Floats) -> None:
    i = wp.tid()
    hidden = Vec16()
    output = Vec4()
    total = 0.0
    for j in range(16):
        a = w[64 + j]
        for k in range(4):
            a += w[4 * j + k] * x[4 * i + k]
        hidden[j] = wp.tanh(a)
    for j in range(4):
        b = 0.0
        for k in range(16):
            b += w[80 + 16 * j + k] * hidden[k]
        output[j] = wp.exp(b)
        total += wp.exp(b)
    for j in range(4):
        y[4 * i + j] = output[j] / total


@wp.kernel
def softmax(y: Floats, x: Floats, width: int, n: int) -> None:
    i = wp.tid()
    top = float(x[i])
    total = float(0.0)
    for k in range(1, width):
        top = wp.max(top, x[k * n + i])
    for k in range(width):
        total += wp.exp(x[k * n + i] - top)
    for k in range(width):
        y[k * n + i] = wp.exp(x[k * n + i] - top) / total


@wp.kernel
def spheres(y: Floats, x: Floats, counts: Integers, neighbors: Integers, n: int) -> None:
    i = wp.tid()
    centre = wp.vec3(x[4 * i], x[4 * i + 1], x[4 * i + 2])
    total = float(0.0)
    for k in range(counts[i]):
        j = neighbors[k * n + i]
        overlap = 1.0 - wp.length_sq(centre - wp.vec3(x[4 * j], x[4 * j + 1], x[4 * j + 2]))
        if overlap > 0.0:
            total += overlap * overlap * overlap
    y[i] = total


def measure(folder: Path, kernel: Any, outputs_per_item: int, types: str, *numbers: int) -> Iterator[Result]:
    """`types` has an f or an i for each constant array. A time is given only where Warp's gradient is right."""

    def load(part: object, kind: str = "f") -> Any:
        return np.fromfile(folder / f"{kernel.key}.{part}", np.float32 if kind == "f" else np.int32)

    seeds, x = load("seeds"), wp.array(load("x"))
    y, d_y, d_x = wp.zeros(len(seeds)), wp.zeros(len(seeds)), wp.zeros(len(x))
    inputs = [y, x, *(wp.array(load(k, kind)) for k, kind in enumerate(types)), *numbers]
    adjoints = [d_y, d_x, *[None] * len(types), *[0] * len(numbers)]

    def timed_ms() -> float:
        d_y.assign(seeds)  # Warp's adjoint consumes them.
        wp.synchronize()
        start = time.perf_counter()
        wp.launch(kernel, len(seeds) // outputs_per_item, inputs, adj_inputs=adjoints, adjoint=True)
        wp.synchronize()
        return 1e3 * (time.perf_counter() - start)

    timed_ms()
    try:
        require_close(kernel.key, d_x.numpy(), load("gradient"), 1e-2)
    except RuntimeError as error:
        print(f"Warp's gradient is not the one that finite differences confirm. {error}", file=sys.stderr)
        return
    yield {"work": kernel.key, "by": f"Warp {wp.__version__}", "ms": statistics.median(timed_ms() for _ in range(9))}


def adjoints(folder: Path) -> Iterator[Result]:
    def length(name: str) -> int:
        return (folder / name).stat().st_size // 4

    yield from measure(folder, lbm19, 19, "i", 64, 32, length("lbm19.0") // (64 * 32))
    yield from measure(folder, fem, 1, "fi")
    yield from measure(folder, xsbench, 5, "ffi", length("xsbench.0") // 34)
    yield from measure(folder, bloch, 3, "f", length("bloch.x") // 2)
    yield from measure(folder, newton, 1, "")
    yield from measure(folder, spmv, 1, "fii")
    yield from measure(folder, mlp, 4, "f")
    yield from measure(folder, softmax, 16, "", 16, length("softmax.x") // 16)
    yield from measure(folder, spheres, 1, "ii", length("spheres.0"))
