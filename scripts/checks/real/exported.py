"""Models that are exported here, with each of PyTorch's exporters, or quantized by ONNX Runtime."""

import tempfile
import warnings
from functools import partial
from pathlib import Path

import onnx

from scripts.checks.real import samples
from scripts.checks.real.case import Case, InputsBySize, NotExportable

OPSET = 18
NETWORKS = ["ResNet-50", "ViT-B", "DETR", "DistilBERT", "GPT-2", "Whisper encoder", "Whisper decoder"]
EXPORTERS = ["TorchScript", "dynamo"]


def export(model: str, exporter: str, path: Path) -> InputsBySize:
    import torch  # only when something is not in the folder yet

    from scripts.checks.real import networks

    network = getattr(networks, model.lower().replace("-", "_").replace(" ", "_"))()
    example = list(network.sizes.values())[-1]
    if exporter == "dynamo":
        axes = [dict.fromkeys(network.free.get(name, {}), torch.export.Dim.DYNAMIC) for name in example]
        options = {"dynamo": True, "dynamic_shapes": (tuple(axes),), "external_data": False, "verbose": False}
    else:
        options = {"dynamo": False, "dynamic_axes": network.free}
    inputs = tuple(map(torch.from_numpy, example.values()))
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            torch.onnx.export(
                network.module.eval(), inputs, path, input_names=list(example), opset_version=OPSET, **options
            )
    except RuntimeError as error:
        raise NotExportable(str(error.__cause__ or error).strip().splitlines()[0]) from error
    return network.sizes


def quantized_resnet(form: str, path: Path) -> InputsBySize:
    from onnxruntime import quantization

    batches = iter([{"pixels": samples.photographs(4, 224, 224)}])

    class Calibration(quantization.CalibrationDataReader):
        def get_next(self) -> object:
            return next(batches, None)

    with tempfile.TemporaryDirectory() as scratch:
        plain = Path(scratch) / "plain.onnx"
        sizes = export("ResNet-18", "TorchScript", plain)
        quantization.quantize_static(
            onnx.load(plain),
            path,
            Calibration(),
            quant_format=quantization.QuantFormat[form],
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
        )
    return sizes


CASES = [
    Case(model, exporter, partial(export, model, exporter)) for model in NETWORKS for exporter in EXPORTERS
]
CASES += [Case("ResNet-18 int8", form, partial(quantized_resnet, form)) for form in ("QDQ", "QOperator")]
