"""Maps, as ZipMap gives them: in files, in JSON and in ONNX's test layout."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal
from onnx import TensorProto, helper, numpy_helper

KEYS = ["pear", "apple", "fig"]
TABLE = np.arange(6, dtype="f4").reshape(2, 3)


def maps(table, keys=KEYS):
    names = [key.encode() for key in keys]
    rows = [
        helper.make_map("", TensorProto.STRING, names, numpy_helper.from_list(list(map(np.array, row))))
        for row in table
    ]
    return onnx.SequenceProto(elem_type=onnx.SequenceProto.MAP, map_values=rows).SerializeToString()


@pytest.fixture
def case():
    """A model that passes a sequence of maps on, and its input."""
    number = helper.make_tensor_type_proto(TensorProto.FLOAT, [])
    kind = helper.make_sequence_type_proto(helper.make_map_type_proto(TensorProto.STRING, number))
    graph = helper.make_graph([], "g", *[[helper.make_value_info("p", kind)]] * 2)
    Path("case/test_data_set_0").mkdir(parents=True)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]), "case/model.onnx")
    Path("case/test_data_set_0/input_0.pb").write_bytes(maps(TABLE))
    return ["case/model.onnx", "-i", "case/test_data_set_0/input_0.pb"]


def test_files_get_a_column_for_each_key_and_json_gets_objects(onnxrun, case):
    paths = ["p=p.npy", "p=p.csv", "p=p.pb", "p.npz", "out/"]
    printed = onnxrun(*case, "--json", *(f"--output={path}" for path in paths)).stdout
    values = json.loads(printed)["outputs"][0]["values"]
    assert [list(row.items()) for row in values] == [list(zip(KEYS, row, strict=True)) for row in TABLE]
    tables = np.load("p.npy"), np.load("p.npz")["p"], np.load("out/p.npy"), np.loadtxt("p.csv", delimiter=",")
    for table in tables:
        assert_array_equal(table, TABLE)
    written = onnx.SequenceProto.FromString(Path("p.pb").read_bytes())
    assert numpy_helper.to_dict(written.map_values[1]) == {b"pear": 3, b"apple": 4, b"fig": 5}


@pytest.mark.parametrize(
    ("table", "keys", "verdict"),
    [
        (TABLE[:, ::-1], KEYS[::-1], "1 passed"),
        (TABLE, KEYS[::-1], "4 of 6 elements differ"),
        (TABLE, ["pear", "apple", "plum"], "other keys"),
    ],
)
def test_maps_are_compared_key_by_key(onnxrun, case, table, keys, verdict):
    Path("case/test_data_set_0/output_0.pb").write_bytes(maps(table, keys))
    assert verdict in onnxrun("test", "case", expect=None).stdout
