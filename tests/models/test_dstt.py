"""Full-size DSTT through onnxrun."""

from pathlib import Path

import numpy as np
import onnx
import pytest

from models.dstt.export import load_network
from models.exporting import uniform


@pytest.fixture(scope="module")
def model(command, tmp_path_factory):
    path = tmp_path_factory.mktemp("dstt") / "dstt.onnx"
    command("models.dstt.export", path)
    return path


@pytest.mark.parametrize("level", ["off", "direct", "full"])
def test_gives_the_authors_output(model, expect_outputs, level):
    filled = np.load(Path(__file__).parent / "data/dstt_frames.npy")
    expect_outputs(model, uniform((1, 2, 3, 240, 432), -1, 1), "--optimize", level, filled=filled)


def test_the_same_file_runs_on_another_number_of_frames(model, expect_outputs):
    x = uniform((1, 1, 3, 240, 432), -1, 1)
    expect_outputs(model, x, filled=load_network()(x))


def test_patches_are_folded_by_col2im(model):
    assert "Col2Im" in {node.op_type for node in onnx.load(model).graph.node}
