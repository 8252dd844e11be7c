"""ONNX Runtime's interface."""

import json
import pickle
import queue
import threading

import numpy as np
import onnx
import onnxrun
import onnxrun.backend
import onnxruntime
import pytest
from numpy.testing import assert_array_equal
from onnxrun import _loaded
from support.models import adding, external, parse, save
from support.sessions import ADD, LOOP, model_bytes, session_of

X = np.float32([1, -2, 3])
FEED = {"a": X, "b": X}
Y = [2, 0, 6]
ENDLESS = {"trips": 2**62, "x": X[:1]}


def test_a_model_is_described_as_onnxruntime_describes_it():
    model = parse("""g (float[n, ?, 3] a, seq(int64[n]) s, optional(string[1]) o, double w)
        => (float[n, ?, 3] a) <double w = {1}> { unused = Neg(w) }""")
    model.producer_name, model.doc_string, model.model_version, model.domain = "hand", "about", 4, "org"
    onnx.helper.set_model_props(model, {"labels": "é"})

    def description(module):
        session = module.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
        ports = session.get_inputs(), session.get_outputs(), session.get_overridable_initializers()
        meta = session.get_modelmeta()
        return (
            [
                [(port.name, port.type, "optional" in port.type or port.shape) for port in group]
                for group in ports
            ],
            {name: getattr(meta, name) for name in dir(onnxruntime.ModelMetadata) if name[0] != "_"},
            session.get_providers(),
            session.get_provider_options(),
            (session._providers, session._provider_options),
        )

    assert description(onnxrun) == description(onnxruntime)


def test_options_have_all_of_onnxruntimes_fields():
    for name in "SessionOptions", "RunOptions":
        theirs, ours = getattr(onnxruntime, name)(), getattr(onnxrun, name)()
        for field in dir(theirs):
            if field[0] != "_" and not callable(value := getattr(theirs, field)):
                assert getattr(ours, field) == getattr(value, "value", value)


def test_what_would_change_results_is_refused_and_a_gpu_is_a_warning():
    with pytest.raises(onnxrun.NotImplemented, match="custom operators"):
        onnxrun.SessionOptions().register_custom_ops_library("ops.so")
    with pytest.warns(UserWarning, match="CUDAExecutionProvider"):
        session = onnxrun.InferenceSession(model_bytes(ADD), providers=[("CUDAExecutionProvider", {})])
    assert_array_equal(session.run(["s", "y"], FEED), [X + X, Y])


def test_bad_models_and_calls(tmp_path):
    with pytest.raises(onnxrun.NoSuchFile, match="absent.onnx"):
        onnxrun.InferenceSession(tmp_path / "absent.onnx")
    with pytest.raises(onnxrun.InvalidProtobuf, match="not an ONNX model"):
        onnxrun.InferenceSession(b"nonsense")
    with pytest.raises(onnxrun.Fail, match="local.Nope"):
        session_of("g (float x) => (y) { y = local.Nope(x) }")
    with pytest.raises(onnxrun.InvalidArgument, match='no value named "z"'):
        session_of(ADD).run(["z"], FEED)
    for arguments in ("y", FEED), (None, [X, X]), (None, FEED, 1), (3, FEED):
        with pytest.raises(TypeError):
            session_of(ADD).run(*arguments)


def test_external_data_of_a_model_in_bytes_stays_in_its_folder(tmp_path):
    (tmp_path / "data").mkdir()
    for name in "data/in.bin", "out.bin":
        np.arange(4, dtype=np.float32).tofile(tmp_path / name)
    options = onnxrun.SessionOptions()
    options.add_session_config_entry(
        "session.model_external_initializers_file_folder_path", f"{tmp_path}/data"
    )
    session = onnxrun.InferenceSession(adding(external("in.bin")).SerializeToString(), options)
    assert_array_equal(session.run(None, {"x": 1})[0], [1, 2, 3, 4])
    with pytest.raises(onnxrun.InvalidGraph, match="is missing"):
        onnxrun.InferenceSession(adding(external("out.bin")).SerializeToString(), options)


def test_overwriting_the_file_is_harmless_or_noticed(tmp_path, monkeypatch):
    weights = np.arange(5000, dtype=np.float32)
    path = save(adding(onnx.numpy_helper.from_array(weights)), tmp_path / "m.onnx")
    copied = onnxrun.InferenceSession(path)
    monkeypatch.setattr(_loaded, "LARGEST_COPIED_FILE", 0)
    mapped = onnxrun.InferenceSession(path)
    assert_array_equal(mapped.run(None, {"x": 0})[0], weights)
    path.write_bytes(b"")
    assert_array_equal(copied.run(None, {"x": 0})[0], weights)
    with pytest.raises(onnxrun.Fail, match="was changed after it was loaded"):
        mapped.run(None, {"x": 0})


def test_another_thread_can_end_a_run():
    options = onnxrun.RunOptions()
    threading.Timer(0.05, setattr, (options, "terminate", True)).start()  # which needs the GIL
    with pytest.raises(onnxrun.Fail, match="cancelled"):
        session_of(LOOP).run(None, ENDLESS, options)
    with pytest.raises(onnxrun.Fail, match="raise SessionOptions.timeout"):
        session_of(LOOP, timeout=0.02).run(None, ENDLESS)


def test_io_binding_reads_and_writes_the_callers_memory():
    session, a, y = session_of(ADD), X.copy(), np.zeros(3, np.float32)
    binding = session.io_binding()
    binding.bind_input("a", "cpu", 0, np.float32, a.shape, a.ctypes.data)
    binding.bind_ortvalue_input("b", onnxrun.OrtValue.ortvalue_from_numpy(a))
    binding.bind_output("s")
    binding.bind_output("y", "cpu", 0, onnx.TensorProto.FLOAT, y.shape, y.ctypes.data)
    a *= 2
    session.run_with_iobinding(binding)
    assert_array_equal(y, [4, 0, 12])
    assert_array_equal(binding.copy_outputs_to_cpu(), [4 * X, y])
    binding.bind_ortvalue_output("y", onnxrun.OrtValue.ortvalue_from_shape_and_type([2], np.float32))
    with pytest.raises(onnxrun.InvalidArgument, match="its destination is float32"):
        session.run_with_iobinding(binding)


def test_ort_values_and_async_runs():
    value = onnxrun.OrtValue.ortvalue_from_numpy(X)
    (y,) = session_of(ADD).run_with_ort_values(None, {"a": value, "b": value})
    assert (y.data_type(), y.shape(), y.numpy().tolist()) == ("tensor(float)", [3], Y)
    answers = queue.Queue()
    session_of(ADD).run_async(None, FEED, lambda *answer: answers.put(answer), "mine")
    (y,), *rest = answers.get(timeout=60)
    assert (y.tolist(), rest) == (Y, ["mine", ""])


def test_profile_and_saved_model(tmp_path):
    session = session_of(
        ADD,
        optimize="off",
        enable_profiling=True,
        profile_file_prefix=f"{tmp_path}/p",
        optimized_model_filepath=f"{tmp_path}/m.onnx",
    )
    session.run(None, FEED)
    with open(session.end_profiling()) as file:
        assert [event["args"]["op_name"] for event in json.load(file)] == ["Add", "Relu"]
    assert_array_equal(onnxrun.InferenceSession(tmp_path / "m.onnx").run(None, FEED)[0], Y)


def test_a_pickle_holds_the_model_and_is_loaded_once(tmp_path):
    path = save(parse(ADD), tmp_path / "m.onnx")
    pickled = pickle.dumps(onnxrun.InferenceSession(path, onnxrun.SessionOptions(intra_op_num_threads=3)))
    path.unlink()
    first, second = pickle.loads(pickled), pickle.loads(pickled)
    assert first._model is second._model and first.get_session_options().intra_op_num_threads == 3
    assert_array_equal(first.run(None, FEED)[0], Y)


def test_backend():
    assert onnxrun.backend.supports_device("CPU") and not onnxrun.backend.supports_device("CUDA")
    assert_array_equal(onnxrun.backend.prepare(parse(ADD)).run([X, X])["y"], Y)
    assert_array_equal(
        onnxrun.backend.run_node(onnx.helper.make_node("Sub", ["a", "b"], ["y"]), [X, -X])[0], X + X
    )
