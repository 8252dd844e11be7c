"""Fixtures for the tests of the Python module, which scripts/module builds."""

import os
import subprocess
import sys
import textwrap

import pytest
from support.program import ROOT


@pytest.fixture
def python(tmp_path):
    """Runs a script in an interpreter of its own, and returns what it printed."""

    def run(script, *before, expect=0):
        (tmp_path / "script.py").write_text(textwrap.dedent(script))
        environment = os.environ | {"PYTHONPATH": str(ROOT / "build/python"), "ORT_DISABLE_TELEMETRY": "1"}
        result = subprocess.run(
            [sys.executable, *before, "script.py"],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert result.returncode == expect, result.stderr
        return result.stdout

    return run
