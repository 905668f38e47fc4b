"""Scatter and gather on NumPy's arrays, against NumPy."""

import copy
import pickle

import numpy as np
import pytest

import adjoin


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int32])
def test_random_shapes(dtype):
    random = np.random.default_rng(1)
    low, high = (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype == np.int32 else (-np.inf, np.inf)
    for trial in range(40):
        size, features = random.integers(1, 30), random.integers(0, 4, random.integers(3))
        index = random.integers(size, size=random.choice([0, 1, 50, 300])).astype([np.int32, np.int64][trial % 2])
        source = random.integers(-5, 6, (len(index), *features)).astype(dtype)
        for given in (index, adjoin.Plan(index, size)):
            for name, reduce, start in (("min", np.minimum, high), ("max", np.maximum, low), ("sum", np.add, 0)):
                expected = np.full((size, *features), start, dtype)
                reduce.at(expected, index, source)
                np.testing.assert_array_equal(adjoin.scatter(source, given, size, name), expected, strict=True)
            np.testing.assert_array_equal(adjoin.gather(expected, given), expected[index], strict=True)
            if dtype != np.int32:
                means = (expected.T / np.bincount(index, minlength=size).clip(1)).T
                np.testing.assert_allclose(adjoin.scatter(source, given, size, "mean"), means, np.finfo(dtype).eps)


def test_a_plan_is_copied_and_pickled():
    plan = adjoin.Plan([2, 0, 2], 4)
    for same in (copy.copy(plan), copy.deepcopy(plan), pickle.loads(pickle.dumps(plan))):
        assert adjoin.scatter([1.0, 2.0, 4.0], same).tolist() == [2, 0, 5, 0]
