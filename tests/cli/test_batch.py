"""onnxrun batch: finding items, and what is written and printed for them."""

import os
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from support import tiny
from support.batches import fill, items, rows, table, visible


@pytest.mark.parametrize("jobs", [[], ["--jobs", 1], ["--jobs", 2, "--threads", 3], ["--jobs", 7]])
def test_mixed_sizes_in_natural_order(jobs):
    paths = fill("in", [f"f{index}" for index in range(30)])
    printed = rows(tiny.doubler(), "-i", "in", "-o", "out", *jobs)
    assert [(row["item"], row["outputs"][1]["values"]) for row in printed] == [
        (path, [2 * i + 2]) for i, path in enumerate(paths)
    ]
    assert len(visible("out")) == 30
    for index in range(30):
        assert_array_equal(np.load(f"out/f{index}.npz")["y"], np.full(index + 1, 2))


def test_folders_patterns_and_expanded_patterns(onnxrun):
    model = tiny.doubler()
    paths = fill("in", ["a1", "a02", "b"])
    fill("in/deeper", ["c"])
    Path("in/notes.txt").write_text("not an item")
    Path("in/._b.npy").write_text("hidden")
    assert items(model, "-i", "in/") == items(model, "-i", *paths) == paths
    assert items(model, "-i", "x=in/a*.npy") == paths[:2]
    assert items(model, "-i", "in/b.npy") == paths[2:]
    assert onnxrun("batch", model, "-i", "in/a1.npy").stdout == "ok    in/a1.npy  y: 2  total: 2\n"
    for nothing in ("in/*.jpg", "absent"):
        assert nothing in onnxrun("batch", model, "-i", nothing, expect=4).stderr


def test_pairing_by_stem_and_shared_files():
    model = tiny.subtracter()
    fill("left", ["a", "b", "c"])
    fill("right", ["extra", "b"])
    np.savez("right/a.npz", [5])
    printed = rows(model, "-i", "right=right", "-i", "left=left", expect=1)
    assert {Path(row["item"]).stem: row["ok"] and row["outputs"][0]["sum"] for row in printed} == {
        "a": -4,
        "b": 0,
        "extra": False,
        "c": False,
    }
    assert [row["outputs"][0]["sum"] for row in rows(model, "-i", "left", "-i", "left/a.npy")] == [0, 0, 0]
    assert [row["outputs"][0]["sum"] for row in rows(model, "-i", "left=3", "-i", "left")] == [2, 4, 6]


def test_one_bad_item_stops_nothing_unless_asked():
    fill("in", "abcd")
    Path("in/b.npy").write_text("spoilt")
    printed = rows(tiny.doubler(), "-i", "in", "-o", "out", expect=1)
    assert [row["ok"] for row in printed] == [True, False, True, True] and "in/b.npy" in printed[1]["error"]
    assert visible("out") == ["a.npz", "c.npz", "d.npz"]
    assert len(rows("doubler.onnx", "-i", "in", "-o", "fast", "--fail-fast", "--jobs", 4, expect=1)) == 2
    assert visible("fast") == ["a.npz"]


def test_two_items_never_share_a_result():
    model = tiny.doubler()
    fill("a", ["x"])
    fill("b", ["other", "x"])
    for flags in ([], ["--resume"], ["--shard", "2/2"]):
        assert (
            "also writes out/x.npz"
            in rows(model, "-i", "*/x.npy", "-o", "out", *flags, expect=1)[-1]["error"]
        )
        assert np.load("out/x.npz")["total"] == 2


def test_no_result_overwrites_an_input():
    fill("in", ["x"])
    np.savez("in/x.npz", [7])
    os.symlink("in", "alias")
    printed = rows(tiny.doubler(), "-i", "in", "-o", "alias", expect=1)
    assert all("overwrite" in row["error"] for row in printed)
    assert np.load("in/x.npz")["arr_0"] == 7


def test_formats(onnxrun):
    fill("in", ["a.b"])
    onnxrun("batch", tiny.doubler(), "-i", "in", "-o", "both", "-o", "y=one", "--format", "npy")
    assert visible("both") == ["a.b.total.npy", "a.b.y.npy"] and np.load("one/a.b.npy") == 2
    Image.new("RGB", (32, 24), "red").save("red.jpg")
    onnxrun("batch", tiny.classifier(), "-i", "red.jpg", "-o", "maps", "--format", "png", "--overlay")
    assert visible("maps") == ["red.png"] and Image.open("maps/red.png").size == (32, 24)


def test_csv_columns_do_not_depend_on_the_first_item():
    fill("in", "bc")
    Path("in/a.npy").write_text("spoilt")
    header, failed, single, double = table(tiny.doubler(), "-i", "in", expect=1)
    assert header == ["item", "ok", "error", "y.min", "y.max", "y.mean", "y.sum", "total"]
    assert failed[:2] + failed[3:] == ["in/a.npy", "false"] + [""] * 5 and failed[2]
    assert single == ["in/b.npy", "true", "", "2", "2", "2", "2", "2"] and double[-2:] == ["4", "4"]
    assert table("doubler.onnx", "-i", "in/a.npy", expect=1)[0] == header


def test_csv_top_classes():
    np.save("x.npy", [1.0, 3.0, 2.0])
    Path("labels.txt").write_text("a\nb, c\nd\n")
    header, row = table(tiny.identity(), "-i", "x.npy", "--top", 2, "--labels", "labels.txt")
    assert list(zip(header, row, strict=True))[-4:] == [
        ("top1", "b, c"),
        ("top1.score", "3"),
        ("top2", "d"),
        ("top2.score", "2"),
    ]


def test_file_names_stay_text(onnxrun):
    model = tiny.doubler()
    stems = ["=SUM(1)", 'a,"b"', "c\x1b[2J\n", "d\udcff"]
    fill(".", stems)
    assert items(model, "-i", "*.npy") == [f"{stem}.npy".replace("\udcff", "\ufffd") for stem in stems]
    assert [row[0] for row in table(model, "-i", "*.npy")[1:4]] == [
        "'=SUM(1).npy",
        'a,"b".npy',
        r"c\x1b[2J\x0a.npy",
    ]
    text = onnxrun("batch", model, "-i", "*.npy", "-o", "out").stdout
    assert "\x1b" not in text and len(text.splitlines()) == 4
    assert visible("out") == [f"{stem}.npz" for stem in stems]


def test_lists(onnxrun):
    model = tiny.doubler()
    paths = fill("my files", ["z z", "x=1", "new\nline"])
    text = f'\ufeff{paths[0]}\r\n\r\n  \r\n "{paths[1]}" '
    Path("list.txt").write_bytes(text.encode())
    assert items(model, "--list", "list.txt") == items(model, "--list", "-", stdin=text) == paths[:2]
    assert items(model, "--list", "-", "-0", stdin="\0".join(paths) + "\0") == paths
    Path("list.txt").write_bytes(text.encode("utf-16"))
    assert items(model, "--list", "list.txt") == paths[:2]
    assert b"UTF-16" in onnxrun("batch", model, "--list", "-", stdin=text.encode("utf-16"), expect=4).stderr


def test_shards_are_disjoint_and_complete():
    paths = fill("in", range(11))
    shards = [items(tiny.doubler(), "-i", "in", "--shard", f"{k}/3") for k in (1, 2, 3)]
    assert sorted(sum(shards, [])) == sorted(paths) and [len(shard) for shard in shards] == [4, 4, 3]


@pytest.mark.parametrize(
    "args",
    [
        "",
        "-i . --shard 0/2",
        "-i . --shard 3/2",
        "-i . --csv --json",
        "-i . --resume",
        "-i . -o t.csv",
        "-i . --jobs 0",
    ],
)
def test_wrong_usage(onnxrun, args):
    fill(".", ["a"])
    onnxrun("batch", tiny.doubler(), *args.split(), expect=2)
