"""Exports DSTT to ONNX, and checks the result against PyTorch.

examples:
  python -m models.dstt.export dstt.onnx
  python -m models.dstt.export dstt-video --video --checkpoint dstt.pth
"""

from pathlib import Path

import numpy as np
import onnx
import torch

from ..command import new_parser, run_command, staged
from ..exporting import require_close, run_in_onnxruntime, to_onnx, uniform
from ..weights import describe_weights, load_weights, read_checkpoint, seeded_weights
from .geometry import HEIGHT, WIDTH, Region
from .network import DSTT
from .stages import Encode, Fill


def load_network(checkpoint: Path | None = None) -> DSTT:
    network = DSTT()
    if checkpoint:
        load_weights(network, read_checkpoint(checkpoint, "netG"), checkpoint)
    else:
        network.load_state_dict(seeded_weights(network, gain=1))
    return network.eval().requires_grad_(False)


def export_whole(network: DSTT, path: Path) -> None:
    example = {"frames": uniform((1, 2, 3, HEIGHT, WIDTH), -1, 1)}
    another = uniform((1, 1, 3, HEIGHT, WIDTH), -1, 1)
    with staged(path) as draft:
        onnx.save(to_onnx(network, example, ["filled"], {"frames": {1: "frames"}}), draft)
        (filled,) = run_in_onnxruntime(draft, {"frames": another})
        require_close(filled, network(another), "network")


def fill_inputs(
    features: np.ndarray, tokens: np.ndarray, kept: list[int], hole: np.ndarray
) -> dict[str, torch.Tensor]:
    region = Region(hole)
    arrays = {"tokens": tokens, "features": region.features_of(features[kept])}
    numbers = {"kept": kept, "rows": region.rows, "columns": region.columns}
    return {name: torch.tensor(value).contiguous() for name, value in (arrays | numbers).items()}


def export_stages(network: DSTT, folder: Path) -> None:
    frames = uniform((2, 3, HEIGHT, WIDTH), -1, 1)
    hole = np.zeros((HEIGHT, WIDTH), bool)
    hole[64:120, 160:252] = True  # as near to the edges of its region as a hole can be
    free = {
        "tokens": {0: "frames"},
        "features": {0: "kept", 2: "feature_rows", 3: "feature_columns"},
        **{name: {0: name} for name in ("kept", "rows", "columns")},
    }
    with staged(folder / "encode.onnx") as encode, staged(folder / "fill.onnx") as fill:
        onnx.save(to_onnx(Encode(network), {"frame": frames[:1]}, ["features", "tokens"]), encode)
        encoded = [run_in_onnxruntime(encode, {"frame": frame}) for frame in frames.split(1)]
        features, tokens = (np.concatenate(part) for part in zip(*encoded, strict=True))
        example = fill_inputs(features, tokens[[0, 1, 1]], [0, 1], np.ones_like(hole))
        onnx.save(to_onnx(Fill(network), example, ["filled"], free), fill)
        (filled,) = run_in_onnxruntime(fill, fill_inputs(features, tokens, [1], hole))
        wanted = network(frames.unsqueeze(0))[1:, :, torch.from_numpy(hole)]
        require_close(filled[..., Region(hole).pixels_of(hole)], wanted, "pair of stages")


def main() -> None:
    parser = new_parser("models.dstt.export", __doc__)
    parser.add_argument("output", type=Path, help="the ONNX file to write; with --video, a folder")
    parser.add_argument("--checkpoint", type=Path, help="the authors' file; without it, weights are seeded")
    parser.add_argument("--video", action="store_true", help="write the two stages that inpainting runs")
    args = parser.parse_args()
    export = export_stages if args.video else export_whole
    export(load_network(args.checkpoint), args.output)
    print(f"Wrote {args.output}, with {describe_weights(args.checkpoint)}. It agrees with PyTorch.")


if __name__ == "__main__":
    run_command(main)
