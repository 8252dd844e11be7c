"""Reading the published checkpoint layouts, and refusing anything else."""

import csv
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import torch

from models.command import UserError
from models.dstt import export as dstt
from models.dstt.network import DSTT
from models.exporting import require_close
from models.ssdcnet import export as ssdcnet
from models.ssdcnet.network import SSDCNet, class_counts


class RunsCodeWhenLoaded:
    def __init__(self, evidence):
        self.evidence = evidence

    def __reduce__(self):
        return Path.touch, (self.evidence,)


@pytest.fixture
def checkpoint(tmp_path):
    def save(content):
        torch.save(content, tmp_path / "checkpoint.pth")
        return tmp_path / "checkpoint.pth"

    return save


@pytest.fixture
def export_refusal(refusal, tmp_path):
    def run(checkpoint, *options):
        output = tmp_path / "model.onnx"
        options = options or ("--bare",)
        message = refusal("models.ssdcnet.export", output, "--checkpoint", checkpoint, *options)
        assert not output.exists()
        return message

    return run


@pytest.mark.parametrize(("name", "network"), [("ssdcnet", SSDCNet), ("dstt", DSTT)])
def test_parameters_are_the_published_ones(name, network):
    with open(Path(__file__).parent / f"data/{name}_parameters.tsv") as file:
        published = {row["name"]: row["shape"] for row in csv.DictReader(file, delimiter="\t")}
    assert {
        key: "x".join(map(str, value.shape)) for key, value in network().state_dict().items()
    } == published


@pytest.mark.parametrize(("classes", "maximum"), [(55, 22), (25, 7), (27, 8)])
@pytest.mark.parametrize("prefix", ["", "module."])
def test_ssdcnet_takes_its_classes_from_the_weights(checkpoint, prefix, classes, maximum):
    weights = SSDCNet(2, classes).state_dict()
    saved = {"net_state_dict": {prefix + key: value for key, value in weights.items()}, "epoch": 9}
    network = ssdcnet.load_network(checkpoint(saved))
    torch.testing.assert_close(network.state_dict(), weights)
    assert network.class_counts[-1] == maximum


def test_an_old_file_with_a_numpy_log_is_read(tmp_path):
    weights, path = SSDCNet(2).state_dict(), tmp_path / "old.pth"
    saved = {"net_state_dict": weights, "log": {"mae": np.float64(56.1), "loss": np.ones(3, np.float32)}}
    torch.save(saved, path, _use_new_zipfile_serialization=False)
    path.write_bytes(path.read_bytes().replace(b"numpy._core.", b"numpy.core."))
    torch.testing.assert_close(ssdcnet.load_network(path).state_dict(), weights)


def test_classes_count_the_midpoints_of_their_thresholds():
    fine = [0, 0.025, 0.075, 0.125, 0.175, 0.225, 0.275, 0.325, 0.375, 0.425, 0.475]
    assert class_counts(14).tolist() == pytest.approx([*fine, 0.75, 1.25, 1.5], abs=1e-6)


def test_dstt_reads_its_layout(checkpoint):
    weights = DSTT().state_dict()
    saved = {"netG": {f"module.{key}": value for key, value in weights.items()}}
    torch.testing.assert_close(dstt.load_network(checkpoint(saved)).state_dict(), weights)


def test_wrong_keys_are_named(checkpoint, export_refusal):
    weights = SSDCNet(2).state_dict()
    del weights["back_end_cls.1.bias"]
    weights["back_end_lw_fc.3.bias"] = torch.zeros(4)
    weights["back_end_denisty.2.bias"] = torch.tensor([torch.nan])
    weights["extra.weight"] = torch.zeros(1)
    assert export_refusal(checkpoint({"net_state_dict": weights})).splitlines()[1:] == [
        "  missing: back_end_cls.1.bias",
        "  misshapen: back_end_lw_fc.3.bias is [4] instead of [1]",
        "  unexpected: extra.weight",
        "  not finite: back_end_denisty.2.bias",
    ]


def test_the_other_networks_checkpoint_is_refused(checkpoint, refusal, tmp_path):
    wrong = checkpoint({"net_state_dict": SSDCNet(2).state_dict()})
    message = refusal("models.dstt.export", tmp_path / "model.onnx", "--checkpoint", wrong)
    assert "no weights under 'netG'; it holds net_state_dict" in message


@pytest.mark.parametrize("content", [b"", b"<html>Sign in</html>", b"PK\x03\x04 cut short"])
def test_a_failed_download_is_refused(export_refusal, tmp_path, content):
    (tmp_path / "download.pth").write_bytes(content)
    assert "download.pth is not a PyTorch checkpoint" in export_refusal(tmp_path / "download.pth")


def test_code_in_a_checkpoint_is_not_run(checkpoint, export_refusal, tmp_path):
    assert "plain weights" in export_refusal(checkpoint({"x": RunsCodeWhenLoaded(tmp_path / "ran")}))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("content", "cause"),
    [({"other": 1}, "holds no 'rgbMean'"), ({"rgbMean": [104, 94, 92]}, "between 0 and 1")],
)
def test_a_wrong_mean_is_refused(checkpoint, export_refusal, tmp_path, content, cause):
    scipy.io.savemat(tmp_path / "mean.mat", content)
    assert cause in export_refusal(checkpoint(SSDCNet(2).state_dict()), "--mean-file", tmp_path / "mean.mat")


def test_a_checkpoint_needs_a_mean(command, tmp_path, capsys):
    with pytest.raises(SystemExit):
        command("models.ssdcnet.export", tmp_path / "model.onnx", "--checkpoint", "best.pth")
    assert "add --mean-file or --mean" in capsys.readouterr().err


@pytest.mark.parametrize("found", [[1.0, 1.01], [1.0, np.nan], [1.0]])
def test_an_export_that_disagrees_is_caught(found):
    with pytest.raises(UserError, match="the exported count"):
        require_close(np.array(found), torch.ones(2), "count")
