"""On a worker: files go to `onnxrun batch`, which stays loaded from one task to the next."""

import json
import os
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ._errors import Fail, InvalidArgument
from ._loaded import LoadedModel
from ._options import LEVELS, PRECISIONS

PROGRAM = Path(__file__).parent / "bin" / "onnxrun"


class Batch:
    def __init__(self, arguments: list[str]) -> None:
        self.messages = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        self.process = subprocess.Popen(
            [PROGRAM, *arguments], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self.messages
        )

    def answer(self, inputs: dict[str, str]) -> dict[str, Any]:
        assert self.process.stdin and self.process.stdout
        with suppress(BrokenPipeError):  # the missing answer reports it
            self.process.stdin.write(json.dumps({"id": 0, "inputs": inputs}).encode() + b"\n")
            self.process.stdin.flush()
        line = self.process.stdout.readline()
        if not line:
            status = self.process.wait()
            self.messages.seek(0)
            raise Fail(f"onnxrun batch ended with status {status}: {self.messages.read().strip()}")
        row = json.loads(line)
        row.pop("id", None)
        return row

    def close(self) -> None:
        self.process.communicate()
        self.messages.close()


idle: dict[str, list[Batch]] = {}  # by the token of their Command


class Command:
    def __init__(self, model: LoadedModel, folder: str | None, resume: bool, more: Sequence[str]) -> None:
        if not os.path.isfile(model.path):
            raise InvalidArgument("for files, the session must be made from a path that every worker sees")
        model.check_file_is_the_model()
        threads, level, precision, memory_limit, timeout, allow_external_paths = model.settings
        self.token = os.urandom(8).hex()
        self.arguments = ["batch", model.path, "--list", "-", "--json", "--quiet", "--jobs", "1"]
        self.arguments += ["--threads", str(threads or 1)]  # Dask has a task running on each core
        self.arguments += ["--optimize", LEVELS[level], "--precision", PRECISIONS[precision]]
        self.arguments += ["--memory-limit", str(memory_limit)] if memory_limit else []
        self.arguments += ["--timeout", str(timeout)] if timeout else []
        self.arguments += ["--allow-external-paths"] if allow_external_paths else []
        self.arguments += ["--output", os.path.join(folder, "")] if folder else []
        self.arguments += ["--resume"] if resume else []
        self.arguments += map(str, more)

    def __call__(self, requests: list[dict[str, str]]) -> list[dict[str, Any]]:
        shelf = idle.setdefault(self.token, [])
        try:
            batch = shelf.pop()
        except IndexError:
            batch = Batch(self.arguments)
        try:
            rows = [batch.answer(inputs) for inputs in requests]
        except BaseException:
            batch.close()
            raise
        shelf.append(batch)
        return rows


def close(token: str) -> None:
    for batch in idle.pop(token, []):
        batch.close()
