"""Elementwise operators, where ONNX's own suite stops."""

import math

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto
from support import program
from support.cases import Cases

INTEGERS = [np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64]
FLOATS = [np.float16, np.float32, np.float64]
SPECIAL = [0, -0.0, 1e-4, -1e-4, 0.5, -0.5, 1, -1, 2.5, -3.5, 9, -9, 200, -200, np.inf, -np.inf, np.nan]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
erf = np.vectorize(math.erf)

UNARY = {
    "Abs": np.abs,
    "Acos": np.arccos,
    "Acosh": np.arccosh,
    "Asin": np.arcsin,
    "Asinh": np.arcsinh,
    "Atan": np.arctan,
    "Atanh": np.arctanh,
    "Ceil": np.ceil,
    "Cos": np.cos,
    "Cosh": np.cosh,
    "Erf": erf,
    "Celu": lambda x: np.where(x < 0, np.expm1(x), x),
    "Elu": lambda x: np.where(x < 0, np.expm1(x), x),
    "Exp": np.exp,
    "Floor": np.floor,
    "Gelu": lambda x: x / 2 * (1 + erf(x / math.sqrt(2))),
    "HardSigmoid": lambda x: np.clip(0.2 * x + 0.5, 0, 1),
    "HardSwish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "LeakyRelu": lambda x: np.where(x < 0, 0.01 * x, x),
    "Log": np.log,
    "Mish": lambda x: x * np.tanh(np.logaddexp(0, x)),
    "Neg": np.negative,
    "Reciprocal": np.reciprocal,
    "Relu": lambda x: np.maximum(x, 0),
    "Round": np.rint,
    "Selu": lambda x: 1.050701 * np.where(x < 0, 1.6732632 * np.expm1(x), x),
    "Shrink": lambda x: np.where(abs(x) > 0.5, x, 0),
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Sign": np.sign,
    "Sin": np.sin,
    "Sinh": np.sinh,
    "Softplus": lambda x: np.logaddexp(0, x),
    "Softsign": lambda x: x / (1 + abs(x)),
    "Sqrt": np.sqrt,
    "Swish": lambda x: x / (1 + np.exp(-x)),
    "Tan": np.tan,
    "Tanh": np.tanh,
    "ThresholdedRelu": lambda x: np.where(x > 1, x, 0),
}
BINARY = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Max": np.maximum,
    "Min": np.minimum,
    "Equal": np.equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
}


@pytest.fixture
def cases(tmp_path):
    return Cases(tmp_path)


def test_functions_of_special_values(cases):
    for dtype in FLOATS:
        x = np.array(SPECIAL, dtype)
        for op, function in UNARY.items():
            cases.add(op, [x], [function(x.astype(np.float64)).astype(dtype)], opset=24)
        cases.add("IsNaN", [x], [np.isnan(x)])
        cases.add("IsInf", [x], [x == -np.inf], detect_positive=0)
        cases.add("IsInf", [x], [np.zeros(x.shape, bool)], detect_positive=0, detect_negative=0)
        column = x[:, None]
        for op, function in (BINARY | {"Div": np.divide, "Pow": np.power}).items():
            cases.add(op, [column, x], [function(column, x)])
        cases.add("Mod", [column, x], [np.fmod(column, x)], fmod=1)
        cases.add("Clip", [x, None, dtype(1)], [np.minimum(x, dtype(1))])
        cases.add("Clip", [x, dtype(2), dtype(1)], [np.clip(x, dtype(2), dtype(1))])
    cases.check(atol=1e-7)


def test_integers_are_exact(cases):
    for dtype in INTEGERS:
        info = np.iinfo(dtype)
        x = np.array([info.min, info.min + 1, 0, 1, 7, info.max - 1, info.max], dtype)
        y = np.array([1, 2, 3, -1, -5, info.max // 2]).astype(dtype)[:, None]
        bitwise = {"BitwiseAnd": np.bitwise_and, "BitwiseOr": np.bitwise_or, "BitwiseXor": np.bitwise_xor}
        for op, function in (BINARY | bitwise | {"Mod": np.mod}).items():
            cases.add(op, [x, y], [function(x, y)])
        cases.add("Mod", [x, y], [np.fmod(x, y)], fmod=1)
        cases.add("Div", [x, y], [(x - np.fmod(x, y)) // y])
        for op, function in {"Abs": np.abs, "Sign": np.sign, "BitwiseNot": np.invert}.items():
            cases.add(op, [x], [function(x)])
        cases.add("Clip", [x, x[1], x[-2]], [np.clip(x, x[1], x[-2])])
        cases.add("Shrink", [x], [np.where(x > 1, x - 1, np.where(x < -1, x + 1, 0))], lambd=1.5, bias=1.0)
        if info.min == 0:
            by = np.array([0, 3, info.bits - 1, info.bits, 255], dtype)[:, None]
            cases.add("BitShift", [x, by], [x << by], direction="LEFT")
            cases.add("BitShift", [x, by], [x >> by], direction="RIGHT")
    cases.check(rtol=0, atol=0)


def test_powers(cases):
    x = np.float32([0, 0.3, -2, 7, np.nan])
    for exponent in np.float32([0, 1, 2, 3, 4, 5, -1, 0.5, -0.5, 1.5]):
        cases.add("Pow", [x, exponent], [x**exponent], constant=[1])
    cases.add("Pow", [x, np.float32([[1]])], [x[None]], constant=[1])
    cases.add("Pow", [x, np.float16(3)], [x**3])
    cases.add("Pow", [x.astype(np.float16), np.int64(3)], [x.astype(np.float16) ** 3])
    cases.add("Pow", [np.int64([3, -3]), np.uint8(39)], [np.int64([3**39, -(3**39)])])
    cases.add("Pow", [np.int32([1, -1, -1, 2]), np.int32([-3, -3, -2, -1])], [np.int32([1, -1, 1, 0])])
    cases.add("Pow", [np.int32([4, 10]), np.float32(0.5)], [np.int32([2, 3])])
    cases.check()


def test_broadcasting(cases):
    random = np.random.default_rng(0)
    for shapes in [
        ((), (), ()),
        ((0, 3), (1,), ()),
        ((3, 1, 700), (1, 5, 1), (700,)),
        ((2, 1), (1, 3000), (2, 3000)),
    ]:
        for dtype in [np.uint8, ml_dtypes.bfloat16, np.float32, np.int64]:
            a, b, c = (np.asarray(random.integers(0, 9, shape)).astype(dtype) for shape in shapes)
            cases.add("Where", [a > 4, b, c], [np.where(a > 4, b, c)])
            cases.add("Max", [a, b, c], [np.maximum(np.maximum(a, b), c)])
    many = list(random.normal(size=(100, 5)).astype(np.float32))
    for op, function in {"Sum": np.sum, "Mean": np.mean, "Min": np.min}.items():
        cases.add(op, many, [function(many, axis=0)])
    cases.check()


def test_old_opsets(cases):
    x = np.arange(-9, 9, dtype=np.float32).reshape(2, 3, 3)
    y = np.float32([1, 2, 3])
    cases.add("Sub", [x, y], [x - y], opset=6, broadcast=1)
    cases.add("Sub", [x, y], [x - y[:, None]], opset=6, broadcast=1, axis=1)
    cases.add("Less", [x, y[:2]], [x < y[:2, None, None]], opset=1, broadcast=1, axis=0)
    cases.add("PRelu", [x, y], [np.where(x < 0, x * y[:, None], x)], opset=6)
    cases.add("PRelu", [x, y], [np.where(x < 0, x * y, x)], opset=7)
    cases.add("Clip", [x], [np.maximum(x, 1)], opset=1, min=1.0)
    cases.add("Cast", [x], [x.astype(np.int32)], opset=1, to="INT32")
    cases.add("Erf", [np.int32([-9, 0, 9])], [np.int32([-1, 0, 1])], opset=9)
    cases.check()


def test_strings_and_bits(cases):
    words = np.array(["a", "", "bc"], object)
    cases.add("Equal", [words, words[:, None]], [np.eye(3, dtype=bool)])
    cases.add("Where", [np.array([True, False, True]), words, words[:1]], [words[[0, 0, 2]]])
    cases.add("Cast", [np.array(["1e2", "-INF"], object)], [np.float32([100, -np.inf])], to=TensorProto.FLOAT)
    cases.add("CastLike", [np.int64([-12]), words], [np.array(["-12"], object)])
    nibbles = np.array([-8, -1, 7], ml_dtypes.int4)
    cases.add("BitCast", [nibbles], [np.array([8, 15, 7], ml_dtypes.uint4)], opset=26, to=TensorProto.UINT4)
    cases.add("BitCast", [np.float32(1)], [np.int32(0x3F800000)], opset=26, to=TensorProto.INT32)
    cases.check(rtol=0, atol=0)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("Add", [np.ones(2), np.ones(3)], {}, "do not broadcast"),
        ("Add", [np.ones(2), np.ones(2, np.float32)], {}, "must have the same type"),
        ("Add", [np.ones(2), np.ones((2, 2))], {"opset": 6, "broadcast": 1}, "does not fit"),
        ("Div", [np.int32([1]), np.int32([0])], {}, "divided by zero"),
        ("Sqrt", [np.int32([4])], {}, "int32 is not supported"),
        ("And", [np.uint8([1]), np.uint8([1])], {}, "must be bool"),
        ("Clip", [np.ones(2), np.ones(2)], {}, "min must be a single value"),
        ("Clip", [np.int8([1])], {"opset": 6, "max": 3.0}, "int8 is not supported"),
        ("PRelu", [np.ones(2), np.ones((2, 2))], {}, "does not broadcast"),
        ("Cast", [np.array(["one"], object)], {"to": TensorProto.FLOAT}, "is not a number"),
        ("BitCast", [np.ones(2)], {"opset": 26, "to": TensorProto.FLOAT}, "has 64 bits"),
    ],
)
def test_refusals(cases, op, inputs, attributes, message):
    result = program.run("test", cases.add(op, inputs, inputs[:1], **attributes), expect=None)
    assert result.returncode > 0
    assert message in result.stdout + result.stderr


def test_half_powers_are_not_quite_square_roots(tmp_path):
    cases = Cases(tmp_path)
    x = np.float32([-np.inf, -0.0, -1, 4, np.inf])
    for exponent, y in [(0.5, [np.inf, 0, np.nan, 2, np.inf]), (-0.5, [0, np.inf, np.nan, 0.5, 0])]:
        for constant in [(), (1,)]:
            cases.add("Pow", [x, np.float32(exponent)], [np.float32(y)], constant)
    cases.check()
