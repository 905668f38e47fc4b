"""The systems of the tests, with what OpenMM gave for them."""

import gzip
import json
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

import adjoin

ROOT = Path(__file__).parents[2]
NAMES = sorted(path.name.removesuffix(".json.gz") for path in (ROOT / "tests/data").glob("*.json.gz"))
WATER = ROOT / "data/water/system.xml.gz", ROOT / "data/water/state.xml.gz"
ON_GPU = adjoin.info().backend != "openmp"


@cache
def reference(name):
    case = json.loads(gzip.decompress((ROOT / f"tests/data/{name}.json.gz").read_bytes()))
    with tempfile.NamedTemporaryFile("w") as file:
        print(case["state"], file=file, flush=True)
        start, system = adjoin.read_state(file.name, case["system"])
    return case | {"field": adjoin.ForceField(system), "positions": start.positions, "box": start.box}


def molecule(number):
    """A System, and its frames as one array."""
    stem = ROOT / f"data/molecules/mol{number}"
    frames = adjoin.read_frames(f"{stem}.xyz.gz")
    return adjoin.System(f"{stem}.xml.gz"), np.array([frame.positions for frame in frames])


def mixed_batch():
    """Pooled systems around one that has a force field of its own, and each one's positions and boxes."""
    periodic, solvated = reference("PmeFromFile"), reference("SitesInSolvent")
    (first, first_x), (last, last_x) = molecule(0), molecule(2)
    parts = [
        (first, first_x[:2], None),
        (periodic["field"].system, periodic["positions"] * [[[1]], [[1.01]]], periodic["box"] * [[[1]], [[1.01]]]),
        (solvated["field"].system, solvated["positions"][None], solvated["box"]),
        (last, last_x[:0], None),
        (last, last_x[:3], None),
    ]
    systems, positions, boxes = zip(*parts, strict=True)
    batch = adjoin.Batch(systems, [len(x) for x in positions], boxes)
    return batch, np.concatenate([x.reshape(-1, 3) for x in positions]), parts


def model_named(name):
    """A model, positions and a box."""
    if name == "batch":
        return *mixed_batch()[:2], None
    if name == "frames":
        system, frames = molecule(0)
        return adjoin.ForceField(system), frames[:3], None
    case = reference(name)
    return case["field"], case["positions"], case["box"]


def directions(model, positions, count=2):
    """Small random changes of the positions, and relative ones of the parameters, for checks in a few variables.

    They leave alone the parameters that are 0, and the weights of virtual sites, whose sum must stay.
    """
    random = np.random.default_rng(1)
    scales = model.parameters
    for name, place in model.columns.items():
        scales[place] *= not name.startswith("System.")
    return random.normal(0, 1e-2, (*positions.shape, count)), scales[:, None] * random.normal(
        0, 1e-1, (len(scales), count)
    )


def assert_close(actual, expected, tolerance):
    """In the norm, over the expected values that are known."""
    actual, expected = np.asarray(actual), np.array(expected, dtype=float)
    assert actual.shape == expected.shape
    known = ~np.isnan(expected)
    assert np.linalg.norm((actual - expected)[known]) <= tolerance * np.linalg.norm(expected[known])
