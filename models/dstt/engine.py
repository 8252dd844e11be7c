"""Keeps a model loaded in onnxrun, and asks it for one run at a time."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from models.command import UserError

BUILT_PROGRAM = Path(__file__).resolve().parents[2] / "build" / "onnxrun"


def find_onnxrun() -> str:
    if "ONNXRUN" in os.environ:
        program = shutil.which(os.environ["ONNXRUN"])
    else:
        program = shutil.which(BUILT_PROGRAM) or shutil.which("onnxrun")
    if not program:
        raise UserError("cannot find onnxrun: run scripts/build, or set ONNXRUN to the program's path")
    return program


class LoadedModel:
    def __init__(self, model: Path, process: subprocess.Popen[str]) -> None:
        self.model = model
        self.process = process

    def run(self, inputs: Mapping[str, Path], outputs: Mapping[str, Path]) -> None:
        assert self.process.stdin and self.process.stdout
        request = {"id": self.model.stem, "inputs": inputs, "outputs": outputs}
        with suppress(BrokenPipeError):  # the missing answer reports it
            print(json.dumps(request, default=str), file=self.process.stdin, flush=True)
        line = self.process.stdout.readline()
        if not line:
            raise UserError(f"onnxrun stopped with status {self.process.wait()} while running {self.model}")
        answer = json.loads(line)
        if not answer["ok"]:
            raise UserError(f"{self.model}: {answer['error']}")


@contextmanager
def loaded(model: Path, threads: int | None) -> Iterator[LoadedModel]:
    command = [find_onnxrun(), "batch", str(model), "--list", "-", "--json", "--jobs", "1", "-q"]
    if threads:
        command += ["--threads", str(threads)]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    try:
        yield LoadedModel(model, process)
    except BaseException:
        process.kill()
        raise
    finally:
        process.communicate()
