"""Fixtures for the tests that drive the program."""

import pytest
from support import program


@pytest.fixture
def onnxrun():
    return program.run
