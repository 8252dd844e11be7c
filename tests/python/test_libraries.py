"""Two libraries that import onnxruntime, unchanged."""

import subprocess
import sys

from support.program import ROOT


def test_they_give_onnxruntimes_results():
    command = [sys.executable, ROOT / "scripts/checks/libraries.py", "magika", "vad", "--rounds", "1"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0 and result.stdout.count("agrees") == 2, result.stdout + result.stderr
