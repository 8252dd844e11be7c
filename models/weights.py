"""Gives a network its weights: from a checkpoint, or seeded."""

import pickle
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .command import UserError, some


def seeded_weights(network: nn.Module, gain: float) -> dict[str, Tensor]:
    """Random weights that depend only on each parameter's name and shape."""
    weights = {}
    for key, parameter in network.state_dict().items():
        noise = np.random.RandomState(zlib.crc32(key.encode())).standard_normal(tuple(parameter.shape))
        if noise.ndim > 1:
            value = noise * np.sqrt(gain / noise[0].size)
        else:
            value = 1 + 0.1 * noise if key.endswith("weight") else 0.05 * noise
        weights[key] = torch.from_numpy(value.astype(np.float32))
    return weights


def numpy_number_types() -> list[object]:
    """What a training log saved beside the weights may need, under the names of NumPy 1 and 2."""
    builders: list[Any] = [np.float64(0).__reduce__()[0], np.empty(0).__reduce__()[0]]
    old_names = [(builder, f"numpy.core.multiarray.{builder.__name__}") for builder in builders]
    dtypes = [type(np.dtype(name)) for name in ("float32", "float64", "int32", "int64")]
    return [*builders, *old_names, *dtypes, np.dtype, np.ndarray]


def read_checkpoint(path: Path, entry: str) -> dict[str, Tensor]:
    """The weights under `entry`, or the whole file's if it holds nothing else. Runs no code from the file."""
    try:
        with torch.serialization.safe_globals(numpy_number_types()):
            content = torch.load(path, map_location="cpu", weights_only=True)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from error
    except (pickle.UnpicklingError, RuntimeError, EOFError, LookupError, ValueError) as error:
        raise UserError(f"{path} is not a PyTorch checkpoint of plain weights, or is damaged") from error
    weights = content.get(entry, content) if isinstance(content, dict) else content
    if not isinstance(weights, dict):
        raise UserError(f"{path} holds a {type(weights).__name__}, not a dict of weights under '{entry}'")
    if not all(isinstance(value, Tensor) for value in weights.values()):
        raise UserError(f"{path} has no weights under '{entry}'; it holds {some(list(map(str, weights)))}")
    return {str(key).removeprefix("module."): value for key, value in weights.items()}


def load_weights(network: nn.Module, weights: dict[str, Tensor], source: Path) -> None:
    wanted = network.state_dict()
    problems = {
        "missing": [key for key in wanted if key not in weights],
        "misshapen": [
            f"{key} is {list(value.shape)} instead of {list(wanted[key].shape)}"
            for key, value in weights.items()
            if key in wanted and value.shape != wanted[key].shape
        ],
        "unexpected": [key for key in weights if key not in wanted],
        "not finite": [key for key, value in weights.items() if not value.isfinite().all()],
    }
    lines = [f"  {kind}: {some(keys)}" for kind, keys in problems.items() if keys]
    if lines:
        raise UserError("\n".join([f"{source} is not a checkpoint of {type(network).__name__}", *lines]))
    network.load_state_dict(weights)


def describe_weights(checkpoint: Path | None) -> str:
    return f"the weights of {checkpoint.name}" if checkpoint else "seeded, untrained weights"
