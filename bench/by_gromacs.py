"""GROMACS's side of the benchmark of whole steps. It gets the System term for term, with our PME grid and α."""

import math
import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import openmm
from by_openmm import read_case, thread_count
from measuring import Result, Steps

# The lines of a topology's section, each as its atoms and the numbers after them.
Section = list[tuple[list[int], list[float]]]


def forces_of(system: Any) -> dict[str, Any]:
    return {type(force).__name__: force for force in system.getForces()}


def can_take(system: Any) -> bool:
    forces = forces_of(system)
    wanted = {"HarmonicBondForce", "HarmonicAngleForce", "PeriodicTorsionForce", "NonbondedForce"}
    return (
        set(forces) - {"CMMotionRemover"} == wanted
        and forces["NonbondedForce"].getNonbondedMethod() == openmm.NonbondedForce.PME
        and not any(map(system.isVirtualSite, range(system.getNumParticles())))
    )


def rows(owner: Any, name: str) -> list[list[Any]]:
    get, count = getattr(owner, f"get{name}Parameters"), getattr(owner, f"getNum{name}s")()
    return [[getattr(value, "_value", value) for value in get(k)] for k in range(count)]


def sections_of(system: Any) -> dict[str, Section]:
    forces = forces_of(system)
    exceptions = rows(forces["NonbondedForce"], "Exception")
    angles, torsions = rows(forces["HarmonicAngleForce"], "Angle"), rows(forces["PeriodicTorsionForce"], "Torsion")
    return {
        "constraints": [(row[:2], [1, row[2]]) for row in rows(system, "Constraint")],
        "bonds": [(row[:2], [1, *row[2:]]) for row in rows(forces["HarmonicBondForce"], "Bond")],
        "angles": [(row[:3], [1, math.degrees(row[3]), row[4]]) for row in angles],
        "dihedrals": [(row[:4], [1, math.degrees(row[5]), row[6], row[4]]) for row in torsions],
        "pairs": [(row[:2], [1, *row[3:]]) for row in exceptions if row[2] or row[4]],
        "exclusions": [(sorted(row[:2]), []) for row in exceptions],
    }


def molecules_of(atoms: list[str], sections: dict[str, Section]) -> Iterator[str]:
    """A molecule is a shortest run of atoms that no term leaves. Like molecules get the same text."""
    terms_from = defaultdict(list)
    for name, section in sections.items():
        for members, numbers in section:
            terms_from[min(members)].append((name, members, numbers))
    first = last = 0
    own: dict[str, Section] = defaultdict(list)
    for atom in range(len(atoms)):
        for name, members, numbers in terms_from[atom]:
            own[name].append(([member - first + 1 for member in members], numbers))
            last = max(last, *members)
        if atom < last:
            continue
        if atom - first == 2 and len(own["constraints"]) == 3:
            sides = sorted(numbers[1] for _, numbers in own.pop("constraints"))
            own["settles"] = [([1], [1, sides[0], sides[2]])]
        lines = ["[ atoms ]", *(line.format(k) for k, line in enumerate(atoms[first : atom + 1], 1))]
        for name, section in sorted(own.items()):
            lines += [f"[ {name} ]", *(" ".join(map(str, members + numbers)) for members, numbers in sorted(section))]
        yield "\n".join(lines)
        first, own = atom + 1, defaultdict(list)


def topology(system: Any) -> str:
    """GROMACS scales the charges of all 1-4 pairs by one factor. If the System does not, the energies will differ."""
    nonbonded = forces_of(system)["NonbondedForce"]
    particles = rows(nonbonded, "Particle")
    scale = next(q / (particles[i][0] * particles[j][0]) for i, j, q, _, _ in rows(nonbonded, "Exception") if q)
    types: dict[tuple[float, float], str] = {}
    atoms = []
    for atom, (charge, sigma, epsilon) in enumerate(particles):
        kind = types.setdefault((sigma if epsilon else 0, epsilon), f"t{len(types)}")
        atoms.append(f"{{0}} {kind} 1 MOL X {{0}} {charge} {system.getParticleMass(atom)._value}")
    kinds: dict[str, str] = {}
    order = [kinds.setdefault(text, f"M{len(kinds)}") for text in molecules_of(atoms, sections_of(system))]
    lines = ["[ defaults ]", f"1 2 no 1 {scale}", "[ atomtypes ]"]
    lines += [f"{kind} 0.0 0.0 A {sigma} {epsilon}" for (sigma, epsilon), kind in types.items()]
    lines += [f"[ moleculetype ]\n{kind} 0\n{text}" for text, kind in kinds.items()]
    lines += ["[ system ]", "case", "[ molecules ]", *(f"{kind} {len(list(run))}" for kind, run in groupby(order))]
    return "\n".join(lines) + "\n"


def coordinates(state: Any) -> str:
    positions, box = state.getPositions(asNumpy=True)._value, state.getPeriodicBoxVectors(asNumpy=True)._value
    lines = [f"{1:5}MOL  {'X':>5}{1:5}{x:12.7f}{y:12.7f}{z:12.7f}" for x, y, z in positions]
    return "\n".join(["case", str(len(lines)), *lines, " ".join(map(str, box.flat[[0, 4, 8, 1, 2, 3, 5, 6, 7]])), ""])


def settings(system: Any, ours: Steps, steps: int) -> str:
    """The potentials are not shifted, as in OpenMM. The thermostat and the splines are GROMACS's usual ones."""
    nonbonded = forces_of(system)["NonbondedForce"]
    cutoff = nonbonded.getCutoffDistance()._value
    values = {
        "dt": 0.002,
        "nsteps": steps,
        "coulombtype": "PME",
        "coulomb-modifier": "none",
        "vdw-modifier": "none",
        "rcoulomb": cutoff,
        "rvdw": cutoff,
        "ewald-rtol": math.erfc(ours.alpha * cutoff),
        **{f"fourier-n{axis}": points for axis, points in zip("xyz", ours.grid, strict=True)},
        "DispCorr": "EnerPres" if nonbonded.getUseDispersionCorrection() else "no",
        "tcoupl": "v-rescale",
        "tc-grps": "System",
        "tau-t": 1,
        "ref-t": 300,
        "gen-vel": "yes",
        "nstlog": steps,
    }
    return "".join(f"{key} = {value}\n" for key, value in values.items())


def logged(log: str, name: str) -> list[float]:
    """The log has tables in which a line of names stands over a line of values, in columns of 15."""
    tables = re.findall(rf"^((?:.{{15}})*){name:>15}.*\n(.*)", log.partition("A V E R A G E S")[0], re.M)
    return [float(values[len(before) : len(before) + 15]) for before, values in tables]


def steps(folder: Path, on_gpu: bool) -> Iterator[Result]:
    for case in sorted(folder.glob("*.system")):
        system, state = read_case(case)
        if not can_take(system):
            continue
        ours = Steps.of(case)
        (folder / "topol.top").write_text(topology(system))
        (folder / "conf.gro").write_text(coordinates(state))
        (folder / "grompp.mdp").write_text(settings(system, ours, 2 * ours.timed_steps))
        # It times the second half of its run.
        run = ["mdrun", "-ntmpi", "1", "-ntomp", thread_count(), "-resethway", "-noconfout", "-notunepme"]
        placement = ["-nb", "gpu", "-pme", "gpu", "-bonded", "gpu", "-update", "gpu"] if on_gpu else ["-nb", "cpu"]
        environment = os.environ | ({"GMX_CUDA_GRAPH": "1"} if on_gpu else {})
        for command in (["grompp", "-maxwarn", "2"], run + placement):
            finished = subprocess.run(
                ["gmx", "-nobackup", *command], cwd=folder, env=environment, capture_output=True, text=True
            )
            if finished.returncode != 0:
                raise RuntimeError(f"gmx {command[0]} failed:\n{finished.stderr}")
        log = (folder / "md.log").read_text()
        ours.require_like(case.stem, logged(log, "Potential")[0], logged(log, "Temperature")[-1])
        version, vectors = (
            re.findall(rf"{key}:\s+([\w.]+)", log)[0] for key in ("GROMACS version", "SIMD instructions")
        )
        ns_per_day = float(re.findall(r"Performance:\s+(\S+)", log)[0])
        by = f"GROMACS {version}" + ("" if on_gpu else f" ({vectors})")
        yield {"work": f"{case.stem} step", "by": by, "ms": 0.002 * 86400 / ns_per_day}
