"""Every way of storing a tensor, and the file formats around them."""

import json

import numpy as np
import onnx
import pytest
from google.protobuf import text_format
from onnx import TensorProto, helper, numpy_helper
from support.models import adding, evaluate, external, parse, save

WEIGHTS = np.float32([1, 2, 3, 4])
NOT_NUMBERS = {"UNDEFINED", "STRING", "COMPLEX64", "COMPLEX128"}
TYPES = [name for name in TensorProto.DataType.keys() if name not in NOT_NUMBERS]  # noqa: SIM118


@pytest.mark.parametrize("name", TYPES)
def test_raw_data_and_typed_fields(name, tmp_path):
    number = TensorProto.DataType.Value(name)
    is_signed = not name.startswith("UINT") and name not in ("BOOL", "FLOAT8E8M0")
    values = [1, -2, -1, 0, 1] if is_signed else [1, 1, 0, 1, 0] if name == "BOOL" else [1, 2, 2, 1, 2]
    array = np.array(values, np.float32).astype(helper.tensor_dtype_to_np_dtype(number))
    model = parse("g () => (a, b) { a = Cast<to=1>(raw) b = Cast<to=1>(typed) }")
    model.opset_import[0].version = 25
    model.graph.initializer.append(numpy_helper.from_array(array, "raw"))
    model.graph.initializer.append(helper.make_tensor("typed", number, [5], array))
    assert not model.graph.initializer[1].HasField("raw_data")
    assert evaluate(save(model, tmp_path / "m.onnx")) == [values, values]


@pytest.mark.parametrize("padding", range(4))
def test_large_weights_at_any_alignment(padding, tmp_path):
    model = parse("g (int64[2] i) => (a, b) { a = Gather(raw, i) b = Gather(typed, i) }")
    model.producer_name = "p" * (padding + 1)
    model.graph.initializer.append(numpy_helper.from_array(np.arange(5000), "raw"))
    model.graph.initializer.append(helper.make_tensor("typed", TensorProto.FLOAT, [5000], range(5000)))
    assert evaluate(save(model, tmp_path / "m.onnx"), i=[7, 4999]) == [[7, 4999], [7, 4999]]


def test_empty_raw_data_beside_a_typed_field(tmp_path):
    weight = TensorProto(data_type=TensorProto.FLOAT, dims=[4], float_data=WEIGHTS, raw_data=b"")
    assert evaluate(save(adding(weight), tmp_path / "m.onnx"), x=1) == [[2, 3, 4, 5]]


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse(indices, tmp_path):
    values = numpy_helper.from_array(np.float32([7, 9]), "w")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64(indices)), [2, 3])
    model = parse("g () => (y) { y = Add(w, c) }")
    model.graph.sparse_initializer.append(sparse)
    model.graph.node.append(helper.make_node("Constant", [], ["c"], sparse_value=sparse))
    assert evaluate(save(model, tmp_path / "m.onnx")) == [[0, 14, 0, 0, 0, 18]]


@pytest.mark.parametrize("name", ["m.prototxt", "m.textproto", "m.pbtxt", "misnamed.onnx"])
def test_text_models(name, tmp_path):
    (tmp_path / name).write_text(text_format.MessageToString(adding(numpy_helper.from_array(WEIGHTS))))
    assert evaluate(tmp_path / name, x=1) == [[2, 3, 4, 5]]


def test_model_from_a_pipe(onnxrun):
    model = adding(numpy_helper.from_array(WEIGHTS)).SerializeToString()
    result = onnxrun("/dev/stdin", "--input", "x=1", "--json", stdin=model)
    assert json.loads(result.stdout)["outputs"][0]["sum"] == 14


def test_model_from_a_pipe_has_no_folder(onnxrun):
    model = adding(external("null")).SerializeToString()
    assert b"not read from a folder" in onnxrun("/dev/stdin", "--input", "x=1", stdin=model, expect=3).stderr


def test_external_data_as_onnx_saves_it(tmp_path):
    model = parse("g (float x) => (y) { y = Sum(x, w, c) }")
    model.graph.initializer.append(numpy_helper.from_array(WEIGHTS, "w"))
    model.graph.node.append(
        helper.make_node("Constant", [], ["c"], value=numpy_helper.from_array(10 * WEIGHTS))
    )
    onnx.save(
        model, tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0, convert_attribute=True
    )
    assert evaluate(tmp_path / "m.onnx", x=1) == [[12, 23, 34, 45]]


def test_external_data_in_a_subfolder_of_the_working_folder(tmp_path, monkeypatch):
    save(adding(external("./data/w.bin", offset=3)), tmp_path / "m.onnx")
    (tmp_path / "data").mkdir()
    (tmp_path / "data/w.bin").write_bytes(b"pad" + WEIGHTS.tobytes() + b"more")
    monkeypatch.chdir(tmp_path)
    assert evaluate("m.onnx", x=1) == [[2, 3, 4, 5]]


def test_hugging_face_cache(tmp_path):
    save(adding(external("model.onnx_data")), tmp_path / "blobs/1a")
    WEIGHTS.tofile(tmp_path / "blobs/2b")
    snapshot = tmp_path / "snapshots/main/onnx"
    snapshot.mkdir(parents=True)
    (snapshot / "model.onnx").symlink_to("../../../blobs/1a")
    (snapshot / "model.onnx_data").symlink_to("../../../blobs/2b")
    assert evaluate(snapshot / "model.onnx", x=1) == [[2, 3, 4, 5]]


def test_link_to_a_model_whose_data_stayed_behind(tmp_path):
    (tmp_path / "link.onnx").symlink_to(save(adding(external("w.bin")), tmp_path / "store/m.onnx"))
    WEIGHTS.tofile(tmp_path / "store/w.bin")
    assert evaluate(tmp_path / "link.onnx", x=1) == [[2, 3, 4, 5]]


@pytest.mark.parametrize("location", ["../model2/w.bin", "{outside}/w.bin", "link.bin", "linked/w.bin"])
def test_leaving_the_folder_needs_the_flag(location, tmp_path, onnxrun):
    outside = tmp_path / "model2"  # its name starts with that of the model's folder
    outside.mkdir()
    WEIGHTS.tofile(outside / "w.bin")
    path = save(adding(external(location.format(outside=outside))), tmp_path / "model/m.onnx")
    (path.parent / "link.bin").symlink_to(outside / "w.bin")
    (path.parent / "linked").symlink_to(outside)
    assert "--allow-external-paths" in onnxrun(path, "--input", "x=1", expect=3).stderr
    assert evaluate(path, "--allow-external-paths", x=1) == [[2, 3, 4, 5]]


def test_external_data_beyond_2_gib(tmp_path):
    count, offset = 600_000_000, 1 << 32
    with open(tmp_path / "w.bin", "wb") as file:  # sparse: it takes no room
        file.seek(offset + 4 * count - WEIGHTS.nbytes)
        file.write(WEIGHTS.tobytes())
    model = parse("g (int64[3] i) => (y) { y = Gather(w, i) }")
    model.graph.initializer.append(external("w.bin", [count], offset=offset, length=4 * count))
    model.graph.initializer[0].name = "w"
    assert evaluate(save(model, tmp_path / "m.onnx"), i=[0, count - 3, -1]) == [[0, 2, 4]]
