"""Writes the files that a fuzzer starts from: seeds.py NAME FOLDER."""

import io
import sys
from pathlib import Path

import numpy as np
import onnx

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests"))

from graph.test_structure import CASES, MAIN  # noqa: E402
from support.models import parse  # noqa: E402

LARGEST = 8192
ARRAYS = [
    np.float32(1),
    np.zeros((0, 3)),
    np.array([True, False]),
    np.array(["a", "βγ"]),
    np.array([b"ab", b""]),
    np.arange(6, dtype=">i4").reshape(2, 3),
    np.asfortranarray(np.arange(24, dtype=np.float16).reshape(2, 3, 4)),
]


def written_by(write, *args, **options):
    stream = io.BytesIO()
    write(stream, *args, **options)
    return stream.getvalue()


def models():
    for folder in (ROOT / "tests/cases", Path(onnx.__file__).parent / "backend/test/data"):
        yield from (path.read_bytes() for path in folder.rglob("model.*") if "_expanded" not in str(path))
    for nodes, functions, _ in CASES.values():
        yield parse(MAIN.format(nodes), *functions).SerializeToString()


def npy():
    for version in ((1, 0), (2, 0), (3, 0)):
        yield from (written_by(np.lib.format.write_array, np.asarray(array), version) for array in ARRAYS)


def npz():
    for write in (np.savez, np.savez_compressed):
        yield written_by(write, *ARRAYS[:3])
        yield from (written_by(write, x=array) for array in ARRAYS)


def lists():
    yield b"a.npy\nfolder/b c.png\r\n\n"
    yield b"a.npy\0b\n.npy\0"
    yield b'{"inputs": {"x": [[1, 2.5], [3, 4]], "on": true}}\n["a", "b"]\n-1e5\n'
    yield b'{"id": 7, "inputs": {"x": "a.npy", "w": "b.pb"}, "outputs": {"y": "y.npy"}}\n{"id": "b"}\n'


def tables():
    yield b'a,b,c\n1,"x ""y""",2.5\n,,\n3,z,\n'
    yield "\ufeffTitle;;\r\nA;B;C\r\n1;2;1.234,5\r\n".encode()
    yield "1\t2\n3\tNA\n".encode("utf-16")
    yield b"sep=|\n|0|1\n0|1e5|true\n"


if __name__ == "__main__":
    name, folder = sys.argv[1:]
    seeds = {"wire_scan": models, "model": models, "npy": npy, "npz": npz, "list": lists, "table": tables}[
        name
    ]()
    for index, seed in enumerate(seed for seed in seeds if len(seed) <= LARGEST):
        Path(folder, f"seed{index}").write_bytes(seed)
