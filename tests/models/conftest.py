"""Fixtures for the tests of the two networks."""

import importlib
import sys

import numpy as np
import pytest

from models.command import run_command


@pytest.fixture(scope="session")
def command():
    """Runs `python -m MODULE` in this process, which saves importing PyTorch each time."""

    def run(module, *arguments):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(sys, "argv", [module, *map(str, arguments)])
            run_command(importlib.import_module(module).main)

    return run


@pytest.fixture
def refusal(command):
    """The message of a command that must fail."""

    def run(module, *arguments):
        with pytest.raises(SystemExit) as stop:
            command(module, *arguments)
        assert stop.value.code.startswith("error: ")
        return stop.value.code

    return run


@pytest.fixture
def expect_outputs(onnxrun, tmp_path):
    def check(model, x, *options, **expected):
        np.save(tmp_path / "x.npy", x.numpy())
        onnxrun(model, "--input", tmp_path / "x.npy", "--output", f"{tmp_path}/outputs/", *options)
        for name, wanted in expected.items():
            found = np.load(tmp_path / "outputs" / f"{name}.npy")
            np.testing.assert_allclose(found, np.asarray(wanted), rtol=1e-3, atol=1e-4, strict=True)

    return check
