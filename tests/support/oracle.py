"""ONNX Runtime's answer for one node."""

import numpy as np
import onnxruntime
from support.cases import make_model, make_node


def onnxruntime_outputs(op, inputs, count=1, opset=21, **attributes):
    """None leaves an input out, as in Cases.add."""
    names = ["" if array is None else f"x{index}" for index, array in enumerate(inputs)]
    arrays = {name: np.asarray(array) for name, array in zip(names, inputs, strict=True) if name}
    outputs = [f"y{index}" for index in range(count)]
    model = make_model([make_node(op, names, outputs, attributes)], arrays, outputs, opset=opset)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, arrays)
