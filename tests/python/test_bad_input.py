"""Bad arguments are named, nothing crashes, and a call can be interrupted, forked and threaded."""

import contextlib
import multiprocessing
import random
import signal
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from cases import ON_GPU, ROOT, WATER, assert_close, molecule, reference

import adjoin

CASE = reference("CutoffPeriodic")
FIELD, X, BOX = CASE["field"], CASE["positions"], CASE["box"]
ROWS, INDEX = np.ones((3, 2)), np.array([0, 1, 1])
ETHANOL = ROOT / "data/molecules/mol0.xml.gz", ROOT / "data/molecules/mol0.xyz.gz"
BONDS = ["HarmonicBondForce.Bond.k"]


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: FIELD.evaluate(X[1:]), ValueError, r"positions has the shape \(\d+, 3\)"),
        (lambda: FIELD.evaluate(X.ravel()), ValueError, "positions has the shape"),
        (lambda: FIELD.evaluate(X.astype(int)), TypeError, "positions has the dtype int64"),
        (lambda: FIELD.evaluate(X.astype(complex)), TypeError, "positions"),
        (lambda: FIELD.evaluate([[1, 2], [3]]), TypeError, "positions"),
        (lambda: FIELD.evaluate(None), TypeError, "positions"),
        (lambda: FIELD.evaluate(X * np.nan), ValueError, "not finite"),
        (lambda: FIELD.evaluate(X, BOX[0]), ValueError, "box has the shape"),
        (lambda: FIELD.evaluate(X, BOX / 9), ValueError, "cutoff.*box|box.*cutoff"),
        (lambda: FIELD.evaluate(X, parameters=[1]), ValueError, "parameters has the shape"),
        (lambda: FIELD.evaluate(X, parameters={"k": 1}), ValueError, "parameters.*no 'k'.*HarmonicBondForce"),
        (lambda: FIELD.hvp(X, X[1:]), ValueError, "direction has the shape"),
        (lambda: adjoin.ForceField(3), TypeError, "system is a int"),
        (lambda: adjoin.ForceField("absent.xml"), FileNotFoundError, "absent.xml"),
        (lambda: adjoin.ForceField(WATER[1]), adjoin.FileError, "state.xml.gz"),
        (lambda: adjoin.ForceField("<System>\n<"), adjoin.FileError, "^<XML>"),
        (lambda: adjoin.ForceField(FIELD.system, device=99).evaluate(X), RuntimeError, "device 99"),
        (lambda: adjoin.read_coordinates("absent\udcff.pdb"), adjoin.FileError, "absent"),
        (lambda: adjoin.Batch([FIELD.system], [1, 2]), ValueError, "frames has 2 entries"),
        (lambda: adjoin.Batch([FIELD.system], 2, [BOX / 9]), ValueError, r"boxes\[0\]"),
        (lambda: adjoin.Batch([FIELD.system], 2).evaluate(X), ValueError, "positions has the shape"),
        (lambda: adjoin.scatter(ROWS, INDEX, 1), IndexError, "index at position [12] is 1"),
        (lambda: adjoin.scatter(ROWS, INDEX), TypeError, "size"),
        (lambda: adjoin.scatter(ROWS, INDEX[1:], 2), ValueError, "source has 3 rows"),
        (lambda: adjoin.scatter(ROWS, INDEX / 1, 2), TypeError, "index has the dtype"),
        (lambda: adjoin.scatter(ROWS, INDEX, 2, "median"), ValueError, "reduce"),
        (lambda: adjoin.gather(ROWS, -INDEX), IndexError, "-1"),
        (lambda: adjoin.gather(ROWS[:0], INDEX), IndexError, "index"),
        (lambda: adjoin.gather(ROWS, adjoin.Plan(INDEX, 2)), ValueError, "source has 3 rows"),
        (lambda: adjoin.Simulation(FIELD.system, X, seed=-1), ValueError, "seed"),
        (lambda: adjoin.fit([ETHANOL], BONDS, holdout="half"), TypeError, "holdout"),
        (lambda: adjoin.fit([ETHANOL], ["k"]), ValueError, "HarmonicBondForce.Bond.k"),
    ],
)
def test_the_argument_is_named(call, error, words):
    with pytest.raises(error, match=words):
        call()
    assert_close(FIELD.evaluate(X, BOX).forces, CASE["forces"], 1e-11)


def test_random_arguments_crash_nothing(tmp_path):
    chooser, batch, frame = random.Random(1), adjoin.Batch([FIELD.system]), adjoin.Frame(X, X, 1.0)
    odd = [
        None,
        -1,
        0,
        2**70,
        1.5,
        np.nan,
        "",
        "<",
        [],
        {},
        [None],
        X[:0],
        X[:1],
        X * np.inf,
        X * 1e200,
        X * 0,
        BOX * 0,
    ]
    odd += [X.astype("f4"), X[None], X.T, INDEX, INDEX * 2**40, np.zeros(3, "f8,f8"), FIELD.system, [frame], object()]
    calls = [
        (FIELD.evaluate, {"positions": X, "box": BOX, "parameters": None}),
        (FIELD.hvp, {"positions": X, "direction": X, "box": BOX}),
        (FIELD.system.with_parameters, {"parameters": FIELD.parameters}),
        (batch.parameter_gradient, {"positions": X, "by_energies": [1], "by_forces": X}),
        (lambda **named: adjoin.Batch(**named).evaluate(X), {"systems": [FIELD.system], "frames": 1, "boxes": None}),
        (adjoin.scatter, {"source": ROWS, "index": INDEX, "size": 2, "reduce": "max"}),
        (adjoin.gather, {"source": ROWS, "index": INDEX}),
        (adjoin.Plan, {"index": INDEX, "size": 2}),
        (adjoin.Simulation, {"system": FIELD.system, "start": X, "time_step": 1, "pressure": 1, "temperature": 1}),
        (adjoin.minimize, {"system": FIELD.system, "start": X, "tolerance": 1e9}),
        (adjoin.write_state, {"path": tmp_path / "state.xml", "snapshot": X, "system": FIELD.system}),
        (lambda **named: adjoin.fit([adjoin.Molecule(**named)], BONDS), {"system": ETHANOL[0], "frames": [frame]}),
        (adjoin.fit, {"molecules": [ETHANOL], "parameters": BONDS, "bounds": None, "seed": 1, "max_evaluations": 1}),
    ]
    for _ in range(3000):
        function, named = chooser.choice(calls)
        named = named | {key: chooser.choice(odd) for key in chooser.choices([k for k in named if k != "path"], k=2)}
        with contextlib.suppress(TypeError, ValueError, IndexError, OSError, RuntimeError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            function(**named)
    assert_close(FIELD.evaluate(X, BOX).forces, CASE["forces"], 1e-11)


def long_evaluation():
    x = np.tile(adjoin.read_coordinates(WATER[1]).positions.astype(np.float32), (10_000, 1, 1))
    field = adjoin.ForceField(WATER[0], deterministic=True)
    return partial(field.evaluate, x, virial=True)


def long_run():
    return partial(adjoin.Simulation(WATER[0], adjoin.read_coordinates(WATER[1])).advance, 10**12)


@pytest.mark.parametrize("prepare", [long_evaluation, long_run])
def test_ctrl_c_stops_a_long_call_while_other_threads_run(prepare):
    """The signal comes from a thread, which needs the GIL to send it."""
    call = prepare()
    threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt) as caught:
        call()
        time.sleep(60)
    assert caught.traceback[-1].path.parent.name == "adjoin"


def test_threads_share_a_field():
    system, frames = molecule(0)
    field = adjoin.ForceField(system)
    with ThreadPoolExecutor(4) as pool:
        energies = list(pool.map(lambda x: field.evaluate(x).energy, [*frames] * 20))
    assert_close(energies, np.tile(field.evaluate(frames).energy, 20), 1e-11)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_multiprocessing(method):
    FIELD.evaluate(X, BOX)
    with multiprocessing.get_context(method).Pool(1) as pool:
        pending = pool.apply_async(FIELD.evaluate, (X, BOX))
        if ON_GPU and method == "fork":
            with pytest.raises(RuntimeError, match="fork"):
                pending.get(300)
        else:
            assert_close(pending.get(300).forces, CASE["forces"], 1e-11)


@pytest.mark.skipif(ON_GPU, reason="a forked child cannot use a GPU")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_while_another_thread_is_in_a_call():
    field, x = adjoin.ForceField(WATER[0]), adjoin.read_coordinates(WATER[1]).positions
    with ThreadPoolExecutor(1) as pool:
        pool.submit(field.evaluate, np.tile(x, (300, 1, 1)))
        time.sleep(0.1)
        child = multiprocessing.get_context("fork").Process(target=field.evaluate, args=(x,), daemon=True)
        child.start()
        child.join(120)
    assert child.exitcode == 0
