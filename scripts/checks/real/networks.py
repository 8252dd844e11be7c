"""Trained PyTorch networks, each with flat inputs and outputs. Importing this takes seconds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import timm
import torch
import transformers
from torch import Tensor

from scripts.checks.real import samples
from scripts.checks.real.case import Arrays, InputsBySize

WHISPER = "openai/whisper-tiny"
WHISPER_RATE = 16000
IMAGE_AXES = {0: "batch", 2: "height", 3: "width"}
TEXT_AXES = {0: "batch", 1: "tokens"}


class Flat(torch.nn.Module):
    def __init__(self, inner: Any, call: Callable[..., Any]) -> None:
        super().__init__()
        self.inner = inner
        self.call = call

    def forward(self, *inputs: Tensor) -> Any:
        return self.call(self.inner, *inputs)


@dataclass
class Network:
    module: Flat
    sizes: InputsBySize  # the last is the exporter's example, so its free axes must be longer than 1
    free: dict[str, dict[int, str]]


def images(*sizes: tuple[int, int, int]) -> InputsBySize:
    return {"{} × {} × {}".format(*size): {"pixels": samples.photographs(*size)} for size in sizes}


def resnet_18() -> Network:
    module = Flat(timm.create_model("resnet18.a1_in1k", pretrained=True), lambda net, pixels: net(pixels))
    return Network(module, images((1, 224, 224), (2, 160, 288)), {"pixels": IMAGE_AXES})


def classifier(repository: str) -> Flat:
    network = transformers.AutoModelForImageClassification.from_pretrained(repository)
    return Flat(network, lambda net, pixels: net(pixels).logits)


def resnet_50() -> Network:
    return Network(
        classifier("microsoft/resnet-50"), images((1, 224, 224), (2, 160, 288)), {"pixels": IMAGE_AXES}
    )


def vit_b() -> Network:
    sizes = images((1, 224, 224), (2, 224, 224))
    return Network(classifier("google/vit-base-patch16-224"), sizes, {"pixels": {0: "batch"}})


def detr() -> Network:
    def detect(net: Any, pixels: Tensor) -> tuple[Tensor, Tensor]:
        found = net(pixels)
        return found.logits, found.pred_boxes

    module = Flat(transformers.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50"), detect)
    return Network(module, images((1, 300, 451), (1, 480, 640)), {"pixels": {2: "height", 3: "width"}})


def distilbert() -> Network:
    repository = "distilbert/distilbert-base-uncased"
    network = transformers.AutoModel.from_pretrained(repository)
    module = Flat(network, lambda net, ids, mask: net(ids, attention_mask=mask).last_hidden_state)
    batches = [samples.tokens(repository, samples.SENTENCE)]
    batches.append(samples.tokens(repository, samples.PARAGRAPH, samples.SENTENCE))
    sizes = {"{} × {} tokens".format(*batch["input_ids"].shape): batch for batch in batches}
    return Network(module, sizes, dict.fromkeys(batches[0], TEXT_AXES))


def continue_text(
    net: Any, ids: Tensor, mask: Tensor, positions: Tensor, *past: Tensor
) -> tuple[Tensor, ...]:
    cache = transformers.DynamicCache(list(zip(past[::2], past[1::2], strict=True)))
    logits = net(
        ids, attention_mask=mask, position_ids=positions, past_key_values=cache, use_cache=True
    ).logits
    return logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))


def gpt_2() -> Network:
    repository = "openai-community/gpt2"
    network = transformers.AutoModelForCausalLM.from_pretrained(repository).eval()
    ids = samples.tokens(repository, samples.PARAGRAPH)["input_ids"]
    with torch.no_grad():
        layers = network(torch.from_numpy(ids), use_cache=True).past_key_values.layers
    cache = [part.numpy() for layer in layers for part in (layer.keys, layer.values)]

    def step(past: int, new: int) -> Arrays:
        return {
            "input_ids": ids[:, past : past + new],
            "attention_mask": np.ones((1, past + new), np.int64),
            "position_ids": np.arange(past, past + new)[None],
            **{f"past_{index}": part[:, :, :past].copy() for index, part in enumerate(cache)},
        }

    sizes = {f"{new} new, {past} cached": step(past, new) for past, new in ((0, 32), (48, 1), (8, 5))}
    free = {"input_ids": {1: "new"}, "attention_mask": {1: "all"}, "position_ids": {1: "new"}}
    free |= {f"past_{index}": {2: "cached"} for index in range(len(cache))}
    return Network(Flat(network, continue_text), sizes, free)


def spectrograms() -> np.ndarray:
    sounds = [samples.speech(text, WHISPER_RATE) for text in (samples.LONG_PHONEMES, samples.SHORT_PHONEMES)]
    extractor = transformers.WhisperFeatureExtractor.from_pretrained(WHISPER)
    return extractor(sounds, sampling_rate=WHISPER_RATE, return_tensors="np").input_features


def whisper_encoder() -> Network:
    network = transformers.WhisperModel.from_pretrained(WHISPER).encoder
    features = spectrograms()
    sizes = {f"{count} × 30 s": {"features": features[:count]} for count in (1, 2)}
    return Network(
        Flat(network, lambda net, sound: net(sound).last_hidden_state), sizes, {"features": {0: "batch"}}
    )


def whisper_decoder() -> Network:
    def transcribe(net: Any, ids: Tensor, encoded: Tensor) -> Tensor:
        mask = torch.ones_like(ids)  # without one, TorchScript cannot export the decoder
        return net.proj_out(net.model.decoder(ids, mask, encoder_hidden_states=encoded, use_cache=False)[0])

    network = transformers.WhisperForConditionalGeneration.from_pretrained(WHISPER).eval()
    with torch.no_grad():
        encoded = network.model.encoder(torch.from_numpy(spectrograms()[:1]))[0].numpy()
    ids = samples.tokens(WHISPER, " " + samples.SENTENCE)["input_ids"]
    sizes = {f"{count} tokens": {"input_ids": ids[:, :count], "encoded": encoded} for count in (2, 12)}
    return Network(Flat(network, transcribe), sizes, {"input_ids": {1: "tokens"}})
