"""Writes test cases with the onnx package that it imports, which is newer than that of the other tests.

FOLDER/node gets the package's node cases, and FOLDER/extra some for the types and formats that they skip.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx.reference import ReferenceEvaluator
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS


def encode(value, declared):
    if isinstance(value, onnx.TensorProto):
        return value
    kind = declared.type.WhichOneof("value")
    if kind == "sequence_type":
        return numpy_helper.from_list(value, declared.name)
    if kind == "optional_type":
        return numpy_helper.from_optional(value, declared.name)
    return numpy_helper.from_array(np.asarray(value), declared.name)


def write_case(folder, model, data_sets):
    graph = model.graph
    for number, (inputs, outputs) in enumerate(data_sets):
        data = folder / f"test_data_set_{number}"
        data.mkdir(parents=True)
        for role, values, ports in (("input", inputs, graph.input), ("output", outputs, graph.output)):
            for index, (value, port) in enumerate(zip(values, ports, strict=False)):
                (data / f"{role}_{index}.pb").write_bytes(encode(value, port).SerializeToString())
    (folder / "model.onnx").write_bytes(model.SerializeToString())


def write_reference_case(folder, op, x, *constants, **attributes):
    node = helper.make_node(op, ["x", *(tensor.name for tensor in constants)], ["y"], **attributes)
    ports = [[helper.make_empty_tensor_value_info(name)] for name in "xy"]
    model = helper.make_model(helper.make_graph([node], op, *ports, constants))
    write_case(folder, model, [([x], ReferenceEvaluator(model).run(None, {"x": x}))])


def write_block_formats(folder):
    random = np.random.default_rng(0)
    for name, number in GGUF_FORMATS.items():
        if not name.startswith(("gguf:iq1", "gguf:iq2", "gguf:iq3")):
            elements, size = GGUF_BLOCK_SIZES[number]
            x = random.integers(256, size=100 * size, dtype=np.uint8)
            write_reference_case(
                folder / name[5:], "DequantizePacked", x, format=name, shape=[50, 2 * elements]
            )


def write_six_bit_floats(folder):
    x = np.arange(-30, 30.1, 1 / 32, dtype=np.float32)
    for dtype in (TensorProto.FLOAT6E2M3, TensorProto.FLOAT6E3M2):
        codes = np.arange(63, 0, -1, dtype=np.uint8).view(helper.tensor_dtype_to_np_dtype(dtype))
        scale, zero = (
            numpy_helper.from_array(np.float32(2), "scale"),
            helper.make_tensor("zero", dtype, [], [0]),
        )
        write_reference_case(folder / f"cast_to_{dtype}", "Cast", x, to=dtype)
        write_reference_case(folder / f"cast_from_{dtype}", "Cast", codes, to=TensorProto.FLOAT)
        write_reference_case(folder / f"quantize_{dtype}", "QuantizeLinear", x, scale, zero)
        write_reference_case(folder / f"dequantize_{dtype}", "DequantizeLinear", codes, scale, zero)
        listed = helper.make_tensor("listed", dtype, codes.shape, codes)
        write_reference_case(folder / f"listed_{dtype}", "Concat", codes, listed, axis=0)


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # many cases overflow on purpose
    for case in collect_testcases():
        write_case(Path(sys.argv[1], "node", case.name), case.model, case.data_sets)
    write_block_formats(Path(sys.argv[1], "extra"))
    write_six_bit_floats(Path(sys.argv[1], "extra"))
