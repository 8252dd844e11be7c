"""Scores the table of `onnxrun batch --csv` against true counts.

example:
  onnxrun batch ssdcnet.onnx --input photos/ --csv | python -m models.ssdcnet.score - photos/counts.csv
"""

import csv
import math
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from ..command import UserError, new_parser, run_command, some


@dataclass
class Score:
    pictures: int
    mae: float
    rmse: float
    relative: float | None  # over the pictures whose true count is not zero


def read_counts(table: Path, name_column: str) -> dict[str, float]:
    """The count of each file, by its name without the folder."""
    content = sys.stdin.buffer.read() if str(table) == "-" else table.read_bytes()
    rows = csv.DictReader(content.decode("utf-8-sig", "replace").splitlines(keepends=True), restval="")
    if not {name_column, "count"} <= set(rows.fieldnames or []):
        raise UserError(f"{table} needs the columns '{name_column}' and 'count'")
    counts = {}
    for row in rows:
        name = Path(row[name_column]).name
        if row.get("error"):
            raise UserError(f"{table}: {name} was not counted: {row['error']}")
        if name in counts:
            raise UserError(f"{table} lists {name} twice")
        try:
            counts[name] = float(row["count"])
        except ValueError:
            counts[name] = math.nan
        if not math.isfinite(counts[name]):
            raise UserError(f"{table}: the count of {name} is '{row['count']}', not a number")
    if not counts:
        raise UserError(f"{table} has no rows")
    return counts


def score(found: dict[str, float], truth: dict[str, float]) -> Score:
    if unknown := sorted(found.keys() - truth.keys()):
        raise UserError(f"no true count for {some(unknown)}")
    if uncounted := sorted(truth.keys() - found.keys()):
        raise UserError(f"no result for {some(uncounted)}")
    errors = {name: abs(found[name] - truth[name]) for name in truth}
    relative = [errors[name] / truth[name] for name in truth if truth[name]]
    rmse = math.sqrt(fmean(error**2 for error in errors.values()))
    return Score(len(errors), fmean(errors.values()), rmse, fmean(relative) if relative else None)


def main() -> None:
    parser = new_parser("models.ssdcnet.score", __doc__)
    parser.add_argument("results", type=Path, help="onnxrun's table, or - for standard input")
    parser.add_argument("truth", type=Path, help="a table with the columns 'file' and 'count'")
    args = parser.parse_args()
    result = score(read_counts(args.results, "item"), read_counts(args.truth, "file"))
    print(f"pictures: {result.pictures}\nMAE: {result.mae:.2f}\nRMSE: {result.rmse:.2f}")
    if result.relative is not None:
        print(f"mean relative error: {result.relative:.2%}")


if __name__ == "__main__":
    run_command(main)
