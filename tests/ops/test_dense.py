"""Conv, ConvTranspose, MatMul and Gemm against NumPy, on what the backend suite leaves out."""

import json

import numpy as np
import pytest
from onnx import helper
from support import program
from support.cases import Cases

LEVELS = ("off", "direct", "full")


def tap_slices(kernel, windows, strides, dilations):
    """For each tap, its index and the part of the padded image that it meets."""
    for tap in np.ndindex(*kernel):
        steps = zip(tap, windows, strides, dilations, strict=True)
        yield tap, tuple(slice(t * d, t * d + (n - 1) * s + 1, s) for t, n, s, d in steps)


def add_bias(y, bias):
    return y + bias.reshape(-1, *[1] * (y.ndim - 2))


def conv(x, w, bias, group, strides, dilations, pads):
    rank = x.ndim - 2
    padded = np.pad(x.astype(np.float64), [(0, 0), (0, 0), *zip(pads[:rank], pads[rank:], strict=True)])
    windows = (np.array(padded.shape[2:]) - (np.array(w.shape[2:]) - 1) * dilations - 1) // strides + 1
    padded = padded.reshape(len(x), group, -1, *padded.shape[2:])
    w = w.reshape(group, -1, *w.shape[1:])
    y = sum(
        np.einsum("ngc...,gkc->ngk...", padded[..., *part], w[..., *tap])
        for tap, part in tap_slices(w.shape[3:], windows, strides, dilations)
    )
    return add_bias(y.reshape(len(x), -1, *windows), bias).astype(x.dtype)


def conv_transpose(x, w, bias, group, strides, dilations, pads, output_padding):
    rank, windows = x.ndim - 2, np.array(x.shape[2:])
    size = (windows - 1) * strides + (np.array(w.shape[2:]) - 1) * dilations + 1 + output_padding
    y = np.zeros((len(x), group, w.shape[1], *size))
    grouped, w = x.reshape(len(x), group, -1, *windows), w.reshape(group, -1, *w.shape[1:])
    for tap, part in tap_slices(w.shape[3:], windows, strides, dilations):
        y[..., *part] += np.einsum("ngc...,gck->ngk...", grouped, w[..., *tap], dtype=np.float64)
    kept = [slice(pads[i], size[i] - pads[rank + i]) for i in range(rank)]
    return add_bias(y.reshape(len(x), -1, *size)[..., *kept], bias).astype(x.dtype)


def random_window(rng, rank):
    return {
        "group": int(rng.choice([1, 1, 2, 9])),
        "strides": rng.integers(1, 4, rank).tolist(),
        "dilations": rng.integers(1, 3, rank).tolist(),
        "pads": rng.integers(0, 3, 2 * rank).tolist(),
    }


@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
def test_random_convolutions(tmp_path, op):
    rng, cases = np.random.default_rng(1), Cases(tmp_path)
    for index in range(80):
        rank, dtype = 1 + index % 4, np.float64 if index % 7 == 0 else np.float32
        window = random_window(rng, rank)
        group, (inputs, outputs) = window["group"], rng.choice([1, 1, 3, 9], 2)
        channels = (group * outputs, inputs) if op == "Conv" else (group * inputs, outputs)
        x = rng.uniform(-1, 1, (1 + index % 2, group * inputs, *rng.integers(5, 5 + 8 // rank, rank)))
        w = rng.uniform(-0.5, 0.5, (*channels, *rng.integers(1, 4, rank)))
        operands = [array.astype(dtype) for array in (x, w, rng.uniform(-1, 1, group * outputs))]
        if op == "ConvTranspose":
            window["output_padding"] = rng.integers(0, window["strides"]).tolist()
        y = (conv if op == "Conv" else conv_transpose)(*operands, **window)
        cases.add(op, operands, [y], constant=(1, 2) if index % 5 else (), **window)
    cases.check()


def test_each_algorithm_runs_where_it_should_and_agrees(tmp_path):
    rng, cases = np.random.default_rng(2), Cases(tmp_path)
    table = [  # inputs, outputs, groups, kernel, stride, the default level's kernel
        (32, 40, 1, 3, 1, "winograd_f43"),
        (64, 64, 2, 3, 1, "winograd_f43"),
        (32, 40, 1, 3, 2, "direct"),
        (32, 40, 1, 1, 1, "gemm"),
        (24, 24, 24, 3, 1, "depthwise"),
    ]
    for inputs, outputs, group, kernel, stride, name in table:
        window = {"group": group, "strides": [stride] * 2, "dilations": [1, 1], "pads": [kernel // 2] * 4}
        x = rng.uniform(-1, 1, (1, inputs, 27, 30)).astype(np.float32)
        w = rng.uniform(-0.1, 0.1, (outputs, inputs // group, kernel, kernel)).astype(np.float32)
        bias = rng.uniform(-1, 1, outputs).astype(np.float32)
        case = cases.add("Conv", [x, w, bias], [conv(x, w, bias, **window)], constant=(1, 2), **window)
        kernels = {}
        for level in LEVELS:
            plan = program.run("inspect", case / "model.onnx", "--plan", "--json", "--optimize", level)
            kernels[level] = [step["kernel"] for step in json.loads(plan.stdout)["steps"]]
        assert name in kernels["full"]
        assert "winograd_f43" not in kernels["direct"]
        has_onednn = "oneDNN" in program.run("--version").stdout
        assert kernels["off"][0].startswith("onednn:" if has_onednn else "plain_conv")
        assert "ref" not in kernels["off"][0]
    cases.check(LEVELS)


def test_a_residual_that_is_also_the_input(tmp_path):
    rng, cases = np.random.default_rng(3), Cases(tmp_path)
    x = rng.uniform(-1, 1, (1, 32, 24, 24)).astype(np.float32)
    w = rng.uniform(-0.1, 0.1, (32, 32, 3, 3)).astype(np.float32)
    hidden = x
    nodes = []
    for i in range(3):
        nodes.append(helper.make_node("Conv", [f"h{i}", "w"], [f"c{i}"], pads=[1] * 4))
        nodes.append(helper.make_node("Add", [f"c{i}", f"h{i}"], [f"h{i + 1}"]))
        hidden = hidden + conv(hidden, w, np.zeros(32), 1, [1, 1], [1, 1], [1] * 4)
    cases.add_graph(nodes, {"h0": x}, {"h3": hidden}, {"w": w})
    cases.check(LEVELS, atol=1e-4)


def test_empty_convolutions(tmp_path):
    cases, bias = Cases(tmp_path), np.float32([1, 2])
    only_bias = add_bias(np.zeros((1, 2, 4, 4), np.float32), bias)
    for constant in ((), (1, 2)):
        for op, x, w, y in [
            ("Conv", (0, 3, 5, 5), (2, 3, 2, 2), only_bias[:0]),
            ("Conv", (1, 0, 5, 5), (2, 0, 2, 2), only_bias),
            ("ConvTranspose", (1, 0, 3, 3), (0, 2, 2, 2), only_bias),
        ]:
            cases.add(op, [np.ones(x, np.float32), np.ones(w, np.float32), bias], [y], constant=constant)
    cases.check()


def test_matmul_shapes_and_types(tmp_path):
    rng, cases = np.random.default_rng(4), Cases(tmp_path)
    shapes = [
        ((5,), (5,)),
        ((5,), (2, 5, 3)),
        ((2, 3, 5), (5,)),
        ((2, 1, 7, 5), (3, 5, 19)),
        ((4, 9, 33), (1, 1, 33, 20)),
        ((9, 4, 5), (9, 5, 6)),
        ((3, 0), (0, 4)),
        ((2, 3, 0), (2, 0, 4)),
        ((0, 3, 2), (2, 4)),
    ]
    for left, right in shapes:
        for dtype in (np.float32, np.float64, np.float16, np.int32, np.uint64):
            a, b = rng.integers(0, 7, left).astype(dtype), rng.integers(0, 7, right).astype(dtype)
            for constant in ((), (1,)):
                cases.add("MatMul", [a, b], [a @ b], constant=constant)
    large = np.int64([[2**40 + 1, 3]])
    cases.add("MatMul", [large, np.int64([[2**20 + 1], [1]])], [np.int64([[(2**40 + 1) * (2**20 + 1) + 3]])])
    cases.check(rtol=0, atol=0)


def test_gemm_attributes_and_types(tmp_path):
    rng, cases = np.random.default_rng(5), Cases(tmp_path)
    for index, c_shape in enumerate([(), (1,), (19,), (7, 1), (1, 19), (7, 19), None] * 8):
        dtype = (np.float32, np.float32, np.float32, np.float64, np.int64)[index % 5]
        trans_a, trans_b, alpha, beta = index % 2, index // 2 % 2, (1.0, 2.0, -3.0)[index % 3], index // 4 % 3
        a, b = rng.integers(-5, 5, (7, 11)).astype(dtype), rng.integers(-5, 5, (11, 19)).astype(dtype)
        c = None if c_shape is None else rng.integers(-5, 5, c_shape).astype(dtype)
        y = (alpha * a @ b + (0 if c is None else beta * c)).astype(dtype)
        operands = [a.T if trans_a else a, b.T if trans_b else b, c]
        attributes = {"transA": trans_a, "transB": trans_b, "alpha": alpha, "beta": float(beta)}
        cases.add("Gemm", operands, [y], constant=(1, 2) if index < 28 else (), **attributes)
    cases.check(rtol=0, atol=0)


IMAGE, FILTERS = (1, 4, 5, 5), (2, 4, 3, 3)


@pytest.mark.parametrize(
    ("op", "shapes", "attributes", "complaint"),
    [
        ("Conv", [IMAGE, (2, 3, 3, 3)], {}, "the input has 4 channels"),
        ("Conv", [IMAGE, (2, 4, 3)], {}, "same number of dimensions"),
        ("Conv", [IMAGE, FILTERS, (1,)], {}, "each of the 2 output channels"),
        ("Conv", [IMAGE, FILTERS], {"group": 0}, "positive divisor"),
        ("Conv", [IMAGE, FILTERS], {"strides": [1, 0]}, "at least 1"),
        ("Conv", [IMAGE, FILTERS], {"pads": [1, 1]}, "must have 4 values"),
        ("Conv", [IMAGE, FILTERS], {"pads": [2**62] * 4}, "too large"),
        ("Conv", [IMAGE, FILTERS], {"dilations": [3, 1]}, "too small"),
        ("Conv", [IMAGE, FILTERS], {"kernel_shape": [2, 2]}, "the weights' kernel is [3, 3]"),
        ("Conv", [IMAGE, FILTERS], {"auto_pad": "VALID", "pads": [1] * 4}, "only one of the two"),
        ("ConvTranspose", [IMAGE, (4, 2, 3, 3)], {"pads": [4] * 4}, "the pads take 8 elements"),
        ("ConvTranspose", [IMAGE, (4, 2, 3, 3)], {"output_shape": [7]}, "must have 2 values"),
        ("MatMul", [(2, 3), (4, 5)], {}, "3 columns meet 4 rows"),
        ("MatMul", [(), (4, 5)], {}, "scalars"),
        ("Gemm", [(2, 3), (3, 5), (3, 2, 5)], {}, "does not broadcast"),
    ],
)
def test_refusals(tmp_path, op, shapes, attributes, complaint):
    operands = [np.ones(shape, np.float32) for shape in shapes]
    case = Cases(tmp_path).add(op, operands, [operands[0]], constant=(1, 2), **attributes)
    assert complaint in program.run("run", case / "model.onnx", "--random", expect=3).stderr
