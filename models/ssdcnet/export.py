"""Exports SS-DCNet to ONNX, and checks the result against PyTorch.

examples:
  python -m models.ssdcnet.export ssdcnet.onnx
  python -m models.ssdcnet.export ssdcnet.onnx --checkpoint best_epoch.pth --mean-file rgbstate.mat
"""

from collections.abc import Sequence
from pathlib import Path

import onnx
import scipy.io
import torch
from torch import nn

from ..command import UserError, new_parser, run_command, staged
from ..exporting import require_close, run_in_onnxruntime, to_onnx, uniform
from ..weights import describe_weights, load_weights, read_checkpoint, seeded_weights
from .network import DEFAULT_CLASSES, FINE_CLASSES, FULL_WIDTH, Counter, SSDCNet

SEEDED_MEAN = (0.5, 0.5, 0.5)


def network_for(weights: dict[str, torch.Tensor]) -> SSDCNet:
    """A network with the width and class count of these weights, as far as they tell."""

    def filters(key: str, fewest: int, otherwise: int) -> int:
        found = weights[key].size(0) if key in weights and weights[key].ndim == 4 else 0
        return found if found >= fewest else otherwise

    width = filters("front_end.features.0.weight", 1, FULL_WIDTH)
    return SSDCNet(width, filters("back_end_cls.3.weight", FINE_CLASSES + 1, DEFAULT_CLASSES))


def load_network(checkpoint: Path | None = None) -> SSDCNet:
    if checkpoint:
        weights = read_checkpoint(checkpoint, "net_state_dict")
        network = network_for(weights)
        load_weights(network, weights, checkpoint)
    else:
        network = SSDCNet()
        network.load_state_dict(seeded_weights(network, gain=2))
    return network.eval().requires_grad_(False)


def load_exported(path: Path) -> Counter:
    """The PyTorch counter that an ONNX file was exported from."""
    stored = {
        tensor.name: torch.tensor(onnx.numpy_helper.to_array(tensor))
        for tensor in onnx.load(path).graph.initializer
    }
    weights = {key.removeprefix("network."): stored[key] for key in stored if key.startswith("network.")}
    network = network_for(weights)
    load_weights(network, weights, path)
    return Counter(network, stored["mean"].flatten().tolist()).eval().requires_grad_(False)


def read_mean(path: Path) -> list[float]:
    with open(path, "rb") as file:
        try:
            return scipy.io.loadmat(file)["rgbMean"].astype(float).ravel().tolist()
        except KeyError:
            raise UserError(f"{path} holds no 'rgbMean'") from None
        except Exception as error:  # SciPy's reader has no one error for a damaged file
            raise UserError(f"cannot read {path} as a MATLAB file: {error}") from error


def export(module: nn.Module, outputs: list[str], path: Path, check_size: tuple[int, int]) -> None:
    example = {"image": uniform((1, 3, 192, 256), 0, 1)}
    model = to_onnx(module, example, outputs, {"image": {2: "height", 3: "width"}})
    for output in model.graph.output:
        for dimension, name in zip(output.type.tensor_type.shape.dim[2:], ["rows", "columns"], strict=False):
            dimension.dim_param = name
    another = uniform((1, 3, *check_size), 0, 1)
    with staged(path) as draft:
        onnx.save(model, draft)
        results = run_in_onnxruntime(draft, {"image": another})
        for name, found, wanted in zip(outputs, results, module(another), strict=True):
            require_close(found, wanted, name)


def export_counter(network: SSDCNet, mean: Sequence[float], path: Path) -> None:
    if len(mean) != 3 or not all(0 <= value <= 1 for value in mean):
        raise UserError(f"the mean must be three numbers between 0 and 1, not {list(mean)}")
    export(Counter(network, mean), ["count", "density"], path, check_size=(100, 150))


def export_bare(network: SSDCNet, path: Path) -> None:
    export(network, ["logits", "density"], path, check_size=(128, 192))


def main() -> None:
    parser = new_parser("models.ssdcnet.export", __doc__)
    parser.add_argument("output", type=Path, help="the ONNX file to write")
    parser.add_argument("--checkpoint", type=Path, help="the authors' file; without it, weights are seeded")
    preparation = parser.add_mutually_exclusive_group()
    preparation.add_argument("--mean-file", type=Path, help="the authors' rgbstate.mat for the checkpoint")
    preparation.add_argument("--mean", type=float, nargs=3, metavar=("R", "G", "B"), help="each in [0, 1]")
    preparation.add_argument(
        "--bare", action="store_true", help="leave out padding and mean; output the logits and the density"
    )
    args = parser.parse_args()
    if args.checkpoint and not (args.mean_file or args.mean or args.bare):
        parser.error("a checkpoint needs the mean that it was trained with: add --mean-file or --mean")
    network = load_network(args.checkpoint)
    if args.bare:
        export_bare(network, args.output)
    else:
        mean = read_mean(args.mean_file) if args.mean_file else args.mean or SEEDED_MEAN
        export_counter(network, mean, args.output)
    weights = describe_weights(args.checkpoint)
    classes = len(network.class_counts)
    print(f"Wrote {args.output}, with {classes} count classes and {weights}. It agrees with PyTorch.")


if __name__ == "__main__":
    run_command(main)
