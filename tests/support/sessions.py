"""Sessions of the Python module, on models in ONNX's textual syntax."""

import onnx
import onnxrun
from support.models import parse

ADD = "g (float[n] a, float[n] b) => (float[n] y) { s = Add(a, b)  y = Relu(s) }"
LOOP = """g (int64 trips, float[1] x) => (float[1] y) {
    y = Loop(trips, , x) <body = b (int64 i, bool go, float[1] v) => (bool go, float[1] w) { w = Sin(v) }>
}"""


def model_bytes(graph):
    model = parse(graph)
    model.opset_import.append(onnx.helper.make_opsetid("ai.onnx.ml", 3))
    return model.SerializeToString()


def session_of(graph, **options):
    return onnxrun.InferenceSession(model_bytes(graph), onnxrun.SessionOptions(**options))
