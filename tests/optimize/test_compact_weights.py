"""Weights of few bits stay that size in products and tables, and near misses run as written."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto
from onnx.helper import make_node
from support import program
from support.cases import Cases
from support.contrib import floats, integers

SIZE = 96  # square, so that only the attributes tell the axes apart
X = floats(2, 5, SIZE)


def plan_of(tmp_path, nodes, inputs, constants, expected, **tolerances):
    cases = Cases(tmp_path)
    case = cases.add_graph(nodes, inputs, {"y": expected}, constants)
    cases.check(**{"atol": 1e-4} | tolerances)
    return program.run("inspect", case / "model.onnx", "--plan").stdout


def quantized(dtype, axis, block, has_zeros):
    """The inputs of DequantizeLinear, and its result. An axis of None has one scale."""
    limits = ml_dtypes.iinfo(dtype)

    def draw(*shape):
        return integers(limits.max - limits.min + 1, *shape) + limits.min

    shape = () if axis is None else (SIZE,)
    if block:
        shape = tuple(-(-SIZE // block) if along == axis else SIZE for along in range(2))
    codes, zeros = draw(SIZE, SIZE), np.asarray(draw(*shape) * has_zeros)
    scales = np.asarray(floats(*shape) / limits.max / 9, "f4")

    def spread(values):
        if block:
            return np.repeat(values, block, axis)[:SIZE, :SIZE]
        return values[:, None] if axis == 0 else values

    inputs = {"codes": codes.astype(dtype), "scales": scales} | (
        {"zeros": zeros.astype(dtype)} if has_zeros else {}
    )
    return inputs, ((codes - spread(zeros)) * spread(scales)).astype("f4")


@pytest.mark.parametrize(
    ("dtype", "axis", "block", "transposed", "kernel"),
    [
        (ml_dtypes.int4, 0, 32, False, "by int4"),
        (ml_dtypes.uint4, 1, 64, True, "by int4"),
        (np.int8, 0, 16, False, "by int8"),
        (np.int8, 1, 0, False, "by int8"),
        (np.uint8, 0, 0, True, "by int8"),
        (np.uint8, None, 0, True, "by int8"),
        (np.int8, 0, 0, False, None),  # a scale for each row
        (ml_dtypes.int4, 1, 32, False, None),  # blocks across the columns
        (ml_dtypes.int4, 0, 12, False, None),  # blocks that end within a word
        (np.int16, 1, 0, False, None),
    ],
)
@pytest.mark.parametrize("has_zeros", [True, False])
def test_dequantized_weights(tmp_path, dtype, axis, block, transposed, kernel, has_zeros):
    constants, weights = quantized(dtype, axis, block, has_zeros)
    bias = floats(SIZE)
    nodes = [
        make_node("DequantizeLinear", list(constants), ["w"], axis=axis or 0, block_size=block),
        make_node("Transpose" if transposed else "Identity", ["w"], ["t"]),
        make_node("MatMul", ["x", "t"], ["p"]),
        make_node("Add", ["p", "bias"], ["s"]),
        make_node("Relu", ["s"], ["y"]),
    ]
    expected = np.maximum(X @ (weights.T if transposed else weights) + bias, 0)
    plan = plan_of(tmp_path, nodes, {"x": X}, constants | {"bias": bias}, expected)
    assert kernel in plan if kernel else "CompactLinear" not in plan


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_halves(tmp_path, dtype):
    x, weights = X[0].astype(dtype), (floats(SIZE, SIZE) / 9).astype(dtype)
    expected = (x.astype("f4") @ weights.astype("f4").T).astype(dtype)
    nodes = [make_node("Gemm", ["x", "w"], ["y"], transB=1)]
    plan = plan_of(tmp_path, nodes, {"x": x}, {"w": weights}, expected, rtol=1e-2)
    assert f"by {np.dtype(dtype).name}" in plan


IDS = np.int64([[3, -1, 40]])


@pytest.mark.parametrize(("axis", "is_shared"), [(0, True), (1, False)])
def test_table_of_halves_that_is_also_a_weight(tmp_path, axis, is_shared):
    table = (floats(SIZE, SIZE) / 9).astype("f2")
    wide = table.astype("f4")
    nodes = [
        make_node("Cast", ["table"], ["wide"], to=TensorProto.FLOAT),
        make_node("Gather", ["wide", "ids"], ["rows"], axis=axis),
        make_node("Reshape", ["rows", "shape"], ["x"]),
        make_node("Transpose", ["wide"], ["w"]),
        make_node("MatMul", ["x", "w"], ["y"]),
    ]
    expected = np.take(wide, IDS, axis).reshape(3, SIZE) @ wide.T
    plan = plan_of(tmp_path, nodes, {"ids": IDS}, {"table": table, "shape": np.int64([3, SIZE])}, expected)
    assert ("CompactRows" in plan) == is_shared


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_table_of_bytes_that_is_also_a_weight(tmp_path, dtype):
    constants, weights = quantized(dtype, None, 0, True)
    nodes = [
        make_node("Gather", ["codes", "ids"], ["rows"]),
        make_node("DequantizeLinear", ["rows", "scales", "zeros"], ["wide"]),
        make_node("Tanh", ["wide"], ["x"]),
        make_node("DequantizeLinear", list(constants), ["t"]),
        make_node("Transpose", ["t"], ["w"]),
        make_node("MatMul", ["x", "w"], ["y"]),
    ]
    plan = plan_of(tmp_path, nodes, {"ids": IDS}, constants, np.tanh(weights[IDS]) @ weights.T)
    assert "CompactRows" in plan


@pytest.mark.parametrize(("weights", "is_shared"), [("w", True), ("table", False)])
def test_table_that_is_a_transposed_weight(tmp_path, weights, is_shared):
    w = floats(SIZE, SIZE) / 9
    nodes = [
        make_node("Transpose", ["w"], ["table"]),
        make_node("Gather", ["table", "ids"], ["x"]),
        make_node("MatMul", ["x", weights], ["y"]),
    ]
    plan = plan_of(tmp_path, nodes, {"ids": IDS}, {"w": w}, w.T[IDS] @ (w if is_shared else w.T))
    assert ("CompactRows" in plan) == is_shared


@pytest.mark.parametrize(("weights", "is_shared"), [("w", True), ("table", False)])
def test_table_whose_transpose_is_a_weight(tmp_path, weights, is_shared):
    table = floats(SIZE, SIZE) / 9
    nodes = [
        make_node("Gather", ["table", "ids"], ["x"]),
        make_node("Transpose", ["table"], ["w"]),
        make_node("MatMul", ["x", weights], ["y"]),
    ]
    expected = table[IDS] @ (table.T if is_shared else table)
    plan = plan_of(tmp_path, nodes, {"ids": IDS}, {"table": table}, expected)
    assert ("CompactRows" in plan) == ("CompactLinear" in plan) == is_shared


def test_table_of_nibbles_that_is_also_a_weight(tmp_path):
    codes, scales = integers(256, 50, 3, 16, dtype=np.uint8), floats(50, 3) / 50
    nibbles = np.stack([codes & 15, codes >> 4], -1).reshape(50, 3, 32)
    weights = ((nibbles.astype("f4") - 8) * scales[..., None]).reshape(50, SIZE)
    common = {"domain": "com.microsoft", "block_size": 32}
    nodes = [
        make_node("Reshape", ["codes", "shape"], ["table"]),
        make_node("GatherBlockQuantized", ["table", "ids", "scales"], ["x"], **common),
        make_node("MatMulNBits", ["x", "codes", "scales"], ["y"], K=SIZE, N=50, **common),
    ]
    constants = {"codes": codes, "scales": scales, "shape": np.int64([50, 48])}
    assert "CompactRows" in plan_of(tmp_path, nodes, {"ids": IDS}, constants, weights[IDS] @ weights.T)
