"""--resume: no row is lost, and no stale result is kept."""

import json
import os
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image
from support import program, tiny
from support.batches import fill, items, visible

JOB = ["m.onnx", "-i", "in", "-o", "out", "--resume"]


def scaler(factor):
    nodes = [tiny.node("Mul", ["x", "w"], ["y"])]
    return tiny.save("m.onnx", nodes, {"x": ("f4", None)}, {"y": None}, {"w": np.full(1, factor, "f4")})


def test_kills_lose_nothing():
    script = program.ROOT / "scripts/checks/interruptions.py"
    subprocess.run([sys.executable, script, program.PROGRAM, "--items", "600", "--kills", "12"], check=True)


def test_a_row_that_could_not_be_written_comes_again():
    scaler(2)
    paths = fill("in", "abc")
    with open("/dev/full", "w") as full:
        assert subprocess.run([program.PROGRAM, "batch", *JOB], stdout=full).returncode == 5
    assert items(*JOB) == paths and items(*JOB) == []


def test_a_log_that_fills_up_holds_whole_rows():
    scaler(2)
    paths = fill("in", range(12))
    command = [program.PROGRAM, "batch", *JOB, "--json"]
    with open("log", "a") as log:
        limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))  # noqa: E731
        assert subprocess.run(command, stdout=log, preexec_fn=limit).returncode == 5
        subprocess.run(command, stdout=log, check=True)
    assert [json.loads(line)["item"] for line in Path("log").read_text().splitlines()] == paths


def test_another_model_or_input_is_done_again_with_one_notice(onnxrun):
    scaler(2)
    paths = fill("in", "abc")
    assert items(*JOB) == paths
    scaler(3)
    assert onnxrun("batch", *JOB).stderr.count("the model has changed") == 1
    assert np.load("out/a.npz")["y"] == 3

    before = os.stat("in/a.npy")
    np.save("in/a.npy", np.full(1, 5, "f4"))
    os.utime("in/a.npy", ns=(before.st_atime_ns, before.st_mtime_ns))
    Path("in/b.npy").touch()
    assert items(*JOB) == paths[:1] and np.load("out/a.npz")["y"] == 15
    assert items(*JOB, "--threads", 1, "--top", 1, "--optimize", "full") == []


def test_other_external_data_is_another_model():
    fill("in", "a")
    for factor in (2, 3):
        Path("w.bin").unlink(missing_ok=True)
        model = onnx.load(scaler(factor))
        onnx.save(model, "m.onnx", save_as_external_data=True, location="w.bin", size_threshold=0)
        assert len(items(*JOB)) == 1 and np.load("out/a.npz")["y"] == factor


@pytest.mark.parametrize("flag", ["--resize 4", "--mean 0.5", "--bgr", "--optimize off", "--scale 2"])
def test_other_options_are_done_again(onnxrun, flag):
    scaler(2)
    os.mkdir("in")
    Image.new("RGB", (8, 8), "red").save("in/a.png")
    onnxrun("batch", *JOB)
    assert "the options have changed" in onnxrun("batch", *JOB, *flag.split()).stderr
    assert items(*JOB, *flag.split()) == [] and items(*JOB) == ["in/a.png"]


def test_a_folder_without_a_record_resumes_by_its_files():
    scaler(2)
    paths = fill("in", "abc")
    os.mkdir("out")
    np.savez("out/b.npz", y=[7])
    assert items(*JOB) == [paths[0], paths[2]]
    assert items(*JOB) == [] and np.load("out/b.npz")["y"] == 7


def test_shards_share_the_record():
    scaler(2)
    paths = fill("in", range(90))
    shards = [subprocess.Popen([program.PROGRAM, "batch", *JOB, "--shard", f"{k}/3"]) for k in (1, 2, 3)]
    assert [shard.wait() for shard in shards] == [0, 0, 0] and len(visible("out")) == 90
    assert items(*JOB) == []
    scaler(3)
    assert items(*JOB, "--shard", "1/2") == paths[::2] and items(*JOB) == paths[1::2]
