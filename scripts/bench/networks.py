"""Writes the benchmark networks into a folder: NAME.onnx, and an input for it in NAME.npz.

Networks that are already there are skipped. Weights are seeded, except MiniLM's, which is downloaded.
"""

import argparse
import shutil
import sys
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import torch
import torchvision
from huggingface_hub import hf_hub_download

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from models.command import staged
from models.dstt import export as dstt
from models.exporting import to_onnx, uniform
from models.ssdcnet import export as ssdcnet

Inputs = dict[str, torch.Tensor]


def write_ssdcnet(path: Path) -> Inputs:
    ssdcnet.export_counter(ssdcnet.load_network(), ssdcnet.SEEDED_MEAN, path)
    return {"image": uniform((1, 3, 768, 1024), 0, 1)}


def write_dstt(path: Path) -> Inputs:
    dstt.export_whole(dstt.load_network(), path)
    return {"frames": uniform((1, 5, 3, 240, 432), -1, 1)}


def write_col2im(path: Path) -> Inputs:
    inputs = {"columns": uniform((5, 6272, 720), -1, 1)}
    onnx.save(to_onnx(torch.nn.Fold((60, 108), 7, stride=3, padding=3), inputs, ["image"]), path)
    return inputs


def write_classifier(architecture: str, path: Path) -> Inputs:
    torch.manual_seed(0)
    network = torchvision.models.get_model(architecture).requires_grad_(False)
    # torchvision starts biases and ViT's last layer at zero, and an exporter may drop what adds nothing.
    for parameter in network.parameters():
        if not parameter.any():
            parameter.normal_(std=0.02)
    # Statistics from real activations keep every layer's values near 1, as training would.
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    network.train()(uniform((2, 3, 224, 224), -2, 2, seed=0))
    inputs = {"image": uniform((1, 3, 224, 224), -2, 2)}
    onnx.save(to_onnx(network, inputs, ["logits"]), path)
    return inputs


def write_half_resnet(path: Path) -> Inputs:
    from onnxruntime.transformers.float16 import convert_float_to_float16

    inputs = write_classifier("resnet50", path)
    onnx.save(convert_float_to_float16(onnx.load(path), keep_io_types=True), path)
    return inputs


def write_minilm(path: Path) -> Inputs:
    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), path)
    words = torch.from_numpy(np.random.RandomState(7).randint(1000, 30000, (1, 128), np.int64))
    ones = torch.ones_like(words)
    return {"input_ids": words, "attention_mask": ones, "token_type_ids": 0 * ones}


NETWORKS: dict[str, Callable[[Path], Inputs]] = {
    "ssdcnet": write_ssdcnet,
    "dstt": write_dstt,
    "col2im": write_col2im,
    "resnet50": partial(write_classifier, "resnet50"),
    "resnet50-fp16": write_half_resnet,
    "mobilenetv2": partial(write_classifier, "mobilenet_v2"),
    "vit": partial(write_classifier, "vit_b_16"),
    "minilm": write_minilm,
}


def export_networks(folder: Path, names: Iterable[str] = NETWORKS) -> None:
    for name in names:
        model, inputs = folder / f"{name}.onnx", folder / f"{name}.npz"
        if model.exists() and inputs.exists():
            continue
        print(f"Writing {model}", file=sys.stderr)
        with staged(model) as model_draft, staged(inputs) as inputs_draft:
            np.savez(inputs_draft, **NETWORKS[name](model_draft))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=NETWORKS, default=list(NETWORKS))
    args = parser.parse_args()
    export_networks(args.folder, args.only)


if __name__ == "__main__":
    main()
