"""Checks that each layer includes only those above it, and that only backends/ knows a machine."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parents[1]
LAYERS = ["core", "backends", "ad", "kernels", "io", "app"]
MACHINE = re.compile(
    r"Kokkos::|<Kokkos_|__CUDA_ARCH__|__CUDACC__|__HIP|__AVX|pragma omp"
    r"|<(cuda|cub/|cufft|hip|rocprim|fftw|omp\.h|mpi\.h|immintrin)"
)


def rank_of(header: str) -> int:
    """A public header stands where the lowest layer that it gathers does."""
    if "/" in header:
        return LAYERS.index(header.split("/")[0])
    public = ROOT / "include/adjoin" / header
    return max(map(rank_of, included(public.read_text()))) if public.exists() else 0


def included(text: str) -> list[str]:
    return re.findall(r"#include <adjoin/(.*?)>", text)


def faults() -> Iterator[str]:
    for rank, layer in enumerate(LAYERS):
        for path in sorted((ROOT / layer).rglob("*.?pp")):
            name = path.relative_to(ROOT).as_posix()
            text = path.read_text()
            yield from (f"{name} includes {header}" for header in included(text) if rank_of(header) > rank)
            if layer != "backends" and name != "core/annotations.hpp" and (found := MACHINE.search(text)):
                yield f"{name} has {found[0]}, which belongs in backends/"


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or None)
