"""Quantisation, integer products and the com.microsoft operators."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto
from support.cases import Cases, refusal
from support.oracle import onnxruntime_outputs

F32, U8, I8, I32 = np.float32, np.uint8, np.int8, np.int32
BYTE_PAIRS = list(itertools.product([U8, I8], repeat=2))


def integers(random, dtype, shape):
    limits = ml_dtypes.iinfo(dtype)
    return random.integers(limits.min, limits.max + 1, shape).astype(dtype)


# The input's shape, the parameters' shape, attributes, and how parameters spread over the input.
GRANULARITIES = [
    ((), (), {}, lambda p: p),
    ((0, 3), (), {}, lambda p: p),
    ((3, 50_001), (1,), {}, lambda p: p),
    ((2, 3, 37), (3,), {}, lambda p: p[:, None]),
    ((70, 1100), (1100,), {"axis": -1}, lambda p: p),
    ((3, 37), (3, 3), {"block_size": 16}, lambda p: p.repeat(16, 1)[:, :37]),
    ((2, 5, 3), (2, 3, 3), {"block_size": 2}, lambda p: p.repeat(2, 1)[:, :5]),
]


def test_quantize_and_dequantize(tmp_path):
    cases, random = Cases(tmp_path), np.random.default_rng(0)
    for dtype in (U8, I8, np.int16, np.uint16, ml_dtypes.int4, ml_dtypes.uint2):
        limits = ml_dtypes.iinfo(dtype)
        for shape, parameters, attributes, spread in GRANULARITIES:
            x = (random.integers(-600, 600, shape) / 4).astype(F32)
            scale = random.choice([0.5, 0.3, 2], parameters).astype(F32)
            zero = integers(random, dtype, parameters)
            steps = np.clip(np.rint(x / spread(scale)) + spread(zero.astype(F32)), limits.min, limits.max)
            y = steps.astype(I32).astype(dtype)
            restored = (steps - spread(zero.astype(F32))) * spread(scale)
            cases.add("QuantizeLinear", [x, scale, zero], [y], opset=25, **attributes)
            cases.add("DequantizeLinear", [y, scale, zero], [restored], [1, 2], opset=25, **attributes)
    cases.check(rtol=0, atol=0)


def test_the_precision_of_the_division(tmp_path):
    cases = Cases(tmp_path)
    x, scale, zero = F32([2049, 4099]), np.float16(1), np.int16(0)
    cases.add("QuantizeLinear", [x, scale, zero], [np.int16([2048, 4100])], opset=23)
    cases.add("QuantizeLinear", [x, scale, zero], [np.int16(x)], opset=23, precision=TensorProto.FLOAT)
    cases.check(rtol=0, atol=0)


def test_dynamic_quantization(tmp_path):
    cases, random = Cases(tmp_path), np.random.default_rng(0)
    for x in (np.zeros(5), np.full(3, -2), random.normal(size=(3, 70_001)), random.uniform(1, 2, 7)):
        inputs = [x.astype(F32)]
        cases.add("DynamicQuantizeLinear", inputs, onnxruntime_outputs("DynamicQuantizeLinear", inputs, 3))
    cases.check(rtol=0, atol=0)


PRODUCTS = [
    ((70, 129), (129, 67), (), (67,)),
    ((5, 3), (3, 4), (5,), ()),
    ((2, 3, 5, 7), (7, 4), (2, 3, 5, 1), (1, 4)),
    ((2, 1, 5, 7), (3, 7, 4), (5, 1), (3, 1, 4)),
    ((7,), (2, 7, 3), (), ()),
    ((7,), (2, 7, 3), (), (2, 1, 3)),
    ((2, 3, 7), (7,), (), ()),
    ((3, 0), (0, 2), (), ()),
    ((0, 3), (3, 2), (), ()),
]


def test_matmul_integer_is_exact(tmp_path):
    cases, random = Cases(tmp_path), np.random.default_rng(0)
    for shapes, types in itertools.product(PRODUCTS, BYTE_PAIRS):
        a, b, a_zero, b_zero = inputs = [
            integers(random, *pair) for pair in zip(types * 2, shapes, strict=True)
        ]
        y = (a.astype(I32) - (a_zero[:, None] if a_zero.ndim == 1 else a_zero)) @ (b.astype(I32) - b_zero)
        for constant in ([], [1], [1, 3], [0, 2]):
            cases.add("MatMulInteger", inputs, [y], constant)
    cases.add("MatMulInteger", [np.full((1, 64), 255, U8), np.full((64, 1), 127, I8)], [I32([[2072640]])])
    cases.check(rtol=0, atol=0)


CONVOLUTIONS = [
    ((2, 3, 17, 19), (5, 3, 3, 3), {"pads": [1, 0, 2, 1]}),
    ((1, 4, 30), (6, 2, 4), {"group": 2, "strides": [3], "dilations": [2]}),
    ((1, 2, 4, 5, 6), (3, 2, 2, 3, 1), {"auto_pad": "SAME_LOWER"}),
    ((1, 2, 3, 150), (2, 2, 2, 3), {"pads": [3, 4, 0, 70]}),
    ((1, 5, 9, 9), (5, 1, 3, 3), {"group": 5, "pads": [1, 1, 1, 1]}),
    ((1, 2, 300), (2, 1, 290), {"group": 2}),
    ((1, 32, 5, 6), (3, 32, 3, 3), {"pads": [1, 1, 1, 1]}),
]


def test_convolutions_are_exact(tmp_path):
    """The oracle is a float convolution, which is exact at these sizes, with scales that are powers of 2."""
    cases, random = Cases(tmp_path), np.random.default_rng(0)
    for (x_shape, w_shape, attributes), (x_type, w_type) in itertools.product(CONVOLUTIONS, BYTE_PAIRS):
        filters = w_shape[0]
        x, x_zero = integers(random, x_type, x_shape), integers(random, x_type, ())
        w, w_zero = integers(random, w_type, w_shape), integers(random, w_type, filters)
        centred = [x.astype(F32) - x_zero, (w.astype(F32).T - w_zero).T]
        sums = onnxruntime_outputs("Conv", centred, **attributes)[0].astype(I32)
        for constant in ([], [1, 2, 3]):
            cases.add("ConvInteger", [x, w, x_zero, w_zero], [sums], constant, **attributes)

        scales, bias = F32(2.0 ** random.integers(-8, -5, filters)), I32(random.integers(-999, 999, filters))
        steps = np.rint((np.moveaxis(sums, 1, -1) + bias) * scales / 8)
        y = np.moveaxis(np.clip(steps + 100, 0, 255), -1, 1).astype(U8)
        inputs = [x, F32(0.5), x_zero, w, scales, w_zero, F32(4), U8(100), bias]
        cases.add("QLinearConv", inputs, [y], range(1, 9), **attributes)
    cases.check(rtol=0, atol=0)


def test_a_convolution_in_four_dimensions(tmp_path):
    cases, random = Cases(tmp_path), np.random.default_rng(0)
    x, w = integers(random, U8, (1, 2, 2, 2, 2, 2)), integers(random, I8, (3, 2, 2, 2, 2, 2))
    zeros = I8([1, -2, 3])
    sums = (w.reshape(3, -1).astype(I32) - zeros[:, None]) @ (x.ravel().astype(I32) - 9)
    cases.add("ConvInteger", [x, w, U8(9), zeros], [sums.reshape(1, 3, 1, 1, 1, 1)])
    cases.check(rtol=0, atol=0)


def test_qlinear_matmul_by_row_and_column(tmp_path):
    cases = Cases(tmp_path)
    a, b = [[1, 2], [3, 4]], [[1, 0], [2, 1]]
    for dtype in (I8, ml_dtypes.float8_e4m3fn):
        a_parts = [np.array(a, dtype), F32([1, 2]), np.array([0, 1], dtype)]
        b_parts = [np.array(b, dtype), F32([1, 4]), np.array([0, 0], dtype)]
        cases.add("QLinearMatMul", [*a_parts, *b_parts, F32(1), U8(1)], [U8([[6, 9], [17, 25]])])
    cases.check(rtol=0, atol=0)


def test_microsoft_operators(tmp_path):
    cases, random = Cases(tmp_path), np.random.default_rng(0)
    x, y = ([integers(random, U8, (2, 3, 4, 5)), F32(scale), U8(120)] for scale in (0.031, 0.017))
    out = [F32(0.043), U8(90)]
    a = [integers(random, U8, (3, 7)), F32(0.02), U8(9)]
    b = [integers(random, U8, (4, 7)), F32([0.01, 0.02, 0.003, 0.004]), U8([120, 128, 3, 200])]
    filters = [integers(random, U8, (2, 5, 2, 2)), F32([0.001, 0.002]), U8(128)]
    floats = F32(random.normal(size=(2, 3, 7)))
    for op, inputs, attributes in [
        ("QLinearAdd", x + y + out, {}),
        ("QLinearMul", x + y + out, {}),
        ("QLinearSigmoid", x + out, {}),
        ("QLinearLeakyRelu", x + out, {"alpha": 0.3}),
        ("QLinearSoftmax", [*x, F32(1 / 256), U8(0)], {"axis": 1, "opset_": 13}),
        (
            "QLinearSoftmax",
            [U8([[0, 9, 9, 1], [0, 0, 0, 0]]), F32(2.7e36), U8(128), F32(1 / 256), U8(0)],
            {"opset_": 13},
        ),
        ("QLinearGlobalAveragePool", x + out, {"channels_last": 1}),
        ("QLinearAveragePool", x + out, {"kernel_shape": [2, 3]}),
        ("QLinearConcat", out + x + y, {"axis": 2}),
        ("QGemm", [*a, *b, I32([1, -500, 70, 0]), *out], {"transB": 1}),
        ("QGemm", a + b, {"transB": 1, "alpha": 0.5}),
        ("QLinearWhere", [x[0] > 99, *x, *y, *out], {}),
        ("QLinearConv", [*x, *filters, *out, I32([7, -90])], {"channels_last": 1, "pads": [1, 0, 0, 1]}),
        ("MatMulIntegerToFloat", [a[0], b[0].T, a[1], b[1], a[2], b[2], b[1]], {}),
        ("DynamicQuantizeMatMul", [floats, b[0].T, b[1], b[2], b[1]], {}),
        ("DynamicQuantizeMatMul", [floats, b[0].T, F32([0.5])], {}),
        ("QuantizeLinear", [floats, F32([1e-4, 1e-3, 1]), np.uint16([30_000, 9, 0])], {"axis": 1}),
        ("DequantizeLinear", [np.int16([-30_000, 7]), F32(0.1), np.int16(-3)], {}),
    ]:
        attributes["domain"] = "com.microsoft"
        expected = onnxruntime_outputs(op, inputs, **attributes)
        for constant in ([], range(1, 9)):
            cases.add(op, inputs, expected, constant, **attributes)
    cases.check()


def test_dynamic_quantize_lstm(tmp_path):
    """With weights that are not constant the state is not quantised, which moves the result a little."""
    random = np.random.default_rng(0)
    for constant, atol in ((range(1, 12), 1e-5), ([], 2e-2)):
        cases = Cases(tmp_path / str(atol))
        for direction, ways, scales in (("forward", 1, (1,)), ("bidirectional", 2, (2, 20))):
            x, bias, state = (F32(random.normal(size=s)) for s in ((4, 1, 7), (ways, 40), (ways, 1, 5)))
            w, r = integers(random, U8, (ways, 7, 20)), integers(random, U8, (ways, 5, 20))
            parameters = [F32(random.uniform(0.002, 0.004, scales)), np.full(scales, 120, U8)]
            inputs = [x, w, r, bias, None, state, state, None, *parameters, *parameters]
            attributes = {"domain": "com.microsoft", "direction": direction, "hidden_size": 5}
            expected = onnxruntime_outputs("DynamicQuantizeLSTM", inputs, 3, **attributes)
            cases.add("DynamicQuantizeLSTM", inputs, expected, constant, **attributes)
        cases.check(atol=atol)


@pytest.mark.parametrize(
    ("op", "inputs", "message"),
    [
        ("QuantizeLinear", [np.ones((2, 3), F32), np.ones(2, F32)], "must have the shape [3]"),
        ("DequantizeLinear", [np.ones(2, U8), F32(1), I8(0)], "its zero point is int8"),
        ("MatMulInteger", [np.ones((2, 3), U8), np.ones((2, 3), U8)], "cannot be multiplied"),
        ("MatMulInteger", [np.ones((2, 3), U8), np.ones((3, 2), U8), np.ones(3, U8)], "do not fit"),
        ("ConvInteger", [np.ones((1, 3, 4), U8), np.ones((1, 2, 1), U8)], "do not fit"),
    ],
)
def test_refusals(tmp_path, op, inputs, message):
    assert message in refusal(Cases(tmp_path).add(op, inputs, [U8(0)]))
