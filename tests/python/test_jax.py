"""adjoin.jax, by JAX's own checks and against its own operators."""

import numpy as np
import pytest
from cases import assert_close, directions, model_named, molecule, reference

import adjoin

jax = pytest.importorskip("jax")
ours = pytest.importorskip("adjoin.jax")
check_grads = pytest.importorskip("jax.test_util").check_grads
jax.config.update("jax_enable_x64", True)
jnp = jax.numpy
START = np.array([0.01, -0.02]), np.array([0.01, -0.02])


def in_few_variables(name):
    """The energies and some sums of the forces, as a function of two changes of the positions and two of the rest."""
    model, x, box = model_named(name)
    by_x, by_parameters = directions(model, x)

    def function(moves, changes):
        energy, forces = ours.evaluate(model, x + by_x @ moves, model.parameters + by_parameters @ changes, box)
        return energy, (forces[..., None] * by_x).reshape(-1, 2).sum(0)

    return function


@pytest.mark.parametrize("name", ["frames", "batch", "PmeFromFile", "SitesInSolvent"])
def test_gradients_to_second_order(name):
    check_grads(jax.jit(in_few_variables(name)), START, 2, eps=1e-6, atol=1e-5, rtol=1e-5)


def test_all_modes_agree():
    function = in_few_variables("frames")

    def scalar(both):
        return sum(jnp.square(part).sum() for part in function(both[:2], both[2:]))

    at, modes = np.concatenate(START), (jax.jacfwd, jax.jacrev)
    expected = [(jax.grad(scalar)(at + step) - jax.grad(scalar)(at - step)) / 2e-6 for step in 1e-6 * np.eye(4)]
    for outer in modes:
        for inner in modes:
            assert_close(outer(inner(scalar))(at), expected, 1e-7)


def test_an_order_that_is_lacking_is_an_error():
    function = in_few_variables("frames")
    for part, orders in enumerate((3, 2)):

        def derivative(t, part=part):
            return function(t * START[0], START[1])[part].sum()

        for _ in range(orders):
            derivative = jax.grad(derivative)
        assert derivative(1.0) != 0
        with pytest.raises(adjoin.DerivativeError, match="order"):
            jax.grad(derivative)(1.0)
    field, x, box = model_named("CutoffPeriodic")
    with pytest.raises(adjoin.DerivativeError, match="box"):
        jax.grad(lambda box: ours.energy(field, x, box=box))(box)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_gradients_are_openmms(dtype):
    case = reference("PmeFromFile")
    field = case["field"]
    x, parameters = jnp.asarray(case["positions"], dtype), jnp.asarray(field.parameters, dtype)
    by_x, by_parameters = jax.jit(jax.grad(lambda *both: ours.energy(field, *both, case["box"]), (0, 1)))(x, parameters)
    assert_close(-by_x, case["forces"], 1e-4)
    for name, place in field.columns.items():
        assert_close(by_parameters[place], case["parameter_gradients"][name], 1e-4)
    result = field.evaluate(x, case["box"])
    assert isinstance(result.forces, jax.Array) and result.forces.dtype == dtype
    assert_close(result.forces, case["forces"], 1e-4)


def test_vmap_over_frames_and_parameters():
    system, frames = molecule(0)
    field, x = adjoin.ForceField(system), frames[:4]
    parameters = np.linspace(1, 1.1, 4)[:, None] * field.parameters
    gradients = jax.grad(lambda x, p: jnp.square(ours.forces(field, x, p)).sum(), (0, 1))
    for axes in ((0, None), (None, 0), (0, 0)):
        given = [each[0] if axis is None else each for each, axis in zip((x, parameters), axes, strict=True)]
        each = [gradients(x[0 if axes[0] is None else k], parameters[0 if axes[1] is None else k]) for k in range(4)]
        for mapped, expected in zip(jax.jit(jax.vmap(gradients, axes))(*given), zip(*each, strict=True), strict=True):
            assert_close(mapped, expected, 1e-10)
    by_frames = jax.vmap(jax.grad(lambda x: ours.energy(field, x)), 1)(x.swapaxes(0, 1))
    assert_close(-by_frames, field.evaluate(x).forces, 1e-10)

    field, x, box = model_named("CutoffPeriodic")
    boxes = box * [[[1]], [[1.01]]]
    assert_close(
        jax.vmap(lambda box: ours.energy(field, x, box=box))(boxes), field.evaluate([x, x], boxes).energy, 1e-11
    )


@pytest.mark.parametrize("planned", [False, True])
@pytest.mark.parametrize("reduce", ["sum", "mean", "min", "max"])
def test_scatter_and_gather(reduce, planned):
    index = jnp.array([2, 0, 2, 2, 1, 0])
    given = adjoin.Plan(index, 3) if planned else index
    source = np.random.default_rng(1).normal(size=(6, 2))

    def function(source, given=given):
        return ours.gather(ours.scatter(jnp.sin(source), given, 3, reduce) ** 2, given)

    def theirs(source, index=index):
        reduced = getattr(jax.ops, f"segment_{reduce.replace('mean', 'sum')}")(jnp.sin(source), index, 3)
        return ((reduced / jnp.bincount(index, length=3)[:, None] if reduce == "mean" else reduced) ** 2)[index]

    check_grads(jax.jit(function), (source,), 2)
    tied = abs(source).round() + 0.5
    assert_close(jax.jit(jax.hessian(function))(tied), jax.hessian(theirs)(tied), 1e-12)
    indices = jnp.stack([index, index[::-1]])
    assert_close(jax.vmap(function, (None, 0))(source, indices), jax.vmap(theirs, (None, 0))(source, indices), 1e-12)
    assert_close(function(tied.astype(jnp.bfloat16)).astype(float), theirs(tied), 0.05)


def test_bad_arrays_are_named():
    field, x, _ = model_named("NoCutoff")
    for call, error, words in (
        (lambda: jax.jit(lambda x: field.evaluate(x).energy)(x), TypeError, "positions is being traced"),
        (lambda: jax.jit(lambda x: ours.energy(field, x))(x[1:]), ValueError, "positions has the shape"),
        (lambda: ours.energy(field, x, jnp.asarray(field.parameters, "f4")), TypeError, "parameters has the dtype"),
        (lambda: ours.gather(x, np.array([len(x)])).block_until_ready(), Exception, "index at position 0"),
    ):
        with pytest.raises(error, match=words):
            call()
