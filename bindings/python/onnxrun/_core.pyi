from collections.abc import Iterable
from typing import Any

import numpy as np

version: str

def backend_description() -> str: ...

class Flag:
    is_set: bool

class Session:
    def __init__(
        self,
        path: bytes,
        contents: bytes | None,
        threads: int,
        optimize: int,
        precision: int,
        memory_limit: int,
        timeout: float,
        allow_external_paths: bool,
    ) -> None: ...
    def info(self) -> dict[str, Any]: ...
    def run(
        self,
        names: Iterable[str] | None,
        feed: dict[str, Any],
        cancel: Flag | None,
        destinations: list[tuple[str, np.ndarray]] | None,
        profile: list[tuple[str, str, list[str], float, float]] | None,
    ) -> list[Any]: ...
