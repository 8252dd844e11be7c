"""A model in the engine, with what it takes to load it again in another process."""

import os
import threading
from collections import OrderedDict
from typing import Any

from ._engine import core
from ._errors import Fail, NoSuchFile
from ._metadata import Port

# A larger file is mapped, which saves its size in memory but needs it to stay as it is.
LARGEST_COPIED_FILE = 32 << 20
KEPT_UNPICKLED = 4

Stamp = tuple[int, int, int]


def stamp_of(path: str) -> Stamp | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


class LoadedModel:
    """From `contents` if there are any, and then `path` only names the model and locates external data."""

    def __init__(self, path: str, contents: bytes | None, settings: tuple[Any, ...]) -> None:
        self.path = os.path.join(os.getcwd(), path) if path and not os.path.isabs(path) else path
        self.contents = contents
        self.settings = settings
        self.token = os.urandom(16)
        self.stamp = stamp_of(path)
        if contents is None and self.stamp is None:
            raise NoSuchFile(f"{path}: there is no such file")
        if contents is None and os.path.isfile(path) and os.path.getsize(path) <= LARGEST_COPIED_FILE:
            contents = self.read()

        self.session = core().Session(os.fsencode(path), contents, *settings)
        info = self.session.info()
        self.inputs = [Port(*port) for port in info["inputs"]]
        self.outputs = [Port(*port) for port in info["outputs"]]
        self.metadata = info["metadata"]
        self.data_files: list[str] = info["data_files"]
        self.is_mapped = contents is None and os.path.isfile(path)
        mapped = [self.path] if self.is_mapped else []
        self.mapped = [(file, stamp) for file in mapped + self.data_files if (stamp := stamp_of(file))]

    def check_mapped_files(self) -> None:
        """A file may be deleted or replaced, which leaves the mapping alone, but not written to."""
        for path, stamp in self.mapped:
            now = stamp_of(path)
            if now and now[0] == stamp[0] and now != stamp:
                raise Fail(f"{path} was changed after it was loaded; make a new session, or load from bytes")

    def read(self) -> bytes:
        if self.contents is not None:
            return self.contents
        self.check_file_is_the_model()
        with open(self.path, "rb") as file:
            return file.read()

    def check_file_is_the_model(self) -> None:
        if stamp_of(self.path) != self.stamp or not os.path.isfile(self.path):
            raise Fail(
                f"{self.path} no longer holds the session's model; load from bytes to be free of the file"
            )

    def __reduce__(self) -> tuple[Any, ...]:
        if self.is_mapped:
            self.check_file_is_the_model()
        return load_once, (self.token, self.path, None if self.is_mapped else self.read(), self.settings)


unpickled: OrderedDict[bytes, LoadedModel] = OrderedDict()
lock = threading.Lock()


def renew_lock() -> None:
    global lock
    lock = threading.Lock()


os.register_at_fork(after_in_child=renew_lock)


def load_once(token: bytes, path: str, contents: bytes | None, settings: tuple[Any, ...]) -> LoadedModel:
    """A worker is sent the same session with every task."""
    with lock:
        if token not in unpickled:
            unpickled[token] = LoadedModel(path, contents, settings)
            unpickled[token].token = token
        unpickled.move_to_end(token)
        if len(unpickled) > KEPT_UNPICKLED:
            unpickled.popitem(last=False)
        return unpickled[token]
