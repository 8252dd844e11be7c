"""What the fuzzers have found."""

import numpy as np
from support.models import parse, save


def test_strings_that_are_not_utf8_survive_npy(tmp_path, onnxrun):
    strings = np.array([b"\xb7\xb7", b"plain"])
    np.save(tmp_path / "x.npy", strings)
    model = save(parse("g (string[2] x) => (x) {}"), tmp_path / "m.onnx")
    onnxrun(model, "--input", tmp_path / "x.npy", "--output", tmp_path / "y.npy")
    assert np.load(tmp_path / "y.npy").tolist() == strings.tolist()
