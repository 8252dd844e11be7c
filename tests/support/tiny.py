"""Tiny models for the tests of the command line. A port is `name: (dtype, shape)`, or `name: None`."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

node = helper.make_node


def declare(name, port):
    if port is None:
        return helper.make_empty_tensor_value_info(name)
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(port[0])), port[1])


def save(path, nodes, inputs, outputs, constants=None):
    graph = helper.make_graph(
        nodes,
        "test",
        [declare(*item) for item in inputs.items()],
        [declare(*item) for item in outputs.items()],
        [numpy_helper.from_array(np.asarray(array), name) for name, array in (constants or {}).items()],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10), path)
    return path


def identity(dtype="f4", shape=None, path="identity.onnx"):
    """y = x"""
    return save(path, [node("Identity", ["x"], ["y"])], {"x": (dtype, shape)}, {"y": (dtype, shape)})


def doubler(path="doubler.onnx"):
    """y = 2x, of any length, and total = sum(y)"""
    nodes = [node("Add", ["x", "x"], ["y"]), node("ReduceSum", ["y"], ["total"], keepdims=0)]
    return save(path, nodes, {"x": ("f4", ["n"])}, {"y": ("f4", ["n"]), "total": ("f4", [])})


def subtracter(path="subtracter.onnx"):
    """y = -(right - left), through the intermediate value /inner/gap"""
    nodes = [node("Sub", ["right", "left"], ["/inner/gap"]), node("Neg", ["/inner/gap"], ["y"])]
    return save(path, nodes, {"left": ("f4", ["n"]), "right": ("f4", ["n"])}, {"y": ("f4", ["n"])})


def classifier(path="model.onnx"):
    """Takes a picture of any size, and gives ten scores and a one-channel map."""
    random = np.random.default_rng(0)
    nodes = [
        node("Conv", ["image", "w"], ["linear"], name="conv", strides=[4, 4], pads=[1, 1, 1, 1]),
        node("Relu", ["linear"], ["features"], name="relu"),
        node("ReduceMean", ["features", "space"], ["scores"], keepdims=0),
        node("ReduceMean", ["features", "channel"], ["heat"]),
    ]
    constants = {"w": random.normal(size=(10, 3, 3, 3)).astype("f4"), "space": [2, 3], "channel": [1]}
    outputs = {"scores": ("f4", [1, 10]), "heat": ("f4", [1, 1, None, None])}
    return save(path, nodes, {"image": ("f4", [1, 3, "height", "width"])}, outputs, constants)


def counting_loop(path="loop.onnx"):
    """Counts to `turns`."""
    body = helper.make_graph(
        [node("Identity", ["go"], ["again"]), node("Add", ["before", "one"], ["after"])],
        "body",
        [declare("turn", ("i8", [])), declare("go", ("?", [])), declare("before", ("f4", []))],
        [declare("again", ("?", [])), declare("after", ("f4", []))],
    )
    nodes = [node("Loop", ["turns", "", "zero"], ["y"], body=body)]
    constants = {"zero": np.float32(0), "one": np.float32(1)}
    return save(path, nodes, {"turns": ("i8", [])}, {"y": ("f4", [])}, constants)
