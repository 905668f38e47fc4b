"""Force fields and batches on NumPy's arrays, against OpenMM."""

import gzip
import pickle

import numpy as np
import pytest
from cases import NAMES, assert_close, mixed_batch, molecule, reference

import adjoin


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("name", NAMES)
def test_results_are_openmms(name, dtype):
    case = reference(name)
    # The references for derivatives are finite differences.
    exact, differenced = (1e-11, 2e-6) if dtype == np.float64 else (1e-4, 1e-4)
    if dtype == np.float32 and abs(case["positions"]).max() > 100:
        pytest.skip("its positions lie too far out to be rounded to float32")
    x = case["positions"].astype(dtype)
    result = case["field"].evaluate(x, case["box"], virial=True, parameter_gradients=True)
    assert result.forces.dtype == result.energy.dtype == dtype
    assert abs(result.energy - sum(case["terms"].values())) <= exact * np.linalg.norm(list(case["terms"].values()))
    assert_close(result.forces, case["forces"], exact)
    assert_close(result.virial, case["virial"], differenced)
    assert_close(case["field"].hvp(x, case["direction"], case["box"]), case["hvp"], differenced)
    assert result.parameter_gradients.keys() == case["parameter_gradients"].keys()
    for column, expected in case["parameter_gradients"].items():
        assert_close(result.parameter_gradients[column], expected, differenced)


@pytest.mark.parametrize("name", ["NoCutoff", "CutoffPeriodic", "CustomTerms"])
def test_many_frames_are_each_by_itself(name):
    case, random = reference(name), np.random.default_rng(1)
    for shape in [(0,), (1,), (2, 3), *((count,) for count in range(2, 13)), (1001,)]:
        scales = random.uniform(1, 1.01, (*shape, 1, 1))
        x, boxes = scales * case["positions"], scales * case["box"]
        together = case["field"].evaluate(x, boxes, virial=True)
        assert (together.energy.shape, together.forces.shape) == (shape, x.shape)
        for frame in list(np.ndindex(shape))[-3:]:
            alone = case["field"].evaluate(x[frame], boxes[frame], virial=True)
            for part in ("energy", "forces", "virial"):
                assert_close(getattr(together, part)[frame], getattr(alone, part), 1e-11)


def test_arrays_in_any_form_give_the_same():
    case = reference("CutoffPeriodic")
    x = case["positions"]
    fixed = x.copy()
    fixed.flags.writeable = False
    unaligned = np.frombuffer(b" " + x.tobytes(), offset=1).reshape(x.shape)
    for form in (x.tolist(), np.asfortranarray(x), x.astype(">f8"), x[::-1].copy()[::-1], fixed, unaligned):
        assert_close(case["field"].evaluate(form, case["box"].tolist()).forces, case["forces"], 1e-11)


def test_a_system_comes_from_a_path_text_or_a_pickle(tmp_path):
    case = reference("NoCutoff")
    path = tmp_path / "sÿstem.xml.gz"
    path.write_bytes(gzip.compress(case["system"].encode("utf-16")))
    declared = case["system"].replace('"1.0" ?>', '"1.0" encoding="UTF-16"?>')
    for source in (path, str(path), "\ufeff\n" + case["system"], declared, case["system"].encode()):
        field = pickle.loads(pickle.dumps(adjoin.ForceField(source)))
        assert_close(field.evaluate(case["positions"]).forces, case["forces"], 1e-11)


def test_parameters_last_for_one_call_and_are_written_back(tmp_path):
    case, column = reference("NoCutoff"), "HarmonicBondForce.Bond.k"
    field, x, energy = case["field"], case["positions"], sum(case["terms"].values())
    doubled = {column: 2 * field.parameters[field.columns[column]]}
    expected = energy + case["terms"]["HarmonicBondForce"]
    assert_close(field.evaluate(x, parameters=doubled).energy, expected, 1e-11)
    assert_close(field.evaluate(x).energy, energy, 1e-11)
    changed = pickle.loads(pickle.dumps(field.system.with_parameters(doubled)))
    changed.write(tmp_path / "new.xml.gz")
    assert_close(adjoin.ForceField(tmp_path / "new.xml.gz").evaluate(x).energy, expected, 1e-11)


@pytest.mark.parametrize("name", NAMES)
def test_every_parameter_is_written(name):
    system = reference(name)["field"].system
    values = system.parameters
    for column, place in system.columns.items():
        values[place] *= 1 if "Function" in column else 1 + 2**-30
    assert (adjoin.System(system.with_parameters(values).to_xml()).parameters == values).all()


def test_a_batch_is_its_systems():
    batch, x, parts = mixed_batch()
    random = np.random.default_rng(2)
    alone = [adjoin.ForceField(system).evaluate(own, boxes) for system, own, boxes in parts]
    for model in (batch, pickle.loads(pickle.dumps(batch))):
        energy, forces = model.evaluate(x)
        assert_close(energy, np.concatenate([result.energy for result in alone]), 1e-10)
        assert_close(forces, np.concatenate([result.forces.reshape(-1, 3) for result in alone]), 1e-10)

    a, v, change = random.normal(size=energy.shape), random.normal(size=x.shape), np.zeros(batch.parameter_count)
    places = np.concatenate([batch.columns[name] for name in ("NonbondedForce.Particle.q", "HarmonicBondForce.Bond.d")])
    change[places] = random.normal(0, 1e-7, len(places))
    above, below = (batch.evaluate(x, parameters=batch.parameters + sign * change) for sign in (1, -1))
    expected = (a @ (above.energy - below.energy) + np.vdot(v, above.forces - below.forces)) / 2
    assert_close(batch.parameter_gradient(x, a, v)[places] @ change[places], expected, 1e-6)
    shifted = batch.systems_with(batch.parameters + change)
    assert (np.concatenate([system.parameters for system in shifted]) == batch.parameters + change).all()


def test_a_batch_that_the_host_takes_in_parts():
    system, frames = molecule(2)
    x = np.tile(frames, (1200, 1, 1))
    energy, _ = adjoin.Batch([system] * 3, len(x)).evaluate(np.concatenate([x, x, x[::-1]]).reshape(-1, 3))
    expected = np.tile(adjoin.ForceField(system).evaluate(frames).energy, 1200)
    assert_close(energy, np.concatenate([expected, expected, expected[::-1]]), 1e-10)
