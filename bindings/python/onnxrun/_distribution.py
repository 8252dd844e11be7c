"""Answers libraries that ask importlib.metadata whether onnxruntime is installed."""

from importlib.metadata import Distribution, DistributionFinder
from pathlib import Path
from typing import Any


class StandIn(Distribution):
    def __init__(self, name: str, version: str) -> None:
        self.text = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"

    def read_text(self, filename: str) -> str | None:
        return self.text if filename == "METADATA" else None

    def locate_file(self, path: Any) -> Path:
        return Path(__file__).parent / path


class StandInFinder(DistributionFinder):
    def __init__(self, name: str, version: str) -> None:
        self.distribution = StandIn(name, version)

    def find_spec(self, *arguments: Any) -> None:
        return None

    def find_distributions(self, context: Any = None) -> list[Distribution]:
        return [self.distribution] if context and context.name == self.distribution.name else []
