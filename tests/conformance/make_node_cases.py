"""Writes the node cases of the onnx package that it imports, which makes them by code, into a folder."""

import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases


def encode(value, declared):
    if isinstance(value, onnx.TensorProto):
        return value
    kind = declared.type.WhichOneof("value")
    if kind == "sequence_type":
        return numpy_helper.from_list(value, declared.name)
    if kind == "optional_type":
        return numpy_helper.from_optional(value, declared.name)
    return numpy_helper.from_array(np.asarray(value), declared.name)


def write_cases(folder):
    with warnings.catch_warnings(action="ignore"):  # many cases overflow on purpose
        cases = collect_testcases()
    for case in cases:
        graph = case.model.graph
        for number, (inputs, outputs) in enumerate(case.data_sets):
            data = folder / case.name / f"test_data_set_{number}"
            data.mkdir(parents=True)
            for role, values, ports in (("input", inputs, graph.input), ("output", outputs, graph.output)):
                for index, (value, port) in enumerate(zip(values, ports, strict=False)):
                    (data / f"{role}_{index}.pb").write_bytes(encode(value, port).SerializeToString())
        (folder / case.name / "model.onnx").write_bytes(case.model.SerializeToString())


if __name__ == "__main__":
    write_cases(Path(sys.argv[1]))
