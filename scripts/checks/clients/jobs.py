"""usage: jobs.py NAME RESULT.npz

One whole job of a library that imports onnxruntime, written as its users would. It knows nothing of onnxrun.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parents[3]
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
SENTENCES = [
    "The quick brown fox jumps over the lazy dog.",
    "A train leaves the station at nine, and reaches the coast by noon.",
    "Count the cells on the slide.",
    "She had never seen so many people in one square, nor heard so little noise.",
]

Result = dict[str, Any]


def magika() -> Result:
    """The types of the project's first 200 sources."""
    from magika import Magika

    files = sorted(path for folder in ("docs", "models", "engine") for path in (ROOT / folder).rglob("*.*"))
    found = Magika().identify_paths([path for path in files if path.suffix != ".pyc"][:200])
    return {"labels": [str(one.output.label) for one in found], "scores": [one.score for one in found]}


def rapidocr() -> Result:
    """A page of twelve lines."""
    from PIL import Image, ImageDraw, ImageFont
    from rapidocr import RapidOCR

    page = Image.new("RGB", (1000, 700), "white")
    for line, text in enumerate(3 * SENTENCES):
        ImageDraw.Draw(page).text((30, 30 + 54 * line), text, "black", ImageFont.load_default(26))
    found = RapidOCR()(np.asarray(page))
    assert len(found.txts) >= 12
    return {"texts": found.txts, "scores": found.scores, "boxes": found.boxes}


def piper() -> Result:
    """Four sentences, without the voice's random noise."""
    from huggingface_hub import hf_hub_download
    from piper import PiperVoice, SynthesisConfig

    voice = PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", VOICE + end) for end in ("", ".json")))
    pieces = voice.synthesize(" ".join(SENTENCES), SynthesisConfig(noise_scale=0, noise_w_scale=0))
    return {"wave": np.concatenate([piece.audio_float_array for piece in pieces])}


def vad() -> Result:
    """Two minutes of sound that is by turns like a voice and silent."""
    from faster_whisper.vad import get_speech_timestamps, get_vad_model

    time = np.arange(3750 * 512) / 16000
    phase = 2 * np.pi * np.cumsum(130 + 30 * np.sin(5 * time)) / 16000
    vowel = sum(
        np.sin(k * phase) * np.exp(-(((130 * k - 600 - 300 * np.sin(9 * time)) / 400) ** 2))
        for k in range(1, 12)
    )
    sound = (0.1 * vowel * np.sin(12 * time) ** 2 * (time % 8 < 4)).astype(np.float32)
    spans = [(span["start"], span["end"]) for span in get_speech_timestamps(sound)]
    return {"spans": spans, "probabilities": get_vad_model()(sound)}


def optimum() -> Result:
    """Embeddings of 256 sentences with MiniLM, in batches of 16."""
    from optimum.onnxruntime import ORTModelForFeatureExtraction
    from transformers import AutoTokenizer

    name = "Xenova/all-MiniLM-L6-v2"
    tokenizer = AutoTokenizer.from_pretrained(name)
    model = ORTModelForFeatureExtraction.from_pretrained(name, subfolder="onnx", file_name="model.onnx")
    embeddings = []
    for batch in range(16):
        tokens = tokenizer(
            [text * (1 + batch % 4) for text in 4 * SENTENCES], padding=True, return_tensors="pt"
        )
        mask = tokens["attention_mask"][..., None]
        embeddings.append(((model(**tokens).last_hidden_state * mask).sum(1) / mask.sum(1)).numpy())
    return {"embeddings": np.concatenate(embeddings)}


if __name__ == "__main__":
    result = {job.__name__: job for job in (magika, rapidocr, piper, vad, optimum)}[sys.argv[1]]()
    np.savez(sys.argv[2], engine=sys.modules["onnxruntime"].InferenceSession.__module__, **result)
