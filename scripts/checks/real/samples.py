"""Real inputs: sentences, a photograph and speech."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from PIL import Image
from scipy.signal import resample_poly
from tokenizers import Tokenizer

from scripts.checks.real.case import Arrays

PHOTOGRAPH = Path(__file__).resolve().parents[3] / "tests" / "data" / "cat.jpg"
IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

SENTENCE = "The quick brown fox jumps over the lazy dog."
PARAGRAPH = (
    "The ferry left the harbour an hour before dawn, carrying forty passengers, two lorries and the "
    "week's post. By the time the islands came into view the wind had turned to the north, and the captain "
    "chose the longer way round the headland. Nobody complained: the cook had baked bread, and there was "
    "coffee for everyone."
)
SHORT_PHONEMES = "həlˈoʊ wˈɜːld."
LONG_PHONEMES = "ðə kwˈɪk bɹˈaʊn fˈɑːks dʒˈʌmps ˌoʊvɚ ðə lˈeɪzi dˈɑːɡ."

VOICE = ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
VOICE_RATE = 22050


def tokenizer_of(repository: str) -> Tokenizer:
    tokenizer = Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json"))
    tokenizer.no_truncation()
    tokenizer.enable_padding()
    return tokenizer


def tokens(repository: str, *texts: str) -> Arrays:
    encoded = tokenizer_of(repository).encode_batch(list(texts))
    return {
        "input_ids": np.array([text.ids for text in encoded], np.int64),
        "attention_mask": np.array([text.attention_mask for text in encoded], np.int64),
    }


def photographs(count: int, height: int, width: int) -> np.ndarray:
    """The photograph, turned a little further for each item of the batch."""
    image = Image.open(PHOTOGRAPH).convert("RGB").resize((width, height))
    pixels = np.stack([np.asarray(image.rotate(15 * turn)) for turn in range(count)]) / 255
    return ((pixels - IMAGENET_MEAN) / IMAGENET_DEVIATION).transpose(0, 3, 1, 2).astype(np.float32, order="C")


def voice_inputs(phonemes: str) -> Arrays:
    """With both noise scales at zero, so that the voice is the same in any engine."""
    settings = Path(hf_hub_download(VOICE[0], VOICE[1] + ".json")).read_text(encoding="utf-8")
    codes = json.loads(settings)["phoneme_id_map"]
    ids = [code for symbol in "_".join(f"^{phonemes}$") for code in codes[symbol]]
    return {
        "input": np.array([ids], np.int64),
        "input_lengths": np.array([len(ids)], np.int64),
        "scales": np.array([0, 1, 0], np.float32),
    }


def speech(phonemes: str, rate: int) -> np.ndarray:
    voice = onnxruntime.InferenceSession(hf_hub_download(*VOICE))
    return resample_poly(voice.run(None, voice_inputs(phonemes))[0].ravel(), rate, VOICE_RATE)
