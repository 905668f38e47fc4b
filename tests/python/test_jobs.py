"""The program, dynamics and fits, from the installed package."""

import gzip
import json
import subprocess
import sys

import numpy as np
import pytest
from cases import ROOT, WATER, assert_close, molecule

import adjoin


def python(*arguments):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)


def test_the_module_runs_the_main_job_and_says_what_it_is():
    assert "-108531.5685" in python("-m", "adjoin").stdout  # OpenMM: -108531.56855473547
    assert json.loads(python("-m", "adjoin", "info", "--json").stdout)["runtime"] == adjoin.info().runtime


def test_the_frameworks_are_not_imported():
    finished = python("-c", "import adjoin, sys; print({'torch', 'jax', 'ase', 'openmm'} & set(sys.modules))")
    assert finished.stdout == "set()\n"


def test_steps_follow_openmm_and_go_on_from_a_state(tmp_path):
    expected = json.loads(gzip.decompress((ROOT / "tests/app/runs.json.gz").read_bytes()))["water"]["positions"]
    state = WATER[1]
    for _ in range(2):
        start, system = adjoin.read_state(state, WATER[0])
        simulation = adjoin.Simulation(system, start, friction=0, precision="double")
        simulation.advance(50)
        adjoin.write_state(state := tmp_path / "state.xml", simulation.snapshot(), system)
    assert simulation.snapshot().step == 100
    assert np.abs(adjoin.read_coordinates(state).positions - expected).max() < 1e-6


def test_a_barostat_a_minimum_and_a_run_that_blows_up():
    start = adjoin.read_coordinates(WATER[1])
    simulation = adjoin.Simulation(WATER[0], start, pressure=1, seed=1)
    simulation.advance(200)
    assert simulation.snapshot().box[0, 0] != start.box[0, 0]
    assert simulation.averages().temperature == pytest.approx(300, abs=40)
    with pytest.raises(adjoin.DynamicsError, match=r"step \d+"):
        adjoin.Simulation(WATER[0], start, time_step=0.05).advance(100)

    system, frames = molecule(0)
    found = adjoin.minimize(system, frames[0], tolerance=0.1)
    assert found.converged
    assert np.sqrt(np.mean(adjoin.ForceField(system).evaluate(found.positions).forces ** 2)) < 0.1


def test_a_fit_finds_planted_constants():
    (system, frames), column = molecule(0), "HarmonicBondForce.Bond.k"
    planted = system.with_parameters({column: 1.2 * system.parameters[system.columns[column]]})
    made = adjoin.ForceField(planted).evaluate(frames)
    molecules = [(system, list(map(adjoin.Frame, frames, made.forces, made.energy)))]
    result = adjoin.fit(molecules, [column], prior_weight=0)
    assert result.converged and not result.is_worse and "<svg" in result.report
    assert_close(result.systems[0].parameters, planted.parameters, 1e-6)


def test_a_fit_takes_files_and_refuses_other_units():
    stems = [ROOT / f"data/molecules/mol{k}" for k in range(3)]
    molecules = [adjoin.Molecule(f"{stem}.xml.gz", f"{stem}.xyz.gz") for stem in stems]
    result = adjoin.fit(molecules, ["HarmonicBondForce.Bond.d"], bounds={"HarmonicBondForce.Bond.d": (0.05, 0.2)})
    assert result.held_out.after.forces < result.held_out.before.forces
    with pytest.raises(adjoin.FileError, match="mol0.xyz"):
        adjoin.fit(molecules, ["HarmonicBondForce.Bond.d"], length_unit="nm")


def test_the_manual_has_every_name():
    page = (ROOT / "docs/python.md").read_text()
    assert [name for name in adjoin.__all__ if f"`{name}" not in page] == []
