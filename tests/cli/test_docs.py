"""Runs the recipes in the docs as they are written."""

import csv
import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import program, tiny

DOCS = program.ROOT / "docs"
PHOTOS = ["a dog", "cat", "owl", "yak"]


@pytest.fixture
def run_recipes():
    random = np.random.default_rng(0)
    tiny.classifier()
    os.mkdir("photos")
    for index, name in enumerate(PHOTOS):
        Image.fromarray(random.integers(0, 256, (48, 60 + index, 3), "u1")).save(f"photos/{name}.jpg")
    np.save("x.npy", random.random((1, 3, 32, 32), "f4"))
    Path("labels.txt").write_text("".join(f"class {index}\n" for index in range(10)))
    environment = os.environ | {"PATH": f"{program.PROGRAM.parent}:{os.environ['PATH']}", "HOME": os.getcwd()}

    def run(page):
        printed = ""
        for recipe in re.findall(r"```sh\n(.*?)```", (DOCS / page).read_text(), re.DOTALL):
            command = ["bash", "-euo", "pipefail", "-c", recipe]
            result = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=120)
            assert result.returncode == 0, (recipe, result.stderr)
            printed += result.stdout
        return printed

    return run


def lines(path):
    return Path(path).read_text().splitlines()


def test_command_line_page(run_recipes):
    printed = run_recipes("cli.md")
    assert "\n[1,10]\n" in printed and printed.count("class ") == 5
    assert "scores matches" in printed and "the runs agree" in printed
    assert Image.open("heat.png").size == Image.open("photos/cat.jpg").size
    assert lines("graph.dot")[0].startswith("digraph") and json.loads(lines("trace.json")[0])["traceEvents"]


def test_scripting_page(run_recipes):
    run_recipes("scripting.md")
    scores = {f"photos/{name}.jpg": np.load(f"results/{name}.npz")["scores"] for name in PHOTOS}
    best = pytest.approx({path: values.max() for path, values in scores.items()}, rel=1e-4)
    assert {row["item"]: float(row["scores.max"]) for row in csv.DictReader(lines("table.csv"))} == best
    assert {row["item"]: row["outputs"][0]["max"] for row in map(json.loads, lines("rows.jsonl"))} == best
    assert {path: float(value) for path, value in (line.rsplit(" ", 1) for line in lines("best.txt"))} == best
    assert lines("classes.tsv") == [f"{path}\tclass {values.argmax()}" for path, values in scores.items()]
    assert lines("log.jsonl") == []
    for folder in ("found", "sharded"):
        assert {
            f"photos/{path.stem}.jpg": np.load(path)["scores"].max() for path in Path(folder).glob("*.npz")
        } == best


def test_table_of_operators_is_current(onnxrun):
    assert onnxrun("operators").stdout == (DOCS / "operators.md").read_text(), (
        "run: onnxrun operators > docs/operators.md"
    )
