"""Gathers, scatters, masks, and operators whose output is as long as the data decides."""

import numpy as np
import pytest
from onnx import helper
from support.arrays import blank, ints, random_shape, sample
from support.cases import Cases, refusal

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
REDUCTIONS = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}


def random_elements(rng, x):
    """An axis, indices for GatherElements or ScatterElements, and the NumPy index that they stand for."""
    axis = int(rng.integers(x.ndim))
    shape = [rng.integers(1, 8 if along == axis else size + 1) for along, size in enumerate(x.shape)]
    indices = rng.integers(-x.shape[axis], x.shape[axis], shape)
    index = list(np.indices(shape))
    index[axis] = indices
    return axis, indices, tuple(index)


def random_coordinates(rng, shape, picks):
    sizes = shape[: rng.integers(1, len(shape) + 1)]
    return np.stack([rng.integers(-size, size, picks) for size in sizes], -1)


def test_gathers(tmp_path):
    cases, rng = Cases(tmp_path), np.random.default_rng(1)
    for shape in [random_shape(rng) for _ in range(20)] + [[90, 70, 11]] * 3:
        x = sample(rng, shape)
        axis, indices, index = random_elements(rng, x)
        cases.add("GatherElements", [x, indices], [x[index]], axis=axis)

        picks = np.asarray(rng.integers(-shape[axis], shape[axis], random_shape(rng, 0, 0)[:2]), np.int32)
        taken = np.asarray(np.take(x, picks, axis), x.dtype)
        cases.add("Gather", [x, picks], [taken], constant=[rng.integers(3)], axis=axis - x.ndim)

        at = random_coordinates(rng, shape, (2, 3))
        batch = np.stack([x, x[::-1]])
        expected = np.stack([entry[tuple(rows.T)] for entry, rows in zip(batch, at, strict=True)])
        cases.add("GatherND", [batch, at], [expected], batch_dims=1)
    cases.add("Gather", [X, np.array(-1)], [X[-1]], constant=[1])
    cases.add("Gather", [X, np.array(1)], [X[:, 1]], constant=[1], axis=1)
    cases.check(rtol=0, atol=0)


@pytest.mark.parametrize("reduction", ["none", *REDUCTIONS])
def test_scatters(tmp_path, reduction):
    cases, rng = Cases(tmp_path), np.random.default_rng(2)

    def add(op, x, indices, index, **attributes):
        updates, expected = rng.integers(-2, 3, x[index].shape).astype(x.dtype), x.copy()
        if reduction == "none":
            expected[index] = updates
        else:
            REDUCTIONS[reduction].at(expected, index, updates)
        cases.add(op, [x, indices, updates], [expected], reduction=reduction, **attributes)

    for dtype in [np.float32, np.float16, np.int64, np.int8, np.bool_] * 3:
        x = sample(rng, random_shape(rng), dtype)
        axis, indices, index = random_elements(rng, x)
        add("ScatterElements", x, indices, index, axis=axis)
        at = random_coordinates(rng, x.shape, rng.integers(5))
        add("ScatterND", x, at, tuple(at.T))
    cases.check(rtol=0, atol=0)


def test_scatter_keeps_nan(tmp_path):
    cases = Cases(tmp_path)
    inputs = [np.float32([np.nan, 1]), ints(0, 1), np.float32([1, np.nan])]
    for reduction in ("max", "min"):
        cases.add("ScatterElements", inputs, [np.float32([np.nan, np.nan])], reduction=reduction)
    cases.check()


def test_scatter_from_its_own_data(tmp_path):
    cases = Cases(tmp_path)
    nodes = [
        helper.make_node("Neg", ["x"], ["data"]),
        helper.make_node("ScatterND", ["data", "at", "data"], ["swapped"]),
        helper.make_node("Neg", ["swapped"], ["y"]),
    ]
    cases.add_graph(nodes, {"x": X}, {"y": X[::-1]}, {"at": ints([1], [0])})
    cases.check()


def test_tensor_scatter_wraps_only_the_sequence_axis(tmp_path):
    cases = Cases(tmp_path)
    cache, update = np.zeros((3, 2, 1), np.int64), np.arange(1, 7).reshape(3, 2, 1)
    expected = ints([1, 2], [4, 3], [6, 5])[..., None]
    cases.add("TensorScatter", [cache, update, ints(0, 1, 7)], [expected], opset=24, mode="circular")
    cases.check()


def test_masks(tmp_path):
    cases, rng = Cases(tmp_path), np.random.default_rng(3)
    for k in (-(2**63), -2, 0, 1, 2**63 - 1):
        x = sample(rng, [2, 4, 3])
        above = np.arange(3) - np.arange(4)[:, None]
        for upper, kept in enumerate([above <= k, above >= k]):
            expected = x.copy()
            expected[:, ~kept] = blank(x.dtype)
            cases.add("Trilu", [x, np.array(k)], [expected], upper=upper)
    indices, words = np.float32([1.9, -1, 3, -4]), np.array(["off", "on"], object)
    hot = ints([0, 0, 0, 0], [1, 0, 0, 0], [0, 1, 0, 0])
    cases.add("OneHot", [indices, np.float32([3]), words], [words[hot]], axis=0)
    cases.add("OneHot", [np.array(-1), np.array(2), ints(5, 6)], [ints(5, 5)], opset=9)
    cases.check()


def test_selections(tmp_path):
    cases = Cases(tmp_path)
    cases.add("NonZero", [np.float16([[0, np.nan], [-0.0, 2]])], [ints([0, 1], [1, 1])])
    cases.add("NonZero", [np.zeros((2, 0))], [np.zeros((2, 0), np.int64)])
    cases.add("NonZero", [np.array(["", "0"], object)], [ints([1])])
    cases.add("NonZero", [np.array(3)], [np.zeros((0, 1), np.int64)])
    cases.add("Compress", [X, np.array([False, True])], [X[:, 1:2]], axis=-2)
    cases.add("Compress", [X, np.array([False])], [X.ravel()[:0]])
    with_nan = np.float32([np.nan, 2, np.nan, -1])
    cases.add("Unique", [with_nan], [with_nan[[3, 1, 0]], ints(3, 1, 0), ints(2, 1, 2, 0), ints(1, 1, 2)])
    words = np.array(["b", "a", "b", ""], object)
    cases.add("Unique", [words], [words[[3, 1, 0]]])
    cases.add("Unique", [words], [words[[0, 1, 3]], ints(0, 1, 3), ints(0, 1, 0, 2)], sorted=0)
    huge = np.uint64([2**64 - 1, 2**64 - 2, 1])
    cases.add("Unique", [huge], [huge[::-1]])
    bits = np.random.default_rng(4).integers(-1, 1, (2, 30, 2))
    y, first, inverse, counts = np.unique(bits, True, True, True, axis=1)
    cases.add("Unique", [bits], [y, first, inverse.ravel(), counts], axis=-2)
    cases.check(rtol=0, atol=0)


@pytest.mark.parametrize(
    ("op", "inputs", "message"),
    [
        ("Gather", [X, ints(2)], "the index 2 is out of range for an axis of size 2"),
        ("Gather", [X, ints(-3)], "the index -3 is out of range"),
        ("Gather", [X, np.float32([0])], "must be int32 or int64"),
        ("GatherElements", [X, np.zeros((1, 4, 1), np.int64)], "longer than the data"),
        ("GatherND", [X, ints(0, 3)], "the index 3 is out of range"),
        ("GatherND", [X, ints(0, 0, 0, 0)], "more coordinates"),
        ("ScatterElements", [X, np.full(X.shape, 2), X], "the index 2 is out of range"),
        ("ScatterND", [X, ints([0]), X], "but the indices pick [1, 3, 4]"),
        ("TensorScatter", [X, X[:, :2], ints(0, 2)], "do not fit into a cache of 3"),
        ("ReverseSequence", [X, ints(1, 2, 3)], "a sequence length is 3"),
        ("Compress", [X[0, 0], np.ones(5, bool)], "the index 4 is out of range"),
        ("OneHot", [ints(0), np.array(2), ints(1)], "an off value and an on value"),
    ],
)
def test_refusals(tmp_path, op, inputs, message):
    assert message in refusal(Cases(tmp_path).add(op, inputs, [X], opset=24))
