"""ONNX's backend test suite, with 1.24's node cases and 1.22's others, and the cases in tests/cases."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from support import program

DATA = Path(onnx.__file__).parent / "backend" / "test" / "data"
PARTS = ["pytorch-converted", "pytorch-operator", "simple"]
SUITE_SIZE, LEAST_PASSED = 2368, 2340
TOLERANCES = ["--rtol", 1e-3, "--atol", 1e-7]
RANDOM_OPERATORS = {"Bernoulli", "RandomUniformLike"}
LIGHT_NETWORKS = [
    "bvlc_alexnet",
    "densenet121",
    "inception_v1",
    "inception_v2",
    "resnet50",
    "shufflenet",
    "squeezenet",
    "vgg19",
    "zfnet512",
]


def known_failures():
    """Maps each case to its kind."""
    lines = Path(__file__).with_name("known_failures.txt").read_text().splitlines()
    rows = [line.split(maxsplit=2) for line in lines if line and not line.startswith("#")]
    return {case: kind for case, kind, _reason in rows}


@pytest.mark.parametrize("level", ["off", "full"])
def test_only_the_known_failures_fail(level, newest_cases):
    folders = {"node": newest_cases / "node"} | {part: DATA / part for part in PARTS}
    result = program.run(
        "test", *folders.values(), *TOLERANCES, "--optimize", level, "--json", expect=1, timeout=900
    )
    report = json.loads(result.stdout)
    errors = {
        "/".join(Path(row["case"]).parts[-2:]): row["error"] for row in report["cases"] if not row["ok"]
    }
    known = known_failures()

    assert len(report["cases"]) == SUITE_SIZE
    assert {case: error for case, error in errors.items() if case not in known} == {}
    assert sorted(known.keys() - errors.keys()) == [], "these pass now: take them off the list"
    assert report["passed"] >= LEAST_PASSED
    for case, kind in known.items():
        part, name = case.split("/")
        folder = folders[part] / name
        if kind == "random":
            operators = {node.op_type for node in onnx.load(folder / "model.onnx").graph.node}
            assert operators & RANDOM_OPERATORS, case
            assert "differ" in errors[case], (case, errors[case])
        elif kind == "bfloat16":
            program.run("test", folder, "--rtol", 2**-6, "--atol", 1e-7, "--optimize", level)
        elif kind == "disputed":
            assert "differ" in errors[case], (case, errors[case])
        elif kind == "rounded":
            program.run("test", folder, "--rtol", 1e-3, "--atol", 2e-7, "--optimize", level)
        else:
            assert kind == "refused"
            assert "unsupported" in errors[case], (case, errors[case])


def test_block_formats_and_six_bit_floats(newest_cases):
    result = program.run("test", newest_cases / "extra", "--rtol", 0, "--atol", 0)
    assert result.stdout.splitlines()[-1] == "30 passed, 0 failed"


@pytest.mark.parametrize("level", ["off", "direct", "full"])
@pytest.mark.parametrize("name", ["founding", "reported", "exports"])
def test_own_cases(name, level):
    folder = program.ROOT / "tests" / "cases" / name
    count = sum(entry.is_dir() for entry in folder.iterdir())
    result = program.run("test", folder, "--optimize", level)
    assert result.stdout.splitlines()[-1] == f"{count} passed, 0 failed"


@pytest.mark.parametrize("name", LIGHT_NETWORKS)
def test_light_network(name, tmp_path):
    """With the input and the tolerances that ONNX's own runner uses."""
    model = DATA / "light" / f"light_{name}.onnx"
    graph = onnx.load(model).graph
    weights = {tensor.name for tensor in graph.initializer}
    (image,) = [value for value in graph.input if value.name not in weights]
    shape = [axis.dim_value or 1 for axis in image.type.tensor_type.shape.dim]
    ramp = np.arange(np.prod(shape)).reshape(shape) / np.prod(shape)
    np.save(tmp_path / "ramp.npy", ramp.astype(np.float32))
    settings = json.loads((DATA / "real" / f"test_{name}" / "data.json").read_text())

    expected = model.with_name(f"light_{name}_output_0.pb")
    tolerances = ["--rtol", settings["rtol"], "--atol", settings["atol"]]
    program.run("run", model, "--input", tmp_path / "ramp.npy", "--expect", expected, *tolerances)
