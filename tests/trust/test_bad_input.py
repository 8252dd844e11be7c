"""Every kind of bad input gets its exit code and one clear message, soon and in little memory."""

import os
import resource
import subprocess

import pytest
from support.models import parse, save
from support.program import PROGRAM
from trust.bad_contrib import BAD_CONTRIB
from trust.bad_models import BAD_MODELS, LFS_POINTER
from trust.bad_tensors import BAD_TENSORS

SECONDS = 5
ADDRESS_SPACE = 4 << 30
MODEL, INPUT, RUN = 3, 4, 5


def launch(*args, file_size=resource.RLIM_INFINITY, stdout=subprocess.PIPE):
    def confine():
        resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE, ADDRESS_SPACE))
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_size, file_size))
        resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))  # the clock would count a busy machine

    command = [PROGRAM, *map(str, args)]
    streams = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": subprocess.PIPE}
    return subprocess.run(command, **streams, errors="replace", preexec_fn=confine, timeout=20 * SECONDS)


def check_refused(result, code, *words):
    assert result.returncode == code, result.stderr
    assert result.stderr.startswith("error: ") and "internal error" not in result.stderr
    assert [word for word in words if word not in result.stderr] == [], result.stderr
    assert not result.stdout


@pytest.fixture(autouse=True)
def work_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", BAD_MODELS | BAD_CONTRIB)
def test_model(name, tmp_path):
    contents, *words = (BAD_MODELS | BAD_CONTRIB)[name]
    (tmp_path / "m.onnx").write_bytes(
        contents if isinstance(contents, bytes) else contents.SerializeToString()
    )
    (tmp_path / "w.bin").write_bytes(bytes(16))
    (tmp_path / "pointer.bin").write_bytes(LFS_POINTER)
    os.mkfifo("pipe")
    check_refused(launch("m.onnx", "--input", "x=1"), MODEL, "m.onnx: ", *words)


@pytest.mark.parametrize(
    ("path", "cause"), [("gone.onnx", "No such file"), (".", "folder"), ("/dev/zero", "device")]
)
def test_model_that_is_no_file(path, cause):
    check_refused(launch("run", path), MODEL, path, cause)


@pytest.mark.parametrize("name", BAD_TENSORS)
def test_input(name, tmp_path):
    file, contents, *words = BAD_TENSORS[name]
    (tmp_path / file).write_bytes(contents)
    save(parse("g (float[1, 3, h, w] x) => (y) { y = Neg(x) }"), tmp_path / "m.onnx")
    check_refused(launch("m.onnx", "--input", file), INPUT, file, *words)


ENDLESS = """y = Loop(, , x) <body = b (int64 n, bool go, float v) => (bool more, float next) {
               more = Identity(go) next = Neg(v) }>"""
GROWING = """y = Loop(, , i) <body = b (int64 n, bool go, v) => (bool more, next) {
               more = Identity(go) next = Concat<axis=0>(v, v) }>"""

# The nodes, with float x = 1 and float[3] w; the input int64[1] i; more options; then words of the message.
BAD_RUNS = {
    "Gather out of range": ("y = Gather(w, i)", 3, [], "(Gather)", "out of range"),
    "GatherElements out of range": ("y = GatherElements(w, i)", -4, [], "out of range"),
    "GatherND out of range": ("y = GatherND(w, i)", 2**62, [], "out of range"),
    "ScatterND out of range": ("y = ScatterND(w, i, x)", 3, [], "out of range"),
    "endless Loop": (ENDLESS, 0, ["--timeout", 0.2], "time"),
    "Loop that eats memory": (GROWING, 0, ["--memory-limit", "200M"], "memory"),
    "beyond the address space": ("t = Expand(x, i) y = Cos(t)", 2**31, [], "memory"),
    "beyond any machine": ("y = ConstantOfShape(i)", 2**46, [], "memory"),
    "beyond the memory limit": ("y = Expand(x, i)", 2**26, ["--memory-limit", "100M"], "memory"),
    "output in a missing folder": ("y = Neg(x)", 0, ["--output", "m.onnx/y.npy"], "y.npy"),
}


def prepare(nodes, index, folder):
    save(parse(f"g (float x, int64[1] i) => (y) <float[3] w = {{1, 2, 3}}> {{ {nodes} }}"), folder / "m.onnx")
    return ["m.onnx", "--input", "x=1", "--input", f"i=[{index}]"]


@pytest.mark.parametrize("name", BAD_RUNS)
def test_run(name, tmp_path):
    nodes, index, options, *words = BAD_RUNS[name]
    check_refused(launch(*prepare(nodes, index, tmp_path), *options), RUN, *words)


def test_output_that_cannot_be_finished_leaves_the_old_file(tmp_path):
    (tmp_path / "y.npy").write_text("earlier")
    result = launch(*prepare("y = Expand(x, i)", 100_000, tmp_path), "--output", "y.npy", file_size=1000)
    check_refused(result, RUN, "y.npy")
    assert sorted(os.listdir()) == ["m.onnx", "y.npy"] and (tmp_path / "y.npy").read_text() == "earlier"


@pytest.mark.parametrize("options", [[], ["--json"], ["--output", "-"]])
def test_full_standard_output(options, tmp_path):
    with open("/dev/full", "w") as full:
        check_refused(launch(*prepare("y = Neg(x)", 0, tmp_path), *options, stdout=full), RUN, "output")


@pytest.mark.parametrize("options", [[], ["--json"], ["--output", "-"]])
def test_closed_pipe(options, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    result = launch(*prepare("y = Expand(x, i)", 100_000, tmp_path), *options, stdout=writer)
    os.close(writer)
    assert result.returncode == RUN, result.stderr
