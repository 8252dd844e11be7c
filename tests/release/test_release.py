"""The tarball, and through it the install rules, as somebody without the build's environment meets them."""

import csv
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support.program import ROOT

CELLS = ROOT / "models/ssdcnet/cells.onnx"
SAMPLES = ROOT / "models/ssdcnet/samples"
TOOLS = (ROOT / ".deps/build/bin").resolve()


def output_of(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def tool(name):
    return TOOLS / f"x86_64-conda-linux-gnu-{name}"


def search_path(*binaries):
    lines = re.findall(r"Library r(?:un)?path: \[(.*)\]", output_of(tool("readelf"), "-d", *binaries))
    return ":".join(lines).split(":")


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    output_of("tar", "xf", output_of(ROOT / "scripts/package", folder).strip(), cwd=folder)
    (unpacked,) = folder.glob("onnxrun-*/")
    yield unpacked.rename(folder / "moved here")
    shutil.rmtree(folder)


def check_counts_cells(tree):
    with open(SAMPLES / "counts.csv") as file:
        row = next(csv.DictReader(file))
    printed = output_of(tree / "bin/onnxrun", CELLS, "--input", SAMPLES / row["file"], "--json", env={})
    assert json.loads(printed)["outputs"][0]["sum"] == pytest.approx(float(row["count"]), rel=0.1)


def check_stands_alone(tree):
    for binary in (tree / "bin/onnxrun", tree / "lib/libonnxrun.so"):
        loaded = re.findall(r"(\S+) => (.*) \(", output_of("ldd", binary))
        outside = {
            name.split(".")[0] for name, path in loaded if not Path(path).resolve().is_relative_to(tree)
        }
        assert "libc" in outside and outside <= {"libc", "libm", "libdl", "librt", "libpthread"}
    binaries = [tree / "bin/onnxrun", *tree.glob("lib/**/*.so*")]
    assert all(folder.startswith("$ORIGIN") for folder in search_path(*binaries))


def check_has_documents(tree):
    for name in ("man/man1/onnxrun.1", "bash-completion/completions/onnxrun", "zsh/site-functions/_onnxrun"):
        assert (tree / "share" / name).stat().st_size > 0
    assert (tree / "share/doc/onnxrun/LICENSE").is_file()
    for package in ("onednn", "libonnx", "libprotobuf", "libabseil", "libstdcxx", "libjpeg-turbo", "cli11"):
        assert any((tree / "share/doc/onnxrun/licences" / package).iterdir())


def check_exports_only_the_header(tree):
    listing = output_of(tool("nm"), "-DC", "--defined-only", "-j", tree / "lib/libonnxrun.so").splitlines()
    assert listing and all(re.match(r"onnxrun::Session::|.* for onnxrun::Error$", name) for name in listing)


def check_example_builds(tree, compiler):
    source = shutil.copytree(ROOT / "examples", tree.parent / f"example-{Path(compiler).name}")
    settings = {"env": {"PATH": f"{os.defpath}:{TOOLS}", "CXX": str(compiler)}, "cwd": source}
    output_of(TOOLS / "cmake", "-G", "Ninja", "-B", "build", f"-DCMAKE_PREFIX_PATH={tree}", **settings)
    output_of(TOOLS / "cmake", "--build", "build", **settings)
    assert abs(float(output_of(source / "build/count", CELLS, env={}).removeprefix("count: "))) < 5
    refusal = subprocess.run([source / "build/count", SAMPLES / "counts.csv"], capture_output=True, text=True)
    assert refusal.returncode == 3 and "counts.csv" in refusal.stderr


def test_tarball(tree):  # one test, so that parallel workers do not each make a tarball
    check_counts_cells(tree)
    check_stands_alone(tree)
    check_has_documents(tree)
    check_exports_only_the_header(tree)
    check_example_builds(tree, shutil.which("g++", path=os.defpath) or tool("g++"))


def test_built_program_loads_nothing_from_the_working_folder():
    assert all(folder.startswith(("/", "$ORIGIN")) for folder in search_path(ROOT / "build/onnxrun"))
