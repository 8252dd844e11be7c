"""Trains a narrow SS-DCNet to count synthetic cells, and saves it in the authors' checkpoint layout.

Two changes to the network make minutes of training enough, and both are undone exactly before saving:
batch normalisation follows each 3x3 convolution, and the class head predicts one number, the count.
"""

from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from scipy.special import ndtr
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval
from tqdm import trange

from ..command import new_parser, run_command, staged
from .cells import TRAINING, Slide, draw_slide
from .network import FINEST_CELL, SSDCNet, repeat2x2

WIDTH = 8
MEAN = 0.1
CROP = 128
BATCH = 8
SPREAD = 4.0  # of the Gaussian that shares a cell among the squares near its centre, in pixels
LEVEL_WEIGHTS = (0.15, 0.3, 1.0)
FREEZE_STATISTICS_AT = 0.6  # of the steps: a batch's statistics depend on how crowded it is


class NormalisedConv(nn.Sequential):
    def __init__(self, conv: nn.Conv2d) -> None:
        conv.bias = None
        super().__init__(conv, nn.BatchNorm2d(conv.out_channels, momentum=0.02))


def make_trainable(network: SSDCNet) -> None:
    for name, layer in list(network.named_modules()):
        if isinstance(layer, nn.Conv2d) and layer.kernel_size == (3, 3):
            network.set_submodule(name, NormalisedConv(layer))
    network.back_end_cls[-1] = nn.Conv2d(network.back_end_cls[-1].in_channels, 1, 1)


def published_weights(network: SSDCNet) -> dict[str, Tensor]:
    """Undoes make_trainable."""
    for name, layer in list(network.eval().named_modules()):
        if isinstance(layer, NormalisedConv):
            network.set_submodule(name, fuse_conv_bn_eval(*layer))
    weights = {name: value.contiguous() for name, value in network.state_dict().items()}
    # The class value v nearest to a count c has the greatest v * c - v * v / 2, which is linear in c.
    values = network.class_counts
    weights["back_end_cls.3.weight"] = values.view(-1, 1, 1, 1) * weights["back_end_cls.3.weight"]
    weights["back_end_cls.3.bias"] = values * weights["back_end_cls.3.bias"] - values * values / 2
    return weights


def counts_by_square(centres: np.ndarray) -> np.ndarray:
    """The true count in each 16x16 square of a crop. Each cell adds exactly 1."""
    edges = np.arange(0, CROP + 1, FINEST_CELL)
    mass = np.diff(ndtr((edges - centres[..., None]) / SPREAD))
    mass /= mass.sum(axis=-1, keepdims=True)
    return (mass[:, 0].T @ mass[:, 1]).astype(np.float32)


def random_crop(rng: np.random.Generator, slide: Slide) -> tuple[np.ndarray, np.ndarray]:
    top, left = rng.integers(0, np.array(slide.pixels.shape[:2]) - CROP + 1)
    pixels = slide.pixels[top : top + CROP, left : left + CROP]
    centres = slide.centres - (top, left)
    if rng.random() < 0.5:
        pixels, centres = pixels.transpose(1, 0, 2), centres[:, ::-1]
    for axis in np.flatnonzero(rng.random(2) < 0.5).tolist():
        pixels, centres = np.flip(pixels, axis), np.where(np.arange(2) == axis, CROP - centres, centres)
    # Some crops end early, as a picture does that is padded to a multiple of 64.
    height, width = np.where(rng.random(2) < 0.15, rng.integers(CROP // 2, CROP, 2), CROP)
    padded = np.zeros((CROP, CROP, 3), np.uint8)
    padded[:height, :width] = pixels[:height, :width]
    return padded, counts_by_square(centres[((centres >= 0) & (centres < (height, width))).all(axis=1)])


def random_batch(rng: np.random.Generator, slides: list[Slide]) -> tuple[Tensor, Tensor]:
    crops = [random_crop(rng, slides[index]) for index in rng.integers(len(slides), size=BATCH)]
    pixels, truth = (torch.from_numpy(np.stack(part)) for part in zip(*crops, strict=True))
    return pixels.permute(0, 3, 1, 2) / 255 - MEAN, truth.unsqueeze(1)


def nearest_class(counts: Tensor, values: Tensor) -> Tensor:
    """Rounds as the finished network will, and lets the gradient through."""
    rounded = values[(counts.unsqueeze(-1) - values).abs().argmin(dim=-1)]
    passed = counts.relu()
    return passed + (rounded - passed).detach()


def counting_loss(network: SSDCNet, pictures: Tensor, truth: Tensor) -> Tensor:
    truths = [F.avg_pool2d(truth, side, divisor_override=1) for side in (4, 2, 1)]
    levels = network.levels(pictures)
    counts = [network.back_end_cls(features) for features in levels]
    density = network.merge(levels, [nearest_class(count, network.class_counts) for count in counts])

    def error(found: Tensor, wanted: Tensor) -> Tensor:
        return F.smooth_l1_loss(found, wanted, reduction="none", beta=0.05).sum(dim=(1, 2, 3))

    total = truth.sum(dim=(1, 2, 3))
    loss = 0.3 * error(density, truth) + 0.3 * (density.sum(dim=(1, 2, 3)) - total).abs()
    for weight, count, wanted in zip(LEVEL_WEIGHTS, counts, truths, strict=True):
        # Any count below zero is the right answer for an empty square.
        loss = loss + weight * error(torch.where(wanted < 0.01, count.relu(), count), wanted)
    for features, coarse, fine in zip(levels[:-1], truths[:-1], truths[1:], strict=True):
        loss = loss + 0.1 * error(repeat2x2(coarse) * network.shares(features), fine)
    return (loss / (total + 4).sqrt()).mean()


def train(steps: int, pictures: int, seed: int) -> dict[str, Tensor]:
    torch.manual_seed(seed)
    torch.set_flush_denormal(True)
    torch.set_num_threads(1)  # the layers are too small for a second thread to help
    rng = np.random.default_rng(seed)
    slides = [draw_slide(TRAINING, number) for number in trange(pictures, desc="drawing", disable=None)]
    network = SSDCNet(WIDTH)
    make_trainable(network)
    network.to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.01, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, total_steps=steps, pct_start=0.08)
    recent = []
    for step in range(steps):
        network.train(step < FREEZE_STATISTICS_AT * steps)
        loss = counting_loss(network, *random_batch(rng, slides))
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        optimiser.step()
        schedule.step()
        recent.append(loss.item())
        if len(recent) == 100:
            print(f"step {step + 1} of {steps}: loss {np.mean(recent):.3f}", flush=True)
            recent.clear()
    return published_weights(network)


def main() -> None:
    parser = new_parser("models.ssdcnet.train", __doc__)
    parser.add_argument("checkpoint", type=Path, help="the file to write")
    parser.add_argument("--steps", type=int, default=4000)
    parser.add_argument("--pictures", type=int, default=500, help="how many pictures to crop from")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    with staged(args.checkpoint) as draft:
        torch.save({"net_state_dict": train(args.steps, args.pictures, args.seed)}, draft)
    print(f"Wrote {args.checkpoint}. Export it with --mean {MEAN} {MEAN} {MEAN}.")


if __name__ == "__main__":
    run_command(main)
