"""Full-size SS-DCNet, and the cell counter, through onnxrun."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
import scipy.io
import torch

from models.exporting import uniform
from models.ssdcnet.export import load_exported, load_network
from models.ssdcnet.network import SSDCNet
from models.ssdcnet.score import read_counts, score
from models.weights import seeded_weights
from tests.models.procedures import count_plainly

ROOT = Path(__file__).parents[2]
DATA = Path(__file__).parent / "data"
CELLS = ROOT / "models/ssdcnet/cells.onnx"
SAMPLES = ROOT / "models/ssdcnet/samples"


def density_of(network):
    return lambda x: network(torch.from_numpy(x))[1].numpy()


@pytest.fixture(scope="module")
def bare(command, tmp_path_factory):
    path = tmp_path_factory.mktemp("ssdcnet") / "bare.onnx"
    command("models.ssdcnet.export", path, "--bare")
    return path


@pytest.mark.parametrize("level", ["off", "direct", "full"])
def test_gives_the_authors_outputs(bare, expect_outputs, level):
    logits, counts = (np.load(DATA / f"ssdcnet_{name}.npy") for name in ("logits", "counts"))
    x = uniform((1, 3, 192, 256), -0.5, 0.5)
    expect_outputs(bare, x, "--optimize", level, logits=logits, density=counts)


def test_the_same_file_runs_at_another_size(bare, expect_outputs):
    x = uniform((1, 3, 320, 64), -0.5, 0.5)
    logits, density = load_network()(x)
    expect_outputs(bare, x, logits=logits, density=density)


def test_both_divisions_are_col2im(bare):
    for model in (bare, CELLS):
        assert [node.op_type for node in onnx.load(model).graph.node].count("Col2Im") == 2


def test_counts_a_photograph_of_any_size_from_a_checkpoint(command, onnxrun, tmp_path):
    network = SSDCNet(classes=25).requires_grad_(False)  # ShanghaiTech B's, whose maximum is 7
    network.load_state_dict(seeded_weights(network, gain=2))
    mean = [0.41, 0.37, 0.36]
    checkpoint, mean_file, model = tmp_path / "best.pth", tmp_path / "rgbstate.mat", tmp_path / "model.onnx"
    torch.save({"net_state_dict": network.state_dict(), "epoch": 3}, checkpoint)
    scipy.io.savemat(mean_file, {"rgbMean": np.reshape(mean, (1, 1, 3))})
    command("models.ssdcnet.export", model, "--checkpoint", checkpoint, "--mean-file", mean_file)

    photograph = ROOT / "tests/data/cat.jpg"  # 451x300
    count, density = json.loads(onnxrun(model, "--input", photograph, "--json").stdout)["outputs"]

    assert (count["name"], density["name"], density["shape"]) == ("count", "density", [1, 1, 20, 32])
    assert count["values"] == pytest.approx([count_plainly(density_of(network), photograph, mean)], rel=1e-3)


def test_counts_the_sample_cells(onnxrun, tmp_path):
    table = tmp_path / "table.csv"
    table.write_text(onnxrun("batch", CELLS, "--input", SAMPLES / "*.jpg", "--csv").stdout)
    found = read_counts(table, "item")

    assert score(found, read_counts(SAMPLES / "counts.csv", "file")).relative <= 0.05
    counter = load_exported(CELLS)
    for name, count in found.items():
        wanted = count_plainly(density_of(counter.network), SAMPLES / name, counter.mean.flatten().tolist())
        assert count == pytest.approx(wanted, rel=1e-3)
    assert CELLS.stat().st_size <= 3_000_000
