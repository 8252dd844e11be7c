"""On a worker: runs a model on one block of arrays, with the result and the row that a batch would give."""

import hashlib
import math
import os
import pickle
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from ._errors import Error, InvalidArgument
from ._loaded import LoadedModel

MOST_LISTED_VALUES = 16


def digest_of(model: LoadedModel) -> bytes:
    """Of all but the inputs that a result depends on."""
    _, level, precision, *_ = model.settings
    digest = hashlib.sha256(bytes([level, precision]))
    if not model.is_mapped:
        digest.update(model.read())
    for path, _ in model.mapped:
        with open(path, "rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.digest()


def origin_of(model_digest: bytes, inputs: dict[str, np.ndarray]) -> bytes:
    digest = hashlib.sha256(model_digest)
    for name, array in sorted(inputs.items()):
        digest.update(repr((name, array.dtype, array.shape)).encode())
        digest.update(repr(array.tolist()).encode() if array.dtype.hasobject else array.tobytes())
    return digest.hexdigest().encode()


def is_current(path: Path, origin: bytes) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.comment == origin
    except (OSError, zipfile.BadZipFile):
        return False


def save(path: Path, outputs: dict[str, np.ndarray], origin: bytes) -> None:
    """An npz file, whose comment says what it was made from. It appears whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        with zipfile.ZipFile(draft, "w") as archive:
            archive.comment = origin
            for name, array in outputs.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, array.astype(str) if array.dtype.hasobject else array)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def as_json(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def summary_of(name: str, array: np.ndarray) -> dict[str, Any]:
    is_text = array.dtype.hasobject
    summary = {"name": name, "dtype": "string" if is_text else array.dtype.name, "shape": list(array.shape)}
    figures: list[Any] = [None] * 4
    if array.size and not is_text:
        total = float(array.sum(dtype=np.float64))
        figures = [array.min().item(), array.max().item(), total / array.size, total]
    summary |= zip(("min", "max", "mean", "sum"), map(as_json, figures), strict=True)
    if array.size <= MOST_LISTED_VALUES:
        summary["values"] = [as_json(value) for value in array.ravel().tolist()]
    return summary


def as_table(name: str, value: Any) -> np.ndarray:
    if isinstance(value, np.ndarray):
        return value
    if isinstance(value, list) and all(isinstance(row, dict) for row in value):
        return np.array([list(row.values()) for row in value], np.float32)
    raise InvalidArgument(f'output "{name}" is neither an array nor a sequence of maps')


def run_block(
    pickled_model: bytes, digest: bytes, item: str, inputs: dict[str, Any], folder: str | None, resume: bool
) -> list[dict[str, Any]]:
    model: LoadedModel = pickle.loads(pickled_model)
    inputs = {name: np.asarray(block) for name, block in inputs.items()}
    path, origin = (Path(folder, f"{item}.npz"), origin_of(digest, inputs)) if folder else (None, b"")
    if path and resume and is_current(path, origin):
        return [{"item": item, "ok": True, "skipped": True, "outputs": []}]
    try:
        model.check_mapped_files()
        results = model.session.run(None, inputs, None, None, None)
        outputs = {
            port.name: as_table(port.name, value) for port, value in zip(model.outputs, results, strict=True)
        }
    except Error as error:
        return [{"item": item, "ok": False, "error": str(error)}]
    if path:
        save(path, outputs, origin)
    return [{"item": item, "ok": True, "outputs": [summary_of(*output) for output in outputs.items()]}]
