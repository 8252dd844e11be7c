"""The random operators: their distributions, and that they repeat."""

import numpy as np
import onnx
import pytest
from onnx import helper
from scipy import stats
from support import models, program
from support.cases import make_model

COUNT = 100_000


def draw(folder, nodes, x, *options):
    onnx.save(make_model(nodes, {"x": x}, [node.output[0] for node in nodes]), folder / "model.onnx")
    np.save(folder / "x.npy", x)
    program.run("run", folder / "model.onnx", "-i", folder / "x.npy", "-o", folder / "y.npz", *options)
    return dict(np.load(folder / "y.npz"))


@pytest.mark.parametrize(
    ("op", "attributes", "distribution"),
    [
        ("RandomNormal", {"shape": [COUNT]}, stats.norm()),
        ("RandomNormalLike", {"mean": 3.0, "scale": 2.0}, stats.norm(3, 2)),
        ("RandomUniform", {"shape": [COUNT], "seed": 0.0}, stats.uniform()),
        ("RandomUniformLike", {"low": -1.0, "high": 3.0}, stats.uniform(-1, 4)),
    ],
)
def test_continuous_distributions(tmp_path, op, attributes, distribution):
    node = helper.make_node(op, ["x"] * op.endswith("Like"), ["y"], **attributes)
    y = draw(tmp_path, [node], np.zeros(COUNT, np.float32))["y"]
    assert stats.kstest(y, distribution.cdf).statistic < 0.01
    assert abs(np.corrcoef(y[1:], y[:-1])[0, 1]) < 0.02


def test_bernoulli(tmp_path):
    chances = np.tile(np.float32([0, 0.2, 1]), (COUNT, 1))
    y = draw(tmp_path, [helper.make_node("Bernoulli", ["x"], ["y"])], chances)["y"]
    assert y.mean(0).tolist() == [0, pytest.approx(0.2, abs=0.01), 1]


def test_multinomial(tmp_path):
    logits = np.float32([[1000, -np.inf, 1000 + np.log(3), -np.inf]])
    y = draw(tmp_path, [helper.make_node("Multinomial", ["x"], ["y"], sample_size=COUNT)], logits)["y"]
    assert (np.bincount(y[0]) / COUNT).tolist() == [
        pytest.approx(0.25, abs=0.01),
        0,
        pytest.approx(0.75, abs=0.01),
    ]


def test_runs_repeat_and_nodes_differ(tmp_path):
    seeds = {"a": None, "b": None, "c": 1.0, "d": 1.0, "e": 2.0}
    nodes = [helper.make_node("RandomUniformLike", ["x"], [name], seed=seed) for name, seed in seeds.items()]
    x = np.zeros(COUNT, np.float16)
    first, second = draw(tmp_path, nodes, x), draw(tmp_path, nodes, x, "--threads", 1, "--optimize", "off")
    assert all(np.array_equal(first[name], second[name]) for name in seeds)
    assert np.array_equal(first["c"], first["d"])
    assert len({values.tobytes() for values in first.values()}) == 4
    assert first["a"].max() < 1


@pytest.mark.parametrize("trips", ["n", "five"], ids=["given", "constant"])
@pytest.mark.parametrize(
    "node",
    [
        "r = RandomUniformLike(ones)",
        "r = RandomNormalLike<seed=3.0>(ones)",
        "r = Bernoulli(halves)",
        "r = Multinomial<sample_size=64>(ones)",
        "r = Dropout<seed=3>(ones, half, yes)",
    ],
)
def test_each_trip_draws_its_own_numbers_and_runs_repeat(tmp_path, node, trips):
    model = models.parse(f"""
        g (int64 n) => (y)
        <int64 five = {{5}}, int64[2] shape = {{1, 64}}, float half = {{0.5}}, bool yes = {{1}}> {{
            halves = Expand(half, shape)
            ones = Add(halves, halves)
            y = Loop({trips}, yes) <body = b (int64 i, bool go) => (go, r) {{ {node} }}>
        }}""")
    path = models.save(model, tmp_path / "model.onnx")
    for level in ("off", "full"):
        program.run("run", path, "-i", "n=5", "-o", tmp_path / f"{level}.npy", "--optimize", level)
    y = np.load(tmp_path / "off.npy")
    assert len({trip.tobytes() for trip in y}) == 5
    assert np.array_equal(y, np.load(tmp_path / "full.npy"))
