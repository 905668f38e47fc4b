"""The calculator, against OpenMM and ASE's finite differences."""

import numpy as np
import pytest
from cases import WATER, assert_close, reference

import adjoin

ase = pytest.importorskip("ase")
calculate_numerical_stress = pytest.importorskip("ase.calculators.fd").calculate_numerical_stress


def test_the_ase_calculator_in_a_turned_cell():
    from adjoin.ase import Calculator

    case = reference("PmeFromFile")
    turn = np.linalg.qr(np.random.default_rng(1).normal(size=(3, 3)))[0]
    cell = [[1, 0, 0], [1, 1, 0], [0, -1, 1]] @ case["box"]
    atoms = ase.Atoms(positions=10 * case["positions"] @ turn, cell=10 * cell @ turn, pbc=True)
    atoms.calc = Calculator(case["system"])
    assert_close(atoms.get_potential_energy() * 96.48533, sum(case["terms"].values()), 1e-6)
    assert_close(atoms.get_forces() * 964.8533, case["forces"] @ turn, 1e-6)
    assert_close(atoms.get_stress(), calculate_numerical_stress(atoms, 1e-7), 1e-4)
    with pytest.raises(ValueError, match="atoms has 2 atoms"):
        atoms.calc.get_potential_energy(atoms[:2])


def test_wrapping_changes_nothing():
    from adjoin.ase import Calculator

    positions, box = adjoin.read_coordinates(WATER[1])
    atoms = ase.Atoms(positions=10 * positions, cell=10 * box, pbc=True, calculator=Calculator(WATER[0]))
    atoms.wrap()
    assert_close(atoms.get_forces() * 964.8533, adjoin.ForceField(WATER[0]).evaluate(positions, box).forces, 1e-6)
