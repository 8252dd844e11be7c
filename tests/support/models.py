"""Small models, written out in ONNX's textual syntax."""

import json

import numpy as np
import onnx
import onnx.parser
from support import program

HEADER = '<ir_version: 10, opset_import: ["": 21, "local": 1]>\n'
FUNCTION = '\n<domain: "local", opset_import: ["": 21, "local": 1]>\n'


def parse(graph, *functions):
    """A model of opset 21. A function without a header of its own is in the domain `local`."""
    bodies = [text if text.lstrip().startswith("<") else FUNCTION + text for text in functions]
    return onnx.parser.parse_model(HEADER + graph + "\n".join(bodies))


def adding(weight):
    """y = x + w, where x is one float and w is the given TensorProto."""
    model = parse("g (float x) => (y) { y = Add(x, w) }")
    model.graph.initializer.append(weight)
    model.graph.initializer[0].name = "w"
    return model


def external(location, dims=(4,), **entries):
    """A float tensor that is stored in another file."""
    tensor = onnx.TensorProto(data_type=onnx.TensorProto.FLOAT, dims=dims, data_location="EXTERNAL")
    for key, value in {"location": location, **entries}.items():
        tensor.external_data.add(key=key, value=str(value))
    return tensor


def save(model, path):
    """Unlike onnx.save, this leaves external data and the format alone."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(model.SerializeToString())
    return path


def evaluate(path, *options, **inputs):
    """Runs a model on literal inputs, and returns the flat values of each of its small outputs."""
    given = [word for name, value in inputs.items() for word in ("--input", f"{name}={json.dumps(value)}")]
    result = program.run(path, "--json", *given, *options)
    return [np.ravel(output["values"]).tolist() for output in json.loads(result.stdout)["outputs"]]
