"""Checks onnxrun on whole networks and whole jobs that are too slow for CI.

Exports and PyTorch's answers are kept in the folder, so that a second run only runs onnxrun.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import timm
import torch
from PIL import Image

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from models.command import UserError, staged
from models.dstt import export as dstt
from models.dstt.engine import find_onnxrun
from models.dstt.inpaint import inpaint
from models.dstt.video import open_source
from models.exporting import ATOL, RTOL, to_onnx, uniform
from models.ssdcnet import export as ssdcnet
from models.ssdcnet.cells import write_unseen
from models.ssdcnet.score import read_counts, score
from tests.models import procedures

ROOT = Path(__file__).resolve().parents[2]
IMAGENET_CATS = range(281, 286)
Verdict = tuple[bool, str]


def made(path: Path, make: Callable[[Path], object]) -> Path:
    if not path.exists():
        with staged(path) as draft:
            make(draft)
    return path


def remembered(path: Path, compute: Callable[[], object]) -> np.ndarray:
    return np.load(made(path, lambda draft: np.save(draft, np.asarray(compute()))))


def onnxrun(*arguments: str | Path) -> str:
    command = [find_onnxrun(), *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def outputs_of(model: Path, x: torch.Tensor, *names: str) -> list[np.ndarray]:
    with tempfile.TemporaryDirectory() as scratch:
        np.save(f"{scratch}/x.npy", x.numpy())
        onnxrun(model, "--input", f"{scratch}/x.npy", "--output", f"{scratch}/")
        return [np.load(f"{scratch}/{name}.npy") for name in names]


def agreement(found: np.ndarray, wanted: np.ndarray) -> Verdict:
    close = found.shape == wanted.shape and np.allclose(found, wanted, rtol=RTOL, atol=ATOL)
    return close, f"differs from PyTorch by at most {np.abs(found - wanted).max():.2g}"


def check_ssdcnet(folder: Path) -> Verdict:
    network, x = cache(ssdcnet.load_network), uniform((1, 3, 768, 1024), -0.5, 0.5)
    model = made(folder / "ssdcnet-bare.onnx", lambda path: ssdcnet.export_bare(network(), path))
    wanted = remembered(folder / "ssdcnet-torch.npy", lambda: torch.cat(network()(x), dim=1))
    return agreement(np.concatenate(outputs_of(model, x, "logits", "density"), axis=1), wanted)


def check_dstt(folder: Path) -> Verdict:
    network, x = cache(dstt.load_network), uniform((1, 5, 3, 240, 432), -1, 1)
    model = made(folder / "dstt.onnx", lambda path: dstt.export_whole(network(), path))
    wanted = remembered(folder / "dstt-torch.npy", lambda: network()(x))
    return agreement(outputs_of(model, x, "filled")[0], wanted)


def check_cat(folder: Path) -> Verdict:
    network = timm.create_model("hf-hub:timm/resnet18.a1_in1k", pretrained=True).eval().requires_grad_(False)
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    x = prepare(Image.open(ROOT / "tests/data/cat.jpg")).unsqueeze(0)
    model = made(folder / "resnet18.onnx", lambda path: onnx.save(to_onnx(network, {"x": x}, ["y"]), path))
    (logits,) = outputs_of(model, x, "y")
    close, detail = agreement(logits, network(x).numpy())
    label = timm.data.ImageNetInfo().index_to_description(int(logits.argmax()))
    return close and logits.argmax() in IMAGENET_CATS, f"'{label}'; {detail}"


def check_cells(folder: Path) -> Verdict:
    model = ROOT / "models/ssdcnet/cells.onnx"
    pictures = made(folder / "cells", lambda path: write_unseen(path, [None] * 200))
    truth = read_counts(pictures / "counts.csv", "file")
    counter = ssdcnet.load_exported(model)

    def count(name: str) -> float:
        rgb = torch.from_numpy(np.array(Image.open(pictures / name)))
        return counter(rgb.permute(2, 0, 1).unsqueeze(0) / 255)[0].item()

    wanted = remembered(folder / "cells-torch.npy", lambda: [count(name) for name in truth])
    table = folder / "cells.csv"
    table.write_text(onnxrun("batch", model, "--input", pictures / "*.jpg", "--csv"))
    found = read_counts(table, "item")
    result = score(found, truth)
    assert result.relative is not None
    # A near tie between two classes can fall either way, which moves one square's count by 0.5 at most.
    worst = np.abs([found[name] for name in truth] - wanted).max()
    detail = f"mean relative error {result.relative:.2%}, MAE {result.mae:.1f}, RMSE {result.rmse:.1f}"
    return result.relative <= 0.05 and worst <= 0.51, f"{detail}; within {worst:.2g} of PyTorch's counts"


def check_inpainting(folder: Path) -> Verdict:
    network = cache(dstt.load_network)
    model = made(folder / "dstt-video", lambda path: dstt.export_stages(network(), path))
    video = made(folder / "clip.mkv", lambda path: procedures.make_video(path, 30))
    masks = made(folder / "masks", lambda path: procedures.make_masks(path, 30))
    wanted = remembered(
        folder / "clip-torch.npy",
        lambda: procedures.inpaint_plainly(
            lambda x: network()(torch.from_numpy(x)).numpy(), procedures.read_video(video), masks
        ),
    )
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch) / "filled"
        inpaint(model, open_source(video), masks, output, max_references=None, threads=None)
        worst = procedures.worst_difference(procedures.read_folder(output), wanted)
    return worst <= 1, f"differs from PyTorch by at most {worst} of 255 grey levels"


CHECKS = {
    "ssdcnet": check_ssdcnet,
    "dstt": check_dstt,
    "cat": check_cat,
    "cells": check_cells,
    "inpainting": check_inpainting,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where exports and PyTorch's answers are kept")
    parser.add_argument("--only", nargs="+", choices=CHECKS, default=list(CHECKS))
    args = parser.parse_args()
    failures = 0
    for name in args.only:
        try:
            passed, detail = CHECKS[name](args.folder)
        except (UserError, subprocess.CalledProcessError) as error:
            passed, detail = False, str(error)
        print(f"{'ok  ' if passed else 'FAIL'} {name}: {detail}", flush=True)
        failures += not passed
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
