"""Which elementwise nodes become one step, and that they give the very same numbers as they do apart."""

import json

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from support import program
from support.cases import make_model

SHAPES = {"x": (3, 5, 300), "y": (3, 5, 300), "row": (300,), "column": (5, 1)}


def plan_and_compare(folder, lines, outputs, shapes=SHAPES, opset=21):
    """Each line is "result Op input... attribute=integer...". Returns the nodes of each step."""
    nodes = []
    for line in lines:
        result, op, *words = line.split()
        attributes = {key: int(value) for key, value in (word.split("=") for word in words if "=" in word)}
        inputs = [word for word in words if "=" not in word]
        nodes.append(helper.make_node(op, inputs, [result], name=result, **attributes))
    random = np.random.default_rng(0)
    inputs = {name: random.normal(size=shape).astype(np.float32) for name, shape in shapes.items()}
    onnx.save(make_model(nodes, inputs, outputs, {"two": np.float32(2)}, opset), folder / "model.onnx")
    np.savez(folder / "inputs.npz", **inputs)
    given = (folder / "model.onnx", "--input", folder / "inputs.npz")

    for level in ("off", "full"):
        program.run(*given, "--optimize", level, "--output", folder / f"{level}.npz")
    plain, fused = np.load(folder / "off.npz"), np.load(folder / "full.npz")
    for name in outputs:
        np.testing.assert_array_equal(fused[name], plain[name], strict=True)
    steps = json.loads(program.run("inspect", *given, "--plan", "--json").stdout)["steps"]
    return sorted(" ".join(step["nodes"]) for step in steps)


# The nodes, the outputs, and the nodes that each step must stand for.
CASES = {
    "a line": ("a Mul x row; b Sin a; c Pow b two; d Add c column", "d", "a b c d"),
    "a diamond": ("a Abs x; b Exp a; c Neg a; d Max b c y", "d", "a b c d"),
    "a mask": ("a Greater x y; b Cos x; c Where a b row", "c", "a b c"),
    "halves still round": (
        f"a Cast x to={TensorProto.FLOAT16}; b Cast a to={TensorProto.FLOAT}; c Sub b x",
        "c",
        "a b c",
    ),
    "an output in the middle": ("a Abs x; b Sqrt a; c Neg b; d Exp c", "b d", "a b; c d"),
    "a reader that is not elementwise": ("a Abs x; b Softmax a; c Sub a b", "c", "a; b; c"),
    "readers in two chains": ("a Abs x; b Exp a; c Neg a", "b c", "a; b; c"),
    "a small operand": ("a Exp row; b Sin a; c Mul x b; d Abs c", "d", "a b; c d"),
    "doubles": (f"a Cast x to={TensorProto.DOUBLE}; b Abs a; c Exp b", "c", "a; b; c"),
}


@pytest.mark.parametrize("name", CASES)
def test_steps(name, tmp_path):
    nodes, outputs, steps = CASES[name]
    assert plan_and_compare(tmp_path, nodes.split("; "), outputs.split()) == steps.split("; ")


def test_old_broadcasting_stays_apart(tmp_path):
    lines = ["a Add x row broadcast=1 axis=0", "b Abs a", "c Exp b"]
    assert plan_and_compare(tmp_path, lines, ["c"], {"x": (4, 4), "row": (4,)}, opset=6) == ["a", "b c"]


def test_a_long_sum_does_not_keep_all_its_terms_alive(tmp_path):
    shapes = {f"x{i}": (8,) for i in range(10)} | {"s0": (8,)}
    lines = [f"s{i + 1} Add s{i} x{i}" for i in range(9)]
    assert plan_and_compare(tmp_path, lines, ["s9"], shapes) == ["s1 s2 s3", "s4 s5 s6", "s7 s8 s9"]


def test_long_chains_are_cut(tmp_path):
    lines = [f"v{i + 1} {'Softsign' if i % 2 else 'Selu'} v{i}" for i in range(2400)]
    assert len(plan_and_compare(tmp_path, lines, ["v2400"], {"v0": (70,)})) == 100


@pytest.mark.parametrize("seed", range(10))
def test_random_graphs(seed, tmp_path):
    random = np.random.default_rng(seed)
    arities = {"Add": 2, "Sub": 2, "Mul": 2, "Min": 3, "Mean": 4, "Sum": 1, "Elu": 1, "Mish": 1, "Cos": 1}
    names, lines = [*SHAPES, "two"], []
    for index in range(60):
        op = random.choice(list(arities))
        lines.append(f"v{index} {op} {' '.join(random.choice(names[-5:] + names[:5], arities[op]))}")
        names.append(f"v{index}")
    assert any(" " in step for step in plan_and_compare(tmp_path, lines, names[-1:5:-12]))
