"""Folders for `onnxrun batch`, and what it prints of them."""

import csv
import io
import json
import os

import numpy as np
from support import program


def fill(folder, stems):
    """The item at index i holds i + 1 ones."""
    os.makedirs(folder, exist_ok=True)
    for index, stem in enumerate(stems):
        np.save(f"{folder}/{stem}.npy", np.ones(index + 1, "f4"))
    return [f"{folder}/{stem}.npy" for stem in stems]


def rows(*args, **options):
    return [json.loads(line) for line in program.run("batch", *args, "--json", **options).stdout.splitlines()]


def items(*args, **options):
    return [row["item"] for row in rows(*args, **options)]


def table(*args, **options):
    return list(csv.reader(io.StringIO(program.run("batch", *args, "--csv", **options).stdout)))


def visible(folder):
    """All that is in a folder of results, but for its record."""
    return sorted(set(os.listdir(folder)) - {".onnxrun-record"})
