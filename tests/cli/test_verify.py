"""onnxrun verify. A BatchNormalization folded into a Conv gives it real differences of rounding to find."""

import json

import numpy as np
import pytest
from support import program, tiny

PICTURE = {"x": ("f4", [1, 8, 24, 24])}


def report(*args, **options):
    return json.loads(program.run("verify", *args, "--json", **options).stdout)


def folded(weights, offset, *after, **constants):
    """s = BatchNormalization(Conv(x)), which takes `offset` away, and then the nodes `after`."""
    nodes = [
        tiny.node("Conv", ["x", "w"], ["sum"], name="rounded"),
        tiny.node("BatchNormalization", ["sum", "scale", "bias", "mean", "variance"], ["s"]),
        *after,
    ]
    statistics = {"scale": 0.1, "bias": 0, "mean": offset, "variance": 1}
    constants |= {name: np.full(8, value, "f4") for name, value in statistics.items()}
    constants["w"] = weights.astype("f4")
    return tiny.save("m.onnx", nodes, PICTURE, {after[-1].output[0] if after else "s": None}, constants)


def test_rounding_passes_and_a_step_beyond_it_is_named():
    model = folded(np.random.default_rng(0).normal(size=(8, 8, 3, 3)), 1, tiny.node("Softmax", ["s"], ["y"]))
    agreed = report(model)
    assert agreed["ok"] and agreed["compared"] >= 2 and 0 < agreed["largest_error"] < 1e-4
    first = report(model, "--rtol", 0, "--atol", 0, expect=1)["first"]
    assert first["cause"] == "difference" and "rounded" in first["nodes"]


def test_near_ties_are_excused_and_counted(onnxrun):
    random = np.random.default_rng(0)
    weights = random.normal(size=(1, 8, 3, 3)) + 1e-7 * random.normal(size=(8, 8, 3, 3))
    model = folded(weights, 0, tiny.node("ArgMax", ["s"], ["y"], axis=1))
    onnxrun(model, "--random", "--optimize", "off", "-o", "plain.npy")
    onnxrun(model, "--random", "-o", "optimised.npy")
    flips = (np.load("plain.npy") != np.load("optimised.npy")).sum()
    result = report(model)
    assert result["ok"] and result["excused"] == result["moved_outputs"] == flips > 0
    assert f"excused {flips} near ties" in onnxrun("verify", model).stdout


@pytest.mark.parametrize("test", [["Sign"], ["NonZero"], ["Equal", "zero"]])
def test_an_exact_threshold_that_rounding_moves_is_no_near_tie(onnxrun, test):
    """A mask's windows are counted, and those that are full are told by a difference of exactly 0."""
    model = folded(np.ones((8, 8, 3, 3)), 72, tiny.node(test[0], ["s", *test[1:]], ["y"]), zero=np.float32(0))
    np.save("x.npy", np.ones(PICTURE["x"][1], "f4"))
    onnxrun(model, "-i", "x.npy", "--optimize", "off", "-o", "plain.npy")
    onnxrun(model, "-i", "x.npy", "--expect", "plain.npy", expect=1)
    assert "rounded" in report(model, "-i", "x.npy", expect=1)["first"]["nodes"]


def test_a_nan_of_both_runs_is_told_but_hides_no_later_difference(onnxrun):
    nodes = [
        tiny.node("Neg", ["x"], ["negative"]),
        tiny.node("Sqrt", ["negative"], ["nan"], name="root"),
        tiny.node("ReduceSum", ["nan"], ["total"]),
        tiny.node("Where", ["never", "total", "x"], ["clean"]),
        tiny.node("Conv", ["clean", "w"], ["sum"], name="rounded"),
        tiny.node("Mul", ["sum", "scale"], ["y"]),
    ]
    weights = np.random.default_rng(0).normal(size=(8, 8, 3, 3)).astype("f4")
    constants = {"never": np.zeros(24, "?"), "w": weights, "scale": np.float32(0.1)}
    model = tiny.save("m.onnx", nodes, PICTURE, {"nan": None, "y": None}, constants)
    assert "root" in report(model)["first_nan"]["nodes"] and "NaN" in onnxrun("verify", model).stdout
    assert "rounded" in report(model, "--rtol", 0, "--atol", 0, expect=1)["first"]["nodes"]
