"""Writes small models as folders in ONNX's test layout, and checks them with one call of the program."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from support import program

ML_OPSETS = {"TreeEnsemble": 5, "LabelEncoder": 4}


def declare(name, array):
    array = np.asarray(array)
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)


def make_model(nodes, inputs, outputs, constants=None, opset=21):
    """`inputs` and `constants` map names to arrays; `outputs` are names."""
    graph = helper.make_graph(
        nodes,
        "test",
        [declare(name, array) for name, array in inputs.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(np.asarray(array), name) for name, array in (constants or {}).items()],
    )
    opsets = {node.domain: ML_OPSETS.get(node.op_type, 1) for node in nodes} | {"": opset}
    imports = [helper.make_opsetid(domain, version) for domain, version in opsets.items()]
    return helper.make_model(graph, opset_imports=imports, ir_version=10)


def make_node(op, inputs, outputs, attributes):
    """An attribute whose name is taken by a parameter is written with an underscore after it."""
    return helper.make_node(
        op, inputs, outputs, **{name.rstrip("_"): value for name, value in attributes.items()}
    )


class Cases:
    """Collects cases under a folder."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.count = 0

    def add_graph(self, nodes, inputs, expected, constants=None, opset=21, name="case"):
        """`expected` maps the outputs' names to arrays. Returns the case's folder."""
        case = self.folder / f"{self.count:04}_{name}"
        data = case / "test_data_set_0"
        data.mkdir(parents=True)
        onnx.save(make_model(nodes, inputs, expected, constants, opset), case / "model.onnx")
        for role, arrays in (("input", inputs), ("output", expected)):
            for index, (key, array) in enumerate(arrays.items()):
                onnx.save_tensor(numpy_helper.from_array(np.asarray(array), key), data / f"{role}_{index}.pb")
        self.count += 1
        return case

    def add(self, op, inputs, expected, constant=(), opset=21, **attributes):
        """One node. None leaves an input out; `constant` lists the inputs that are initializers."""
        names = ["" if array is None else f"x{index}" for index, array in enumerate(inputs)]
        arrays = {name: array for name, array in zip(names, inputs, strict=True) if name}
        constants = {
            names[index]: arrays.pop(names[index])
            for index in constant
            if index < len(names) and names[index]
        }
        outputs = {f"y{index}": array for index, array in enumerate(expected)}
        node = make_node(op, names, list(outputs), attributes)
        return self.add_graph([node], arrays, outputs, constants, opset, op)

    def check(self, levels=("off", "full"), rtol=1e-3, atol=1e-5):
        assert self.count > 0
        for level in levels:
            result = program.run("test", self.folder, "--optimize", level, "--rtol", rtol, "--atol", atol)
            assert result.stdout.splitlines()[-1] == f"{self.count} passed, 0 failed"


def refusal(case, *options):
    """What the program says of a case that it must fail cleanly."""
    result = program.run("test", case, *options, expect=1)
    return result.stdout + result.stderr
