"""Cases of ONNX Runtime's own operators, whose expected values it gives."""

import numpy as np
import onnxruntime
from onnx import TensorProto
from support.cases import make_model, make_node

RANDOM = np.random.default_rng(7)


def floats(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def integers(end, *shape, dtype=np.int32):
    return RANDOM.integers(0, end, shape).astype(dtype)


def add_contrib(cases, op, inputs, outputs=1, constant=(), domain="com.microsoft", **attributes):
    """As Cases.add. `outputs` is their number, or the positions of those that the node has."""
    names = ["" if array is None else f"x{index}" for index, array in enumerate(inputs)]
    arrays = {name: np.asarray(array) for name, array in zip(names, inputs, strict=True) if name}
    constants = {name: arrays.pop(name) for name in (f"x{index}" for index in constant) if name in arrays}
    wanted = range(outputs) if isinstance(outputs, int) else outputs
    results = [f"y{index}" if index in wanted else "" for index in range(max(wanted) + 1)]
    nodes = [make_node(op, names, results, attributes | {"domain": domain})]
    results = [name for name in results if name]

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.add_session_config_entry("session.x64quantprecision", "1")  # or its sums saturate on AVX2
    model = make_model(nodes, arrays, results, constants)
    if op == "MultiHeadAttention":  # ONNX Runtime cannot infer the type of its scores
        model.graph.output[-1].type.tensor_type.elem_type = TensorProto.FLOAT
    expected = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, arrays)
    return cases.add_graph(nodes, arrays, dict(zip(results, expected, strict=True)), constants, name=op)
