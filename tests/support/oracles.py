"""Other implementations of single nodes, to take expected values from."""

from onnx import helper
from onnx.reference import ReferenceEvaluator
from support.cases import make_model


def _model(op, inputs, outputs, opset, attributes):
    names = ["" if array is None else f"x{index}" for index, array in enumerate(inputs)]
    feeds = {name: array for name, array in zip(names, inputs, strict=True) if name}
    results = [f"y{index}" for index in range(outputs)]
    return make_model(
        [helper.make_node(op, names, results, **attributes)], feeds, results, opset=opset
    ), feeds


def add_from_reference(cases, op, inputs, outputs=1, opset=21, **attributes):
    """Adds a case that expects what ONNX's reference implementation gives."""
    model, feeds = _model(op, inputs, outputs, opset, attributes)
    cases.add(op, inputs, ReferenceEvaluator(model).run(None, feeds), opset=opset, **attributes)


def add_from_onnxruntime(cases, op, inputs, outputs=1, opset=21, constant=(), **attributes):
    """The same, for operators that the reference lacks or is too slow for."""
    import onnxruntime

    model, feeds = _model(op, inputs, outputs, opset, attributes)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    cases.add(op, inputs, session.run(None, feeds), constant, opset=opset, **attributes)
