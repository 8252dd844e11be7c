"""map_model, on a cluster of local processes."""

import json
import os
import signal
from contextlib import suppress

import dask.array
import distributed
import numpy as np
import onnxrun
import pytest
from numpy.testing import assert_array_equal
from onnxrun.dask import map_model
from support import program
from support.models import parse, save
from support.program import ROOT

ROWS = np.arange(48, dtype=np.float32).reshape(24, 2)


@pytest.fixture(scope="module")
def client():
    environment = {"PYTHONPATH": str(ROOT / "build/python")}
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, env=environment
    )
    with cluster, distributed.Client(cluster) as client:
        yield client


@pytest.fixture
def model(tmp_path):
    return save(parse("g (float[n, 2] x) => (float[n, 2] y) { y = Neg(x) }"), tmp_path / "m.onnx")


def save_rows(folder):
    folder.mkdir()
    for index, row in enumerate(ROWS):
        np.save(folder / f"{index}.npy", row[None])
    return [folder / f"{index}.npy" for index in range(len(ROWS))]


def batch_rows(*arguments):
    lines = program.run("batch", *arguments, "--json", expect=None).stdout.splitlines()
    return [json.loads(line) for line in lines]


def done_again(rows):
    return [index for index, row in enumerate(rows) if not row.get("skipped")]


def test_files_give_the_rows_and_results_of_a_batch(client, model, tmp_path, capsys):
    files = save_rows(tmp_path / "in")
    files[5].write_text("damaged")
    rows = map_model(model, files, tmp_path / "out", progress=True)
    assert rows == batch_rows(model, "--input", tmp_path / "in") and not rows[5]["ok"]
    assert "24 of 24 items, 1 failed\n" in capsys.readouterr().err
    assert_array_equal(np.load(tmp_path / "out/7.npz")["y"], -ROWS[7:8])
    (tmp_path / "out/9.npz").unlink()
    assert done_again(map_model(model, files, tmp_path / "out", resume=True)) == [5, 9]
    with pytest.raises(onnxrun.InvalidArgument, match="2 items are named 0"):
        map_model(model, [files[0], tmp_path / "0.npy"], tmp_path / "out")


def test_blocks_give_such_rows_too_and_stale_ones_are_done_again(client, model, tmp_path):
    save_rows(tmp_path / "in")
    session = onnxrun.InferenceSession(model.read_bytes())
    rows = map_model(session, dask.array.from_array(ROWS, (1, 2)), tmp_path / "out")
    assert [row["outputs"] for row in rows] == [
        row["outputs"] for row in batch_rows(model, "--input", tmp_path / "in")
    ]
    assert_array_equal(np.load(tmp_path / "out/block7.npz")["y"], -ROWS[7:8])
    changed = ROWS.copy()
    changed[3] = 0
    assert done_again(
        map_model(session, dask.array.from_array(changed, (1, 2)), tmp_path / "out", resume=True)
    ) == [3]
    assert max(client.run(lambda: len(onnxrun._loaded.unpickled)).values()) == 1


def killer(mark):
    """Kills the first worker to finish a task, before the scheduler can hear of it."""

    class Killer(distributed.WorkerPlugin):  # a local class is pickled whole
        def transition(self, key, start, finish, **details):
            with suppress(FileExistsError):
                if finish == "memory":
                    mark.touch(exist_ok=False)
                    os.kill(os.getpid(), signal.SIGKILL)

    return Killer()


def test_a_killed_worker_loses_nothing(client, model, tmp_path):
    files = save_rows(tmp_path / "in")
    client.register_plugin(killer(tmp_path / "killed"))
    rows = map_model(model, files, tmp_path / "out")
    assert (tmp_path / "killed").exists() and rows == batch_rows(model, "--input", tmp_path / "in")
    assert_array_equal([np.load(tmp_path / f"out/{file.stem}.npz")["y"][0] for file in files], -ROWS)
