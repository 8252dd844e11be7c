"""Fetches trained models from Hugging Face, runs them on real inputs, and compares with ONNX Runtime.

Prints the table of docs/models.md. Models, inputs and ONNX Runtime's answers are kept in the folder, so
that a second run only runs onnxrun. Run it with `scripts/python --peers`.
"""

import argparse
import json
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from models.command import run_command, staged
from scripts.checks.real import exported, published
from scripts.checks.real.case import Case, NotExportable
from scripts.checks.real.compare import TOLERANCE, Trial, agrees

CASES = published.CASES + exported.CASES


def trials_of(case: Case, cache: Path) -> dict[str, Trial]:
    folder = cache / case.name
    if not folder.exists():
        with staged(folder) as draft, redirect_stdout(sys.stderr):
            draft.mkdir()
            sizes = case.make(draft / "model.onnx")
            for index, inputs in enumerate(sizes.values()):
                np.savez(draft / f"inputs_{index}.npz", allow_pickle=False, **inputs)
            (draft / "sizes.json").write_text(json.dumps(list(sizes)))
    labels = json.loads((folder / "sizes.json").read_text())
    return {
        label: Trial(folder / "model.onnx", folder / f"inputs_{index}.npz")
        for index, label in enumerate(labels)
    }


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def check(case: Case, args: argparse.Namespace) -> bool:
    try:
        trials = trials_of(case, args.folder)
    except NotExportable as reason:
        print_row(case.model, case.source, f"NOT RUN, as it was not exported: {reason}")
        return False
    all_agree = True
    for size, trial in trials.items():
        if args.prepare:
            trial.expected()
            continue
        try:
            error = trial.error(args.optimize)
        except subprocess.CalledProcessError:
            print_row(case.model, case.source, size, "FAILED")
            all_agree = False
            continue
        sensitivity = trial.sensitivity() if error > TOLERANCE else 0
        all_agree &= agrees(error, sensitivity)
        cells = [f"{error:.0e}" + ("" if agrees(error, sensitivity) else " DIFFERS")]
        cells.append(f"{sensitivity:.0e}" if error > TOLERANCE else "")
        if args.time:
            cells += [f"{trial.our_milliseconds():.1f}", f"{trial.oracle_milliseconds():.1f}"]
        print_row(case.model, case.source, size, *cells)
    return all_agree


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where models and answers are kept (4 GB)")
    parser.add_argument(
        "--only",
        nargs="+",
        default=[""],
        metavar="TEXT",
        help="cases with this in their names, such as gpt-2 or dynamo",
    )
    parser.add_argument("--optimize", choices=["off", "direct", "full"], default="full")
    parser.add_argument("--time", action="store_true", help="also time both engines")
    parser.add_argument("--prepare", action="store_true", help="fill the folder, and do not run onnxrun")
    args = parser.parse_args()
    cases = [case for case in CASES if any(text in case.name for text in args.only)]
    if not cases:
        parser.error("no such case; there are " + ", ".join(case.name for case in CASES))
    heads = ["Model", "Source", "Input", "Error", "Sensitivity"] + (
        ["onnxrun, ms", "ONNX Runtime, ms"] if args.time else []
    )
    print_row(*heads)
    print_row(*["---"] * len(heads))
    sys.exit(0 if all([check(case, args) for case in cases]) else 1)


if __name__ == "__main__":
    run_command(main)
