"""Checks the architecture: layers include only those above them, no folders form a circle, and only backends/ knows a
machine."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]
LAYERS = ["core", "backends", "ad", "kernels", "io", "fit", "app", "python"]
MACHINE = re.compile(
    r"Kokkos::|<Kokkos_|__CUDA_ARCH__|__CUDACC__|__HIP|__AVX|pragma omp"
    r"|<(cuda|cub/|cufft|hip|rocprim|fftw|omp\.h|mpi\.h|immintrin)"
)

Graph = dict[str, set[str]]


def included(path: Path) -> Iterator[Path]:
    """The project's files that a file includes. A public header stands for those that it gathers."""
    for public, relative in re.findall(r'#include (?:<adjoin/(.*?)>|"(.*?)")', path.read_text()):
        if relative:
            yield (path.parent / relative).resolve()
        elif "/" in public:
            yield ROOT / public
        elif (gathering := ROOT / "include/adjoin" / public).exists():
            yield from included(gathering)


def name_of(path: Path) -> str:
    return path.relative_to(ROOT).as_posix()


def where_they_part(source: Path, header: Path) -> tuple[str, str]:
    """The two folders in which the paths first differ. A folder's own files count as one more of its subfolders."""
    ours, theirs = source.parent.parts, header.parent.parts
    depth = next((k for k, (a, b) in enumerate(zip(ours, theirs, strict=False)) if a != b), min(len(ours), len(theirs)))
    own_files = "/*"
    first, second = (name_of(Path(*parts[: depth + 1])) + own_files * (len(parts) == depth) for parts in (ours, theirs))
    return first, second


def circles(graph: Graph) -> Iterator[str]:
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        yield "these depend on each other in a circle: " + " <- ".join(error.args[1])


def faults_of_layers() -> Iterator[str]:
    folders: Graph = defaultdict(set)
    for rank, layer in enumerate(LAYERS):
        for path in sorted((ROOT / layer).rglob("*.?pp")):
            for header in included(path):
                if LAYERS.index(header.relative_to(ROOT).parts[0]) > rank:
                    yield f"{name_of(path)} includes {name_of(header)}"
                elif header.parent != path.parent:
                    user, used = where_they_part(path, header)
                    folders[user].add(used)
            may_know_machine = layer == "backends" or name_of(path) == "core/annotations.hpp"
            if not may_know_machine and (found := MACHINE.search(path.read_text())):
                yield f"{name_of(path)} has {found[0]}, which belongs in backends/"
    yield from circles(folders)


def faults_of_generator() -> Iterator[str]:
    for path in sorted((ROOT / "derive").glob("*.?pp")):
        for header in included(path):
            if header.parent != path.parent and name_of(header) != "ad/generated/markers.hpp":
                yield f"{name_of(path)} includes {name_of(header)}"


def faults_of_benchmarks() -> Iterator[str]:
    modules = {path.stem: path.read_text() for path in (ROOT / "bench").glob("*.py")}
    imports = re.compile(r"^\s*(?:from|import) (\w+)", re.MULTILINE)
    yield from circles({name: set(imports.findall(text)) & modules.keys() for name, text in modules.items()})


if __name__ == "__main__":
    sys.exit("\n".join([*faults_of_layers(), *faults_of_generator(), *faults_of_benchmarks()]) or None)
