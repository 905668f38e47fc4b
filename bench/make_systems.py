"""Makes the benchmarks' systems from OpenMM's own structures and force fields, each in a folder that run.py takes."""

import argparse
import gzip
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import openmm
from openmm import app

AMBER99 = ("amber99sb.xml", "tip3p.xml")
AMBER14 = ("amber14/protein.ff14SB.xml", "amber14/lipid17.xml", "amber14/tip3p.xml")
DHFR = "5dfr_solv-cube_equil.pdb"


@dataclass
class Recipe:
    structure: str
    force_fields: tuple[str, ...]
    method: Any
    cutoff: float


RECIPES = {
    "dhfr-rf": Recipe(DHFR, AMBER99, app.CutoffPeriodic, 1.0),
    "dhfr-pme": Recipe(DHFR, AMBER99, app.PME, 0.9),
    "apoa1-pme": Recipe("apoa1.pdb", AMBER14, app.PME, 0.9),
}


def make(recipe: Recipe, structures: Path, folder: Path) -> None:
    pdb = app.PDBFile(str(structures / recipe.structure))
    system = app.ForceField(*recipe.force_fields).createSystem(
        pdb.topology, nonbondedMethod=recipe.method, nonbondedCutoff=recipe.cutoff, constraints=app.HBonds
    )
    context = openmm.Context(system, openmm.VerletIntegrator(0.002), openmm.Platform.getPlatformByName("Reference"))
    context.setPositions(pdb.positions)
    folder.mkdir(parents=True, exist_ok=True)
    for name, part in (("system", system), ("state", context.getState(getPositions=True))):
        (folder / f"{name}.xml.gz").write_bytes(gzip.compress(openmm.XmlSerializer.serialize(part).encode()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help=f"gets the folders {', '.join(RECIPES)}")
    parser.add_argument(
        "--structures",
        type=Path,
        default=Path(sys.prefix) / "share/openmm/examples/benchmarks",
        help="examples/benchmarks in OpenMM's source; by default where its conda package puts it",
    )
    options = parser.parse_args()
    for recipe in RECIPES.values():
        if not (options.structures / recipe.structure).is_file():
            parser.error(
                f"{options.structures} has no {recipe.structure}. OpenMM's wheel leaves it out, so give "
                "--structures the folder examples/benchmarks of its source"
            )
    for name, recipe in RECIPES.items():
        make(recipe, options.structures, options.output / name)


if __name__ == "__main__":
    main()
