"""Operators that reshape, cut, join, repeat, pad and generate tensors."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from support import program
from support.arrays import blank, ints, random_shape, sample
from support.cases import Cases, refusal

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
EMPTY = np.zeros((2, 0, 3), np.float32)
LOWEST, HIGHEST = np.iinfo(np.int64).min, np.iinfo(np.int64).max


def test_views(tmp_path):
    cases = Cases(tmp_path)
    one = np.array(7, np.int16)
    cases.add("Reshape", [X], [X.reshape(2, 12)], opset=1, shape=[0, -1])
    cases.add("Reshape", [one, ints(1, 1)], [one.reshape(1, 1)])
    cases.add("Reshape", [one.reshape(1), ints()], [one])
    cases.add("Reshape", [EMPTY, ints(-1, 6)], [EMPTY.reshape(0, 6)])
    cases.add("Flatten", [X], [X.reshape(24, 1)], axis=3)
    cases.add("Flatten", [one], [one.reshape(1, 1)], axis=0)
    cases.add("Squeeze", [X[:1, :1]], [X[0, 0]])
    cases.add("Squeeze", [X[:1, :1], ints(0, -3)], [X[0, :1]])
    cases.add("Squeeze", [X[:1, :1], ints()], [X[0, 0]])
    cases.add("Squeeze", [X[:1, :1]], [X[:1, 0]], opset=11, axes=[-2])
    cases.add("Unsqueeze", [X], [X[None, :, :, :, None]], opset=11, axes=[-1, 0])
    cases.add("Unsqueeze", [one, np.array(0)], [one.reshape(1)])
    cases.add("Shape", [X], [ints()], start=2, end=1)
    cases.add("Shape", [X], [ints(2, 3, 4)], start=LOWEST, end=HIGHEST)
    cases.add("Size", [EMPTY], [np.array(0)])
    cases.check(rtol=0, atol=0)


def test_dropout(tmp_path):
    cases = Cases(tmp_path)
    cases.add("Dropout", [X], [X, np.ones_like(X)], opset=7, ratio=0.3)
    cases.add("Dropout", [X, np.float32(0.3), np.array(False)], [X, np.ones(X.shape, bool)])
    kept = np.random.RandomState(5).uniform(size=X.shape) >= 0.75
    cases.add("Dropout", [X, np.float32(0.75), np.array(True)], [X * kept * 4, kept], seed=5)
    cases.check(rtol=0, atol=0)


def test_transpose(tmp_path):
    cases, rng = Cases(tmp_path), np.random.default_rng(1)
    for shape in [random_shape(rng, least_size=0) for _ in range(25)] + [[1, 3, 70, 90], [2, 130, 9, 67]]:
        x, perm = sample(rng, shape), rng.permutation(len(shape)).tolist()
        cases.add("Transpose", [x], [x.transpose(perm)], perm=perm)
    cases.add("Transpose", [np.float32(1)], [np.float32(1)])
    cases.check(rtol=0, atol=0)


def test_slice(tmp_path):
    cases, rng = Cases(tmp_path), np.random.default_rng(2)
    for _ in range(60):
        x = sample(rng, random_shape(rng))
        axes = rng.permutation(x.ndim)[: rng.integers(1, x.ndim + 1)]
        starts = ints(*(rng.integers(-x.shape[axis], x.shape[axis] + 2) for axis in axes))
        ends = rng.choice([LOWEST, -7, -2, 0, 3, HIGHEST], len(axes))
        steps = rng.choice([1, 1, 2, -1, -3, LOWEST, HIGHEST], len(axes))
        index = [slice(None)] * x.ndim
        for axis, *bounds in zip(axes, starts, ends, steps, strict=True):
            start, end, step = bounds
            index[axis] = slice(start, None if end == HIGHEST else end, step)
        cases.add("Slice", [x, starts, ends, axes - x.ndim, steps], [x[tuple(index)]])
    cases.add("Slice", [X], [X[1:, :2]], opset=9, starts=[1, 0], ends=[9, -1])
    cases.add("Slice", [EMPTY, ints(-1), ints(LOWEST), ints(1), ints(-1)], [EMPTY])
    # Unlike NumPy, ONNX clamps a backward start to the first element.
    cases.add("Slice", [X, ints(-9), ints(LOWEST), ints(0), ints(-1)], [X[:1]])
    cases.check(rtol=0, atol=0)


def test_concat_and_split(tmp_path):
    cases, rng = Cases(tmp_path), np.random.default_rng(3)
    for _ in range(20):
        shape, sizes = random_shape(rng), rng.integers(0, 4, rng.integers(1, 5))
        axis = int(rng.integers(-len(shape), len(shape)))
        shape[axis] = sizes.sum()
        whole = sample(rng, shape)
        parts = np.split(whole, np.cumsum(sizes)[:-1], axis)
        cases.add("Concat", parts, [whole], axis=axis)
        cases.add("Split", [whole, sizes], parts, axis=axis)
    cases.add("Concat", [X, X], [np.concatenate([X, X], 1)], opset=1)
    cases.add("Split", [X], [X[:, :1], X[:, 1:]], opset=11, axis=1, split=[1, 2])
    cases.add("Split", [X], [X[:, :2], X[:, 2:]], axis=1, num_outputs=2)
    many = helper.make_node("Concat", ["x"] * 3000, ["y"], axis=0)
    cases.add_graph([many], {"x": X}, {"y": np.tile(X, (3000, 1, 1))})
    cases.check(rtol=0, atol=0)


def test_concat_of_values_computed_in_place(tmp_path):
    cases = Cases(tmp_path)
    nodes = [
        helper.make_node("Neg", ["x"], ["a"]),
        helper.make_node("Add", ["x", "x"], ["b"]),
        helper.make_node("Concat", ["a", "x", "b", "a"], ["joined"], axis=0),
        helper.make_node("Neg", ["joined"], ["y"]),
        helper.make_node("Sub", ["b", "a"], ["z"]),
    ]
    cases.add_graph(nodes, {"x": X}, {"y": np.concatenate([X, -X, -2 * X, X]), "z": 3 * X})
    cases.check(rtol=0, atol=0)


def test_expand_and_tile(tmp_path):
    cases, rng = Cases(tmp_path), np.random.default_rng(4)
    for _ in range(15):
        shape = random_shape(rng, least_rank=0, least_size=0)
        x = sample(rng, [size if rng.integers(2) else 1 for size in shape])
        cases.add("Expand", [x, ints(2, *shape)], [np.broadcast_to(x, [2, *shape])])
        repeats = rng.integers(0, 4, x.ndim)
        cases.add("Tile", [x, repeats], [np.tile(x, repeats)])
    cases.add("Expand", [X, ints(1)], [X])
    cases.add("Tile", [X, np.float32(2), np.float32(1)], [np.tile(X, (1, 2, 1))], opset=1)
    cases.check(rtol=0, atol=0)


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
def test_pad(tmp_path, mode):
    cases, rng = Cases(tmp_path), np.random.default_rng(5)
    for _ in range(25):
        x = sample(rng, random_shape(rng)[:3])
        pads = np.array([rng.integers(-((size - 1) // 2), [3, 14][rng.integers(2)], 2) for size in x.shape])
        expected = x[tuple(slice(max(-a, 0), min(b, 0) or None) for a, b in pads)]
        for axis, widths in enumerate(np.maximum(pads, 0)):
            size = expected.shape[axis]
            at = np.arange(-widths[0], size + widths[1])
            period = max(2 * size - 2, 1)
            source = {"reflect": np.minimum(at % period, -at % period), "wrap": at % size}.get(mode, at)
            expected = np.take(expected, source, axis, mode="clip")
            if mode == "constant":
                np.moveaxis(expected, axis, 0)[(at < 0) | (at >= size)] = blank(x.dtype)
        cases.add("Pad", [x, pads.T.ravel()], [expected], mode=mode)
    cases.check(rtol=0, atol=0)


def test_pad_forms(tmp_path):
    cases = Cases(tmp_path)
    padded = np.pad(X, [(0, 0), (1, 2), (0, 0)], constant_values=1.5)
    cases.add("Pad", [X], [padded], opset=1, paddings=[0, 1, 0, 0, 2, 0], value=1.5)
    cases.add("Pad", [X], [padded], opset=2, pads=[0, 1, 0, 0, 2, 0], value=1.5)
    cases.add("Pad", [X, ints(1, 2), np.float32(1.5), ints(-2)], [padded], constant=[1, 3])
    cases.add("Pad", [X, ints(-5, 4), None, ints(0)], [np.zeros_like(X[:1])])
    cases.add("Pad", [EMPTY, ints(1, 1), None, ints(1)], [np.zeros((2, 2, 3), np.float32)])
    cases.add("CenterCropPad", [X, ints(1, 6)], [np.pad(X[..., 1:2], [(0, 0), (1, 2), (0, 0)])], axes=[2, 1])
    cases.check(rtol=0, atol=0)


def test_generators(tmp_path):
    cases = Cases(tmp_path)
    big = numpy_helper.from_array(ints(2**53 + 1))
    cases.add("ConstantOfShape", [ints()], [np.float32(0)])
    cases.add("ConstantOfShape", [ints(300, 7)], [np.full((300, 7), 2**53 + 1)], value=big)
    cases.add("Range", list(ints(LOWEST, HIGHEST, HIGHEST)), [ints(LOWEST, -1, HIGHEST - 1)])
    cases.add("Range", list(ints(5, -5, LOWEST)), [ints(5)])
    cases.add("Range", list(ints(5, 5, 1)), [ints()])
    cases.add("Range", list(np.int16([-30000, 30000, 25000])), [np.int16([-30000, -5000, 20000])])
    cases.add("Range", list(np.float64([1, -1, -0.75])), [np.float64([1, 0.25, -0.5])])
    for k in (-3, -1, 2, 4):
        cases.add("EyeLike", [X[0]], [np.eye(3, 4, k, bool)], k=k, dtype=TensorProto.BOOL)
    cases.add("EyeLike", [X[0]], [np.zeros_like(X[0])], k=LOWEST)
    cases.check(rtol=0, atol=0)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("Reshape", [X, ints(5, -1)], {}, "cannot reshape [2, 3, 4] to [5, -1]"),
        ("Reshape", [X, ints(-1, -1)], {}, "more than one -1"),
        ("Reshape", [EMPTY, ints(0, -1)], {"allowzero": 1}, "could be any size"),
        ("Squeeze", [X, ints(0)], {}, "cannot squeeze axis 0"),
        ("Unsqueeze", [X, ints(0, -5)], {}, "given twice"),
        ("Transpose", [X], {"perm": [0, 0, 1]}, "must list each axis"),
        ("Slice", [X, ints(0), ints(1), ints(0), ints(0)], {}, "step may not be 0"),
        ("Slice", [X, ints(0), ints(1, 1)], {}, "equally long"),
        ("Concat", [X, X[:1]], {"axis": 1}, "cannot be joined"),
        ("Split", [X, ints(1)], {}, "do not add up"),
        ("Expand", [X, ints(5)], {}, "do not broadcast"),
        ("Tile", [X, ints(2**40, 2**40, 1)], {}, "too large"),
        ("Pad", [X, ints(-2, -1), None, ints(0)], {}, "crop more than the whole"),
        ("Pad", [EMPTY, ints(1, 1), None, ints(1)], {"mode": "edge"}, "leave nothing of axis 1"),
        ("DepthToSpace", [X[None]], {"blocksize": 2}, "do not divide"),
        ("Range", list(ints(0, 1, 0)), {}, "delta may not be 0"),
        ("Range", list(np.float32([0, np.inf, 1])), {}, "too long"),
    ],
)
def test_refusals(tmp_path, op, inputs, attributes, message):
    assert message in refusal(Cases(tmp_path).add(op, inputs, [X], **attributes))


def test_a_chain_of_them_runs_in_bands(tmp_path):
    """The widest value is 12 MB, so the limit is met only if every node computes some rows at a time."""
    x = sample(np.random.default_rng(6), [3001, 8], np.float32)
    picks = np.arange(512) % 8
    nodes = [
        helper.make_node("Gather", ["x", "picks"], ["wide"], axis=1),
        helper.make_node("Concat", ["wide", "wide"], ["twice"], axis=1),
        helper.make_node("Pad", ["twice", "pads"], ["padded"], mode="reflect"),
        helper.make_node("Reshape", ["padded", "shape"], ["split"]),
        helper.make_node("Transpose", ["split"], ["turned"], perm=[0, 2, 1]),
        helper.make_node("Slice", ["turned", "starts", "ends", "axes"], ["y"]),
    ]
    constants = {"picks": picks, "pads": ints(0, 2, 0, 0), "shape": ints(-1, 2, 513)}
    constants |= {"starts": ints(0), "ends": ints(3), "axes": ints(1)}
    y = np.pad(np.tile(x[:, picks], 2), [(0, 0), (2, 0)], "reflect").reshape(-1, 2, 513)[..., :3]
    case = Cases(tmp_path).add_graph(nodes, {"x": x}, {"y": y.swapaxes(1, 2)}, constants)
    program.run("test", case, "--memory-limit", "9M", "--rtol", 0, "--atol", 0)


def test_reshape_infers_a_size_beside_a_copied_empty_axis(tmp_path):
    cases = Cases(tmp_path)
    cases.add("Reshape", [X[:0], ints(0, -1)], [X[:0].reshape(0, 12)])
    cases.add("Reshape", [EMPTY, ints(-1, 0, 2)], [EMPTY.reshape(3, 0, 2)])
    cases.check()
