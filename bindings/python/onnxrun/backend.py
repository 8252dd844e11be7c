"""onnx.backend, for ONNX's test suite and its scoreboard. It needs the package onnx."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from ._errors import InvalidArgument
from ._options import SessionOptions
from ._session import InferenceSession


class BackendRep(base.BackendRep):
    def __init__(self, session: InferenceSession) -> None:
        self.session = session
        self.outputs = base.namedtupledict("Outputs", [output.name for output in session.get_outputs()])

    def run(self, inputs: Any, **ignored: Any) -> tuple[Any, ...]:
        """`inputs` is a dict by name, a list in the model's order, or the only input."""
        if not isinstance(inputs, Mapping):
            values = inputs if isinstance(inputs, list | tuple) else [inputs]
            names = [port.name for port in self.session.get_inputs()]
            if len(values) > len(names):
                raise InvalidArgument(f"{len(values)} inputs are given, but the model takes {len(names)}")
            inputs = dict(zip(names, values, strict=False))
        return self.outputs(*self.session.run(None, inputs))


class Backend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def is_compatible(cls, model: Any, device: str = "CPU", **ignored: Any) -> bool:
        return cls.supports_device(device)

    @classmethod
    def prepare(cls, model: Any, device: str = "CPU", **settings: Any) -> BackendRep:
        """`model` is a ModelProto, bytes or a path. Settings that SessionOptions has are passed to it."""
        if not cls.supports_device(device):
            raise InvalidArgument(f'onnxrun has no device "{device}", only "CPU"')
        options = SessionOptions(
            **{name: value for name, value in settings.items() if hasattr(SessionOptions, name)}
        )
        source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
        return BackendRep(InferenceSession(source, options))

    @classmethod
    def run_node(
        cls, node: onnx.NodeProto, inputs: Any, device: str = "CPU", outputs_info: Any = None, **settings: Any
    ) -> tuple[Any, ...]:
        def untyped(names: Sequence[str]) -> list[onnx.ValueInfoProto]:
            return [onnx.ValueInfoProto(name=name) for name in dict.fromkeys(names) if name]

        if isinstance(inputs, np.ndarray):
            inputs = [inputs]
        if not isinstance(inputs, Mapping):
            inputs = dict(zip(filter(None, node.input), inputs, strict=True))
        graph = onnx.helper.make_graph([node], "node", untyped(node.input), untyped(node.output))
        opset = onnx.helper.make_opsetid(
            node.domain, settings.get("opset_version", onnx.defs.onnx_opset_version())
        )
        return cls.run_model(onnx.helper.make_model(graph, opset_imports=[opset]), inputs, device, **settings)  # type: ignore[return-value]


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run = run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
