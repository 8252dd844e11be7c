"""Reductions, running totals and rankings, where ONNX's own suite stops."""

import itertools

import numpy as np
import pytest
from support import program
from support.cases import Cases

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

REDUCTIONS = {
    "ReduceL1": lambda x, **how: abs(x).sum(**how),
    "ReduceL2": lambda x, **how: np.sqrt((x * x).sum(**how)),
    "ReduceLogSum": lambda x, **how: np.log(x.sum(**how)),
    "ReduceLogSumExp": lambda x, **how: np.log(np.exp(x).sum(**how)),
    "ReduceMax": lambda x, **how: x.max(initial=-np.inf, **how),
    "ReduceMean": lambda x, **how: x.mean(**how) if x.size else x.sum(**how),
    "ReduceMin": lambda x, **how: x.min(initial=np.inf, **how),
    "ReduceProd": np.prod,
    "ReduceSum": np.sum,
    "ReduceSumSquare": lambda x, **how: (x * x).sum(**how),
}


@pytest.fixture
def cases(tmp_path):
    return Cases(tmp_path)


def test_every_choice_of_axes(cases):
    random = np.random.default_rng(0)
    dtypes = itertools.cycle([np.float32, np.float64, np.float16])
    for (op, function), shape in itertools.product(REDUCTIONS.items(), [(), (3, 4, 5), (2, 0, 3)]):
        for count in range(len(shape) + 1):
            for axes in itertools.combinations(range(len(shape)), count):
                x = np.asarray(random.uniform(0.5, 1.5, shape), next(dtypes))
                keep = int(random.integers(2))
                y = function(x.astype(np.float64), axis=axes, keepdims=bool(keep)).astype(x.dtype)
                cases.add(op, [x, np.int64(axes)], [y], constant=[1], keepdims=keep, noop_with_empty_axes=1)
        cases.add(op, [x], [function(x.astype(np.float64), keepdims=True).astype(x.dtype)], opset=11)
    cases.check()


def test_extreme_values(cases):
    x = np.float32([[1000, 1000], [-np.inf, -np.inf], [np.inf, 0], [np.nan, 1], [-np.inf, -1000]])
    cases.add("ReduceLogSumExp", [x], [np.logaddexp(*x.T)], opset=13, axes=[1], keepdims=0)
    cases.add("ReduceMax", [x], [x.max(1)], opset=13, axes=[-1], keepdims=0)
    cases.add("ReduceL2", [np.float32([3e30, 4e30])], [np.float32([5e30])])
    cases.add("ReduceMean", [np.full(500_000, 0.1, np.float32)], [np.float32([0.1])])
    cases.check(rtol=1e-6, atol=0)


def test_integers_and_bools(cases):
    big = np.int64([2**62 + 1, 2**62 + 3, -(2**62)])
    cases.add("ReduceSum", [big], [np.int64([2**62 + 4])])
    cases.add("ReduceMax", [big], [big[1:2]])
    cases.add("ReduceMean", [np.int32([2, 4]), np.int64([0, -1])], [np.int32([3])])
    cases.add("ReduceMean", [np.int32([2**31 - 1, 2**31 - 2])], [np.int32([2**31 - 2])])
    cases.add("ReduceMean", [np.int32([-3, -4])], [np.int32([-3])])
    cases.add("ReduceL2", [np.int64([3 << 40, 4 << 40])], [np.int64([5 << 40])])
    cases.add("ReduceMin", [np.zeros(0, np.int8)], [np.int8([127])])
    cases.add("ReduceMin", [np.zeros(0, bool)], [np.array([True])])
    cases.add("ReduceMax", [np.array([False, True])], [np.array([True])])
    cases.add("ArgMax", [big], [np.int64([1])])
    cases.add("CumSum", [big, np.int32(0)], [np.cumsum(big)])
    cases.check(rtol=0, atol=0)


def test_global_pools(cases):
    x = np.random.default_rng(1).normal(size=(2, 3, 4, 5, 2)).astype(np.float32)
    how = {"axis": (2, 3, 4), "keepdims": True}
    cases.add("GlobalAveragePool", [x], [x.mean(**how)])
    cases.add("GlobalMaxPool", [x], [x.max(**how)])
    for opset, p in [(22, 1), (22, 2), (22, 3), (1, 1.5)]:
        cases.add("GlobalLpPool", [x], [(abs(x) ** p).sum(**how) ** (1 / p)], opset=opset, p=p)
    cases.check()


def test_lines_along_each_axis(cases):
    random = np.random.default_rng(2)
    for dtype, axis in itertools.product([np.float32, np.int64, np.uint32], range(3)):
        x = random.integers(0, 40, (3, 300, 7)).astype(dtype)
        flipped = np.flip(x, axis)
        length = x.shape[axis]
        cases.add("ArgMax", [x], [x.argmax(axis, keepdims=True)], axis=axis)
        cases.add(
            "ArgMin", [x], [length - 1 - flipped.argmin(axis)], axis=axis, keepdims=0, select_last_index=1
        )
        later = np.flip(flipped.cumsum(axis, dtype), axis) - x
        cases.add("CumSum", [x, np.int64(axis - 3)], [later], exclusive=1, reverse=1)
        for k, largest in [(0, 1), (2, 1), (3, 0), (length, 1)]:
            order = np.argsort(40 - x if largest else x, axis, kind="stable").take(range(k), axis)
            cases.add(
                "TopK",
                [x, np.int64([k])],
                [np.take_along_axis(x, order, axis), order],
                axis=axis,
                largest=largest,
            )
    cases.check(rtol=0, atol=0)


def test_rankings_of_special_values(cases):
    x = np.float32([-0.0, np.nan, 0, np.inf, -1, np.nan])
    cases.add("ArgMax", [x], [np.int64([1])])
    cases.add("ArgMin", [x], [np.int64([1])])
    grid = np.stack([x, x[::-1], np.arange(6, dtype=np.float32), np.full(6, -np.inf, np.float32)])
    for dtype, axis in itertools.product([np.float32, np.float64], range(2)):
        cases.add("ArgMax", [grid.astype(dtype)], [grid.argmax(axis)], axis=axis, keepdims=0)
        cases.add("ArgMin", [grid.astype(dtype)], [grid.argmin(axis)], axis=axis, keepdims=0)
    cases.add("TopK", [x], [x[[1, 5, 3, 0]], np.int64([1, 5, 3, 0])], opset=1, k=4)
    cases.add("TopK", [x, np.int64([5])], [x[[4, 0, 2, 3, 1]], np.int64([4, 0, 2, 3, 1])], largest=0)
    cube = np.float32([[[1, 5], [5, 2]]])
    cases.add("Hardmax", [cube], [np.float32([[[0, 1], [0, 0]]])], opset=11)
    cases.add("Hardmax", [cube], [np.float32([[[0, 1], [1, 0]]])], axis=1)
    cases.check(rtol=0, atol=0)


@pytest.mark.parametrize(
    ("op", "inputs", "message"),
    [
        ("ReduceSum", [np.ones(2), np.int64([1])], "axis 1 is out of range"),
        ("ReduceSum", [np.ones(2, bool)], "bool is not supported"),
        ("GlobalMaxPool", [np.ones(2)], "a batch and a channel axis"),
        ("ArgMax", [np.ones((0, 2))], "no element to pick"),
        ("TopK", [np.ones(2), np.int64([3])], "k is 3"),
        ("CumSum", [np.ones(2), np.int64(4)], "axis 4 is out of range"),
    ],
)
def test_refusals(cases, op, inputs, message):
    result = program.run("test", cases.add(op, inputs, inputs[:1]), expect=None)
    assert result.returncode > 0
    assert message in result.stdout + result.stderr
