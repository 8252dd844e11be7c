"""PyTorch to ONNX, and the check that the file computes what PyTorch does."""

import logging
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from torch import Tensor, nn

from .command import UserError

OPSET = 18
RTOL, ATOL = 1e-3, 1e-4


def uniform(shape: Sequence[int], low: float, high: float, seed: int = 7) -> Tensor:
    return torch.from_numpy(np.random.RandomState(seed).uniform(low, high, shape).astype(np.float32))


def to_onnx(
    module: nn.Module,
    inputs: Mapping[str, Tensor],
    outputs: Sequence[str],
    free: Mapping[str, dict[int, str]] | None = None,
) -> onnx.ModelProto:
    """`free` names the axes of each input that may take any size."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_shapes=tuple(free.get(name) for name in inputs) if free else None,
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    model = program.model_proto
    graph = model.graph
    for part in [graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer]:
        del part.metadata_props[:]  # stack traces, with this machine's paths
    return model


def run_in_onnxruntime(path: Path, inputs: Mapping[str, Tensor]) -> list[np.ndarray]:
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return session.run(None, {name: value.numpy() for name, value in inputs.items()})


def require_close(found: np.ndarray, wanted: Tensor, what: str) -> None:
    if found.shape != wanted.shape:
        raise UserError(f"the exported {what} has shape {found.shape}, and PyTorch's {tuple(wanted.shape)}")
    if not np.allclose(found, wanted.numpy(), rtol=RTOL, atol=ATOL):
        worst = np.abs(found - wanted.numpy()).max()
        raise UserError(f"the exported {what} differs from PyTorch's by up to {worst:.3g}")
