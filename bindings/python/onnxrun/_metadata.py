"""What a model declares, as ONNX Runtime spells it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ._values import UNDEFINED, onnx_name


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


@dataclass
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


class Port(NamedTuple):
    name: str
    element_type: int
    key_type: int
    shape: list[int | str | None]
    is_sequence: bool
    is_optional: bool
    has_default: bool

    def node_arg(self, sizes: Mapping[str, int]) -> NodeArg:
        text = f"tensor({onnx_name(self.element_type)})"
        if self.key_type != UNDEFINED:
            text = f"map({onnx_name(self.key_type)},{text})"
        if self.is_sequence:
            text = f"seq({text})"
        if self.is_optional:
            text = f"optional({text})"
        shape = [sizes.get(size, size) if isinstance(size, str) else size for size in self.shape]
        return NodeArg(self.name, text, [] if self.is_sequence else shape)
