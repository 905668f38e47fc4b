"""adjoin.torch, by PyTorch's own checks and against its own operators."""

import re
import runpy

import numpy as np
import pytest
from cases import ON_GPU, ROOT, assert_close, directions, model_named, molecule, reference

import adjoin

torch = pytest.importorskip("torch")
ours = pytest.importorskip("adjoin.torch")
DEVICE = "cuda" if ON_GPU else "cpu"
REDUCTIONS = ["sum", "mean", "min", "max"]


def tensor(values, **options):
    return torch.tensor(values, device=DEVICE, **options)


def in_few_variables(name):
    """The energies and some sums of the forces, as a function of two changes of the positions and two of the rest."""
    model, x, box = model_named(name)
    (by_x, by_parameters), start, x = map(tensor, directions(model, x)), tensor(model.parameters), tensor(x)

    def function(moves, changes):
        energy, forces = ours.evaluate(model, x + by_x @ moves, start + by_parameters @ changes, box)
        return energy, (forces[..., None] * by_x).flatten(0, -2).sum(0)

    return function, tuple(tensor([0.01, -0.02], dtype=torch.float64, requires_grad=True) for _ in range(2))


@pytest.mark.parametrize("name", ["frames", "batch", "PmeFromFile", "SitesInSolvent", "CustomTerms", "Ljpme"])
def test_gradients_to_second_order(name):
    function, inputs = in_few_variables(name)
    options = {"atol": 1e-5, "rtol": 1e-5, "nondet_tol": 1e-8}
    assert torch.autograd.gradcheck(function, inputs, check_forward_ad=True, **options)
    assert torch.autograd.gradgradcheck(function, inputs, check_fwd_over_rev=True, **options)


def test_all_modes_of_torch_func_agree():
    function, (moves, changes) = in_few_variables("frames")

    def scalar(both):
        energy, forces = function(*both.chunk(2))
        return energy.square().sum() + forces.square().sum()

    at = torch.cat([moves, changes]).detach()
    expected = torch.autograd.functional.hessian(scalar, at)
    for outer in (torch.func.jacfwd, torch.func.jacrev):
        for inner in (torch.func.jacfwd, torch.func.jacrev):
            torch.testing.assert_close(outer(inner(scalar))(at), expected)


def test_an_order_that_is_lacking_is_an_error():
    function, inputs = in_few_variables("frames")
    for result, orders in zip(function(*inputs), (3, 2), strict=True):
        for _ in range(orders):
            (result,) = torch.autograd.grad(result.sum(), inputs[0], create_graph=True)
        with pytest.raises(adjoin.DerivativeError, match="order"):
            torch.autograd.grad(result.sum(), inputs[0])
    field, x, box = model_named("CutoffPeriodic")
    with pytest.raises(adjoin.DerivativeError, match="box"):
        ours.energy(field, tensor(x), box=tensor(box, requires_grad=True)).backward()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_gradients_are_openmms(dtype):
    case = reference("PmeFromFile")
    field = case["field"]
    x, parameters = (tensor(each, dtype=dtype, requires_grad=True) for each in (case["positions"], field.parameters))
    ours.energy(field, x, parameters, case["box"]).backward()
    assert_close(-x.grad.cpu(), case["forces"], 1e-4)
    for name, place in field.columns.items():
        assert_close(parameters.grad[place].cpu(), case["parameter_gradients"][name], 1e-4)
    result = field.evaluate(x.detach().T.contiguous().T, tensor(case["box"]))
    assert (result.forces.device, result.forces.dtype) == (x.device, dtype)
    assert_close(result.forces.cpu(), case["forces"], 1e-4)


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_compiled_as_one_graph(backend):
    batch, x, _ = model_named("batch")
    field, periodic, box = model_named("CutoffPeriodic")
    x, periodic, box = tensor(x), tensor(periodic), tensor(box)
    index = torch.arange(len(x), device=DEVICE) % 7
    plan, scales = adjoin.Plan(index, 7), tensor(directions(batch, x)[1][:, 0])
    start = tensor(batch.parameters)

    def loss(change):
        energy, forces = ours.evaluate(batch, x, start + change * scales)
        pooled = ours.scatter(forces, plan, reduce="max") + ours.scatter(forces, index, 7, "mean")
        return (
            energy.sum() + ours.gather(pooled, index).square().mean() + ours.energy(field, periodic + change, box=box)
        )

    torch.compiler.reset()
    change = tensor(0.01, dtype=torch.float64, requires_grad=True)
    values = [function(change) for function in (loss, torch.compile(loss, backend=backend, fullgraph=True))]
    torch.testing.assert_close(*values)
    torch.testing.assert_close(*(torch.autograd.grad(value, change)[0] for value in values))


def test_vmap_over_frames_and_parameters():
    system, frames = molecule(0)
    field, x = adjoin.ForceField(system), tensor(frames[:4])
    parameters = tensor(np.linspace(1, 1.1, 4)[:, None] * field.parameters)
    gradients = torch.func.grad(lambda x, p: ours.forces(field, x, p).square().sum(), (0, 1))
    for axes in ((0, None), (None, 0), (0, 0)):
        given = [each[0] if axis is None else each for each, axis in zip((x, parameters), axes, strict=True)]
        each = [gradients(x[0 if axes[0] is None else k], parameters[0 if axes[1] is None else k]) for k in range(4)]
        torch.testing.assert_close(
            torch.vmap(gradients, axes)(*given), tuple(map(torch.stack, zip(*each, strict=True)))
        )
    by_frames = torch.vmap(torch.func.grad(lambda x: ours.energy(field, x)), 1)(x.movedim(0, 1))
    torch.testing.assert_close(-by_frames, field.evaluate(x).forces)


@pytest.mark.parametrize("planned", [False, True])
@pytest.mark.parametrize("reduce", REDUCTIONS)
def test_scatter_and_gather(reduce, planned):
    index = tensor([2, 0, 2, 2, 1, 0])
    given = adjoin.Plan(index, 3) if planned else index
    source = tensor(np.random.default_rng(1).normal(size=(6, 2)), requires_grad=True)

    def function(source):
        return ours.gather(ours.scatter(source.sin(), given, 3, reduce).square(), given)

    def theirs(source):
        name, rows = {"min": "amin", "max": "amax"}.get(reduce, reduce), index[:, None].expand(6, 2)
        return source.new_zeros(3, 2).scatter_reduce(0, rows, source.sin(), name, include_self=False).square()[index]

    assert torch.autograd.gradcheck(function, source, check_forward_ad=True, nondet_tol=1e-12)
    assert torch.autograd.gradgradcheck(function, source, check_fwd_over_rev=True, nondet_tol=1e-12)
    tied = source.detach().abs().round() + 0.5
    for transform in (torch.func.jacrev, lambda f: torch.func.jacfwd(torch.func.jacfwd(f))):
        torch.testing.assert_close(transform(function)(tied), transform(theirs)(tied))
    torch.testing.assert_close(function(tied.bfloat16()), theirs(tied).bfloat16(), atol=0.05, rtol=0.05)


def test_bad_tensors_are_named():
    field, x, _ = model_named("NoCutoff")
    x, parameters = tensor(x), tensor(field.parameters)
    for call, error, words in (
        (lambda: field.evaluate(x.clone().requires_grad_()), TypeError, "positions requires a gradient"),
        (lambda: field.evaluate(x.to("meta")), ValueError, "positions is on the device meta"),
        (lambda: ours.energy(field, x, parameters.float()), TypeError, "parameters has the dtype float32"),
        (lambda: ours.energy(field, x, parameters.to("meta")), ValueError, "parameters is on the device meta"),
        (lambda: ours.energy(field, x.half()), TypeError, "positions has the dtype float16"),
        (lambda: ours.energy(field, x.to_sparse()), TypeError, "positions"),
        (lambda: ours.energy(x, x), TypeError, "model"),
        (lambda: ours.gather(x, tensor([len(x)])), IndexError, "index"),
    ):
        with pytest.raises(error, match=words):
            call()


@pytest.mark.skipif(not ON_GPU, reason="the host has no streams")
def test_a_call_is_ordered_on_the_callers_stream():
    case = reference("NoCutoff")
    x, late = tensor(case["positions"]), tensor(2 * case["positions"])
    ours.forces(case["field"], x)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10**8)
        late.copy_(x)
        assert_close((ours.forces(case["field"], late) + 0).cpu(), case["forces"], 1e-11)


def test_the_example_lowers_the_error_of_an_unseen_molecule():
    assert runpy.run_path(ROOT / "examples/python/train_network.py")["main"]() == 0


def test_the_manual_runs(monkeypatch):
    monkeypatch.chdir(ROOT)
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)), names)
    assert names["parameters"].grad.abs().max() > 0


def test_transforms_inside_tracers():
    system, frames = molecule(0)
    field, x, direction = adjoin.ForceField(system), tensor(frames[0]), tensor(frames[1] - frames[0])
    index = torch.arange(len(x), device=DEVICE) % 3

    def scalar(x):
        return ours.energy(field, x) + ours.scatter(x, index, 3, "max").square().sum()

    def change(x):
        return torch.func.jvp(scalar, (x,), (direction,))[1]

    def checkpointed(x):
        x = x.clone().requires_grad_()
        return torch.autograd.grad(torch.utils.checkpoint.checkpoint(scalar, x, use_reentrant=False), x)[0]

    torch.testing.assert_close(torch.func.linearize(scalar, x)[1](direction), change(x))
    torch.testing.assert_close((checkpointed(x) * direction).sum(), change(x))
    for function, at in ((change, x), (torch.func.grad(scalar), x), (torch.vmap(scalar), tensor(frames))):
        torch.compiler.reset()
        torch.testing.assert_close(torch.compile(function, backend="aot_eager", fullgraph=True)(at), function(at))
