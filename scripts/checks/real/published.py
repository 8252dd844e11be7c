"""Models that are published as ONNX files."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download

from scripts.checks.real import samples
from scripts.checks.real.case import Case, InputsBySize
from scripts.checks.real.compare import oracle_outputs

MINILM = "Xenova/all-MiniLM-L6-v2"
KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"
UTTERANCES = {"2 words": samples.SHORT_PHONEMES, "9 words": samples.LONG_PHONEMES}


def fetch(path: Path, repository: str, file: str) -> None:
    path.symlink_to(hf_hub_download(repository, file))


def minilm(file: str, path: Path) -> InputsBySize:
    fetch(path, MINILM, file)
    sizes = {}
    for texts in ([samples.SENTENCE], [samples.PARAGRAPH, samples.SENTENCE] * 2):
        inputs = samples.tokens(MINILM, *texts)
        ids = inputs["input_ids"]
        sizes["{} × {} tokens".format(*ids.shape)] = {**inputs, "token_type_ids": np.zeros_like(ids)}
    return sizes


def piper(path: Path) -> InputsBySize:
    fetch(path, *samples.VOICE)
    return {size: samples.voice_inputs(phonemes) for size, phonemes in UTTERANCES.items()}


def kokoro_inputs() -> InputsBySize:
    """In a made-up voice: a seeded style vector."""
    tokenizer = Path(hf_hub_download(KOKORO, "tokenizer.json")).read_text(encoding="utf-8")
    codes = json.loads(tokenizer)["model"]["vocab"]
    style = np.random.RandomState(0).normal(0, 0.1, (1, 256)).astype(np.float32)
    return {
        size: {
            "input_ids": np.array([[codes[symbol] for symbol in f"${phonemes}$"]], np.int64),
            "style": style,
            "speed": np.ones(1, np.float32),
        }
        for size, phonemes in UTTERANCES.items()
    }


def kokoro(after_stft: bool, path: Path) -> InputsBySize:
    """One of two halves. The model takes the phase of bins that hold only rounding noise, so its waveform can
    be compared only if both engines go on from the same spectrum."""
    model, sizes = onnx.load(hf_hub_download(KOKORO, "onnx/model.onnx")), kokoro_inputs()
    (spectrum,) = [node.output[0] for node in model.graph.node if node.op_type == "STFT"]
    names = [value.name for value in model.graph.input]
    extractor = onnx.utils.Extractor(model)
    onnx.save(extractor.extract_model(names, [spectrum]), path)
    if after_stft:
        sizes = {size: inputs | oracle_outputs(path, inputs) for size, inputs in sizes.items()}
        onnx.save(extractor.extract_model([*names, spectrum], ["waveform"]), path)
    return sizes


CASES = [
    Case("MiniLM-L6", "published", partial(minilm, "onnx/model.onnx")),
    Case("MiniLM-L6 int8", "published", partial(minilm, "onnx/model_quantized.onnx")),
    Case("Piper", "published", piper),
    Case("Kokoro-82M up to STFT", "published", partial(kokoro, False)),
    Case("Kokoro-82M after STFT", "published", partial(kokoro, True)),
]
