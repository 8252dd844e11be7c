"""Each test works in a folder of its own."""

import io

import numpy as np
import pytest
from support import program, tiny


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def as_read():
    """Gives the array that a model with this input sees."""

    def read(source, *flags, dtype="f4", shape=None):
        result = program.run(tiny.identity(dtype, shape), "-i", source, *flags, "-o", "-", stdin=b"")
        return np.load(io.BytesIO(result.stdout))

    return read
