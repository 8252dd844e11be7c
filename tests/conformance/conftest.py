import fcntl
import hashlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from support import program

REQUIREMENTS = program.ROOT / "scripts" / "environments" / "conformance.txt"
MAKER = Path(__file__).with_name("make_cases.py")


@pytest.fixture(scope="session")
def newest_cases():
    """The folder of the cases that the newest ONNX makes, once, under build/."""
    cache = program.ROOT / "build" / "conformance"
    folder = cache / hashlib.sha256(REQUIREMENTS.read_bytes() + MAKER.read_bytes()).hexdigest()[:12]
    cache.mkdir(parents=True, exist_ok=True)
    with open(cache / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=cache) as work:
                install = [
                    "install",
                    "--quiet",
                    "--no-deps",
                    "--no-compile",
                    "--target",
                    work,
                    "-r",
                    REQUIREMENTS,
                ]
                subprocess.run([sys.executable, "-m", "pip", *install], check=True)
                made = Path(work, "cases")
                subprocess.run(
                    [sys.executable, MAKER, made], env=os.environ | {"PYTHONPATH": work}, check=True
                )
                made.rename(folder)
    return folder
