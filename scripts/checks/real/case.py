"""A model with its inputs, and the folder in which both are kept."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

Arrays = dict[str, np.ndarray]
InputsBySize = dict[str, Arrays]


class NotExportable(Exception):
    """The exporter does not manage this model."""


@dataclass(frozen=True)
class Case:
    model: str
    source: str
    make: Callable[[Path], InputsBySize]  # writes the model to the path, and returns its inputs

    @property
    def name(self) -> str:
        return f"{self.model}-{self.source}".lower().replace(" ", "-")
