"""Weights in blocks of 2, 4 and 8 bits, against ONNX Runtime."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from support import program
from support.cases import Cases
from support.contrib import add_contrib, floats, integers

WEIGHTS = range(1, 6)


def byte_array(*shape):
    return integers(256, *shape, dtype=np.uint8)


def load_output(case):
    return onnx.numpy_helper.to_array(onnx.load_tensor(case / "test_data_set_0" / "output_0.pb"))


def add_nbits(cases, rows, depth, columns, bits=4, block=32, zeros=None, groups=None, **more):
    blocks = -(-depth // block)
    zero_points = {
        None: None,
        "packed": byte_array(columns, -(-blocks * bits // 8)),
        "float": floats(columns, blocks) + 2 ** (bits - 1),
    }[zeros]
    codes, scales = byte_array(columns, blocks, block * bits // 8), floats(columns, blocks) / 2**bits / 8
    inputs = [floats(*rows, depth), codes, scales, zero_points, groups, floats(columns)]
    sizes = {"K": depth, "N": columns, "bits": bits, "block_size": block}
    return add_contrib(cases, "MatMulNBits", inputs, **{"constant": WEIGHTS} | sizes | more)


@pytest.mark.parametrize("bits", [2, 4, 8])
def test_matmul_nbits(tmp_path, bits):
    cases = Cases(tmp_path)
    for rows in ((1,), (2, 5)):
        for depth, block in ((96, 32), (75, 16), (200, 128)):
            for zeros in (None, "packed", "float")[: 3 if bits == 4 else 2]:
                add_nbits(cases, rows, depth, 37, bits, block, zeros)
    add_nbits(cases, (3,), 75, 5, bits, zeros="packed", constant=())
    cases.check()


def test_rows_in_the_order_of_g_idx(tmp_path):
    cases = Cases(tmp_path)
    in_order = np.arange(64, dtype=np.int32) // 16
    for groups in (in_order, np.roll(in_order, 5)):
        add_nbits(cases, (3,), 64, 8, block=16, zeros="float", groups=groups)
    cases.check()


def test_activations_are_rounded_only_at_accuracy_level_4(tmp_path):
    cases = Cases(tmp_path)
    for level in (0, 1, 4):
        for rows, block, zeros in (((1,), 32, None), ((7,), 32, "packed"), ((7,), 128, None)):
            case = add_nbits(cases, rows, 256, 48, block=block, zeros=zeros, accuracy_level=level)
        plan = program.run("inspect", case / "model.onnx", "--plan").stdout
        assert ("gemm int8 by int4" if level == 4 else "gemm float32 by int4") in plan
    cases.check(["full"], atol=1e-4)


def test_half_precision_scales(tmp_path):
    cases = Cases(tmp_path)
    inputs = [floats(3, 64).astype("f2"), byte_array(20, 2, 16), (floats(20, 2) / 50).astype("f2")]
    add_contrib(cases, "MatMulNBits", inputs, constant=WEIGHTS, K=64, N=20, block_size=32)
    cases.check(rtol=2e-3, atol=2e-3)


def test_matmul_bnb4(tmp_path):
    cases = Cases(tmp_path)
    for kind in (0, 1):
        for rows, depth, columns in ((1, 64, 21), (5, 64, 21), (2, 25, 7)):
            weights = [byte_array(-(-depth * columns // 2)), floats(-(-depth * columns // 16))]
            attributes = {"K": depth, "N": columns, "block_size": 16, "quant_type": kind, "constant": WEIGHTS}
            add_contrib(cases, "MatMulBnb4", [floats(rows, depth), *weights], **attributes)
    # ONNX Runtime's CPU kernel ignores transB, against its own schema, so it gives only the matrix here.
    matrix = load_output(add_contrib(cases, "MatMulBnb4", [np.eye(25, dtype="f4"), *weights], **attributes))
    x = floats(2, 7)
    cases.add("MatMulBnb4", [x, *weights], [x @ matrix.T], domain="com.microsoft", transB=0, **attributes)
    cases.check()


def test_gather_block_quantized(tmp_path):
    cases = Cases(tmp_path)
    indices = np.int64([[4, 0, -1], [2, 2, 1]])
    common = {"constant": [0, 2, 3], "block_size": 16}
    for bits in (2, 4, 8):
        for zero_points in (None, byte_array(5, -(-3 * bits // 8))):
            inputs = [byte_array(5, 48 * bits // 8), indices, floats(5, 3), zero_points]
            add_contrib(cases, "GatherBlockQuantized", inputs, bits=bits, **common)
    for dtype, low in ((ml_dtypes.int4, -8), (ml_dtypes.uint4, 0)):
        table = (integers(16, 20, 40) + low).astype(dtype)
        for gathered, blocked, blocks in ((0, 1, (20, 3)), (1, 0, (2, 40)), (1, 1, (20, 3))):
            for zero_points in (None, (integers(16, *blocks) + low).astype(dtype)):
                inputs = [table, indices, floats(*blocks), zero_points]
                axes = {"gather_axis": gathered, "quantize_axis": blocked}
                add_contrib(cases, "GatherBlockQuantized", inputs, **axes, **common)
    cases.check()
