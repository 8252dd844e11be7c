"""In a cgroup, memory that is taken before a refusal is a kill with no message."""

import subprocess
import sys

import numpy as np
import pytest
from support import program, tiny

# A process starts with its parent's peak, so a small one stands between the tests and the program.
MEASURE = """import resource, subprocess, sys
code = subprocess.call(sys.argv[1:])
print(code, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)"""


@pytest.mark.parametrize("limit", [60, 100, 140])
def test_a_refusal_stays_within_the_limit(limit):
    weights = {f"w{i}": np.full((1024, 2048) if i % 2 == 0 else (2048, 1024), i + 1, "f4") for i in range(10)}
    nodes = [tiny.node("MatMul", [f"v{i}", f"w{i}"], [f"v{i + 1}"]) for i in range(10)]
    tiny.save("m.onnx", nodes, {"v0": ("f4", [8192, 1024])}, {"v10": None}, weights)
    command = [program.PROGRAM, "m.onnx", "--random", "--memory-limit", f"{limit}M"]
    result = subprocess.run([sys.executable, "-c", MEASURE, *command], capture_output=True, text=True)
    code, peak = map(int, result.stdout.split()[-2:])
    assert code == 5 and "--memory-limit" in result.stderr
    assert peak <= limit
