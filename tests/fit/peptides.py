"""The bundled peptides, whose frames are quantum-chemical, and ways to spoil them."""

import gzip
import re
from pathlib import Path

FOLDER = Path(__file__).parents[2] / "data/peptides"
VALENCE = [f"HarmonicBondForce.Bond.{a}" for a in "kd"] + [f"HarmonicAngleForce.Angle.{a}" for a in "ka"]


def sample(name):
    text = {kind: gzip.decompress((FOLDER / f"{name}.{kind}.gz").read_bytes()).decode() for kind in ("xml", "xyz")}
    return {"system": text["xml"], "frames": text["xyz"]}


AMIDE, GLYCINE = sample("methylacetamide"), sample("glycine")


def with_rows(frame, change):
    """`change` takes and returns the list of rows, each a species and its numbers."""
    count, comment, *lines = frame.splitlines()
    rows = change([[line.split()[0], *map(float, line.split()[1:])] for line in lines])
    return "\n".join([str(len(rows)), comment, *(" ".join(map(str, row)) for row in rows), ""])


def with_energy(frame, change):
    return re.sub(r"(?<=energy=)\S+", lambda energy: repr(change(float(energy[0]))), frame)


def with_key(frame, text):
    return frame.replace("Properties=", f"{text} Properties=")


def in_units(frame, length=1, force=1, energy=1):
    factors = 3 * [length] + 3 * [force]
    scaled = with_rows(frame, lambda rows: [[s, *(f * x for f, x in zip(factors, r, strict=True))] for s, *r in rows])
    return with_energy(scaled, lambda value: energy * value)


def without_forces(frame):
    return with_rows(frame, lambda rows: [row[:4] for row in rows]).replace(":forces:R:3", "")
