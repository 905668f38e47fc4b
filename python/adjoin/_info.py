"""How the package was built."""

from typing import NamedTuple

from . import _core


class Info(NamedTuple):
    """`backend` is "openmp", "cuda" or "hip", and `runtime` is "kokkos" or "standalone"."""

    version: str
    backend: str
    runtime: str
    kokkos_version: str
    devices: list[str]


def info() -> Info:
    """Says which backend and runtime the package was built with, and which devices it finds."""
    devices = [_core.device_name(index) for index in range(_core.device_count())]
    return Info(_core.version, _core.backend, _core.runtime, _core.kokkos_version, devices)
