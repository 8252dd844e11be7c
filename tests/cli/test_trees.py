"""Trees of folders, and what a folder's items are."""

import os
from pathlib import Path

import numpy as np
import pytest
from support import tiny
from support.batches import fill, items, rows

RESULTS = ["cat/1.npz", "cat/young [2]/1.npz", "dog/1.npz", "top.npz"]


def written(folder):
    return sorted(str(path.relative_to(folder)) for path in Path(folder).rglob("*.npz"))


@pytest.fixture
def tree():
    paths = fill("data/cat", "1") + fill("data/cat/young [2]", "1") + fill("data/dog", "1")
    fill("data/.hidden", "1")
    fill("beside", "1")
    for link, target in (("data/cat/loop", ".."), ("data/up", ".."), ("data/alias", "dog")):
        os.symlink(target, link)
    return paths + fill("data", ["top"])


@pytest.mark.parametrize("given", ["data --recursive", "data/**/*.npy", "data/**", "data/**/**/*.npy"])
def test_results_mirror_the_tree(tree, given):
    assert items(tiny.doubler(), "-i", *given.split(), "-o", "out") == tree
    assert written("out") == RESULTS


def test_results_inside_the_tree_are_not_taken_for_items(tree):
    for _ in range(2):
        assert items(tiny.doubler(), "-i", "data", "-r", "-o", "data/out") == tree


def test_a_list_is_mirrored_below_its_root(tree):
    lines = "\n".join([*tree[:-1], os.path.abspath(tree[-1]), "beside/1.npy"])
    printed = rows(tiny.doubler(), "--list", "-", "--mirror", "data/", "-o", "out", stdin=lines, expect=1)
    assert written("out") == RESULTS and "not below data/" in printed[-1]["error"]


def test_trees_are_paired_by_their_paths():
    for side, values in (("left", (5, 7)), ("right", (1, 2))):
        for folder, value in zip("ab", values, strict=True):
            os.makedirs(f"{side}/{folder}")
            np.save(f"{side}/{folder}/1.npy", [value])
    printed = rows(tiny.subtracter(), "-i", "left", "-i", "right", "--recursive")
    assert [row["outputs"][0]["sum"] for row in printed] == [4, 5]


def test_what_lies_beside_the_data_is_passed_over_and_counted(onnxrun):
    paths = fill("in", "a")
    fill("in/deeper", "b")
    for name in ("labels.csv", "notes.txt", "clip.mp4"):
        Path("in", name).write_text("1\n2\n")
    result = onnxrun("batch", tiny.doubler(), "-i", "in")
    assert "3 files" in result.stderr and "1 folder" in result.stderr and items("doubler.onnx", "in") == paths
    for name in (paths[0], "in/clip.mp4"):
        os.remove(name)
    assert items("doubler.onnx", "in") == ["in/labels.csv"]


def test_a_plain_pattern_tells_of_its_folders_and_a_clash_of_its_cure(onnxrun, tree):
    assert "** looks in folders" in onnxrun("batch", tiny.doubler(), "-i", "data/*").stderr
    assert "--mirror" in rows("doubler.onnx", "-i", "data/[cd]*/1.npy", "-o", "out", expect=1)[1]["error"]
