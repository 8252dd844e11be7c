"""Kills a batch at random moments and resumes it, and then checks that no result and no row is lost."""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
import onnx.parser

LENGTH = 64


def write_job(folder: Path, items: int) -> None:
    text = '<ir_version: 10, opset_import: ["": 21]> g (float[n] x) => (float[n] y) { y = Add(x, x) }'
    onnx.save(onnx.parser.parse_model(text), folder / "model.onnx")
    (folder / "in").mkdir()
    for item in range(items):
        np.save(folder / f"in/{item}.npy", np.full(LENGTH, item, "f4"))


def run_with_kills(program: Path, folder: Path, items: int, kills: int, seed: int) -> int:
    """Each kill comes a random number of rows and a random moment after the last. Counts those that hit."""
    draw = random.Random(seed)
    command = [str(program), "batch", "model.onnx", "-i", "in", "-o", "out", "--resume", "--json", "-q"]
    log = folder / "log.jsonl"
    hits = 0
    with log.open("ab") as appended, log.open("rb") as watched:
        for _ in range(kills):
            watched.read()
            awaited = draw.randint(1, max(items // kills // 2, 1))
            with subprocess.Popen(command, cwd=folder, stdout=appended) as batch:
                while awaited > 0 and batch.poll() is None:
                    time.sleep(draw.uniform(0, 0.001))
                    awaited -= watched.read().count(b"\n")
                batch.kill()
            hits += batch.returncode < 0
        subprocess.run(command, cwd=folder, stdout=appended, check=True)
    return hits


def logged_items(log: Path) -> list[str]:
    """A kill can cut a row short, which is then printed again."""
    rows = [json.loads(line) for line in log.read_text().splitlines() if line.endswith("}]}")]
    return [row["item"] for row in rows if row["ok"]]


def is_whole(folder: Path, item: int) -> bool:
    result = folder / f"out/{item}.npz"
    return result.exists() and np.array_equal(np.load(result)["y"], np.full(LENGTH, 2 * item))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("--items", type=int, default=10_000)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_job(folder, args.items)
        hits = run_with_kills(args.program.resolve(), folder, args.items, args.kills, args.seed)
        rows = logged_items(folder / "log.jsonl")
        lost = len({f"in/{item}.npy" for item in range(args.items)} - set(rows))
        broken = sum(not is_whole(folder, item) for item in range(args.items))
    print(
        f"{args.items} items, killed {hits} times: {lost} rows lost, {len(rows) - len(set(rows))} repeated, "
        f"{broken} results missing or wrong"
    )
    sys.exit(1 if lost or broken or not hits else 0)


if __name__ == "__main__":
    main()
