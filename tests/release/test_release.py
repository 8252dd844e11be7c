"""The tarball, the wheel and the install rules, as somebody without the build's environment meets them."""

import csv
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.program import ROOT

CELLS = ROOT / "models/ssdcnet/cells.onnx"
SAMPLES = ROOT / "models/ssdcnet/samples"
OWN_OPERATOR = ROOT / "examples/own_operator.prototxt"
TOOLS = (ROOT / ".deps/build/bin").resolve()

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="only that release has a wheel")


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


def first_sample():
    with open(SAMPLES / "counts.csv") as file:
        row = next(csv.DictReader(file))
    return SAMPLES / row["file"], float(row["count"])


def check_counts_cells(tree):
    picture, count = first_sample()
    printed = output_of(tree / "bin/onnxrun", CELLS, "--input", picture, "--json", env={})
    assert json.loads(printed)["outputs"][0]["sum"] == pytest.approx(count, rel=0.1)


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
    bundled = ("onednn", "libonnx", "libprotobuf", "libabseil", "libstdcxx", "libjpeg-turbo")
    for package in (*bundled, "cli11", "utfcpp", "xxhash"):
        assert any((tree / "share/doc/onnxrun/licences" / package).iterdir())


def check_exports_only_the_header(tree):
    listing = output_of(tool("nm"), "-DC", "--defined-only", "-j", tree / "lib/libonnxrun.so").splitlines()
    headers = "".join(header.read_text() for header in (tree / "include").iterdir())
    for name in listing:
        declared = re.fullmatch(r"(onnxrun_\w+)|(?:.* for )?onnxrun::(\w+).*", name)
        assert declared and re.search(rf"\b{declared[1] or declared[2]}\b", headers), name
    assert set(re.findall(r"(onnxrun_\w+)\(", headers)) <= set(listing)


def check_library_needs_no_file_format(tree):
    needed = re.findall(
        r"NEEDED.*\[lib(.*?)\.so", output_of(tool("readelf"), "-d", tree / "lib/libonnxrun.so")
    )
    assert "dnnl" in needed and not [
        name for name in needed if re.search("jpeg|png|zip|tiff|webp|snd|^z$", name)
    ]


def check_c_examples_build(tree, compiler):
    def run(example, model):
        program = tree.parent / example
        flags = [
            "-std=c99",
            "-Wall",
            "-Wextra",
            "-Werror",
            f"-I{tree}/include",
            f"-L{tree}/lib",
            f"-Wl,-rpath,{tree}/lib",
        ]
        output_of(
            compiler,
            ROOT / f"examples/{example}.c",
            *flags,
            "-lonnxrun",
            "-o",
            program,
            env={"PATH": os.defpath},
        )
        return output_of(program, model, env={})

    assert abs(float(run("count", CELLS).removeprefix("count: "))) < 5
    assert run("own_operator", OWN_OPERATOR).split() == ["-1", "-1", "-2", "-2"]


def check_example_builds(tree, compiler):
    source = shutil.copytree(ROOT / "examples", tree.parent / f"example-{Path(compiler).name}")
    settings = {"env": {"PATH": f"{os.defpath}:{TOOLS}", "CXX": str(compiler)}, "cwd": source}
    output_of(TOOLS / "cmake", "-G", "Ninja", "-B", "build", f"-DCMAKE_PREFIX_PATH={tree}", **settings)
    output_of(TOOLS / "cmake", "--build", "build", **settings)
    assert abs(float(output_of(source / "build/count", CELLS, env={}).removeprefix("count: "))) < 5
    refusal = subprocess.run([source / "build/count", SAMPLES / "counts.csv"], capture_output=True, text=True)
    assert refusal.returncode == 3 and "counts.csv" in refusal.stderr
    assert output_of(source / "build/own_operator", OWN_OPERATOR, env={}).split() == ["-1", "-1", "-2", "-2"]


COUNT_IN_PYTHON = """
import sys, numpy, onnxrun
session = onnxrun.InferenceSession(sys.argv[1])
print(session.run(["count"], {"image": numpy.load(sys.argv[2])})[0][0])
print(*{line.split()[-1] for line in open("/proc/self/maps") if "onnxrun_" in line or "dnnl" in line})
"""


def check_wheel(folder, python):
    (wheel,) = folder.glob("onnxrun-*-cp311-abi3-manylinux_2_28_x86_64.whl")
    assert wheel.stat().st_size <= 35e6
    assert all(name.startswith(("onnxrun/", "onnxrun-")) for name in zipfile.ZipFile(wheel).namelist())
    venv = folder / f"venv-{Path(python).parents[1].name}"
    output_of(python, "-m", "venv", "--without-pip", venv)
    output_of(sys.executable, "-m", "pip", "--python", venv / "bin/python", "install", "--no-compile", wheel)
    check_counts_cells(venv)
    binaries = [
        path for path in venv.glob("lib/*/site-packages/onnxrun/**/*.so*") if "libgcc" not in path.name
    ]
    needs = re.findall(
        r"File: libgcc_s.so.1 .*\n((?:.*Name: .*\n)+)", output_of(tool("readelf"), "-V", *binaries)
    )
    assert max(map(int, re.findall(r"GCC_(\d+)", "".join(needs)))) <= 7  # as manylinux_2_28 has it

    picture, count = first_sample()
    np.save(
        folder / "image.npy",
        np.asarray(Image.open(picture).convert("RGB"), np.float32).transpose(2, 0, 1)[None] / 255,
    )
    found, *loaded = output_of(
        venv / "bin/python", "-c", COUNT_IN_PYTHON, CELLS, folder / "image.npy", env={}, cwd=folder
    ).split()
    assert float(found) == pytest.approx(count, rel=0.1)
    assert loaded and all(Path(path).is_relative_to(venv) for path in loaded)

    table = output_of(venv / "bin/onnxrun-ssdcnet", "count", CELLS, SAMPLES / "*.jpg", env={})
    assert "MAE" in output_of(
        venv / "bin/onnxrun-ssdcnet", "score", "-", SAMPLES / "counts.csv", input=table, env={}
    )
    refusal = subprocess.run(
        [venv / "bin/onnxrun-dstt", "export", "x.onnx"], capture_output=True, text=True, env={}
    )
    assert "the extra [models]" in refusal.stderr


def test_tarball_and_wheel(tree):  # one test, so that parallel workers do not each make them
    check_counts_cells(tree)
    check_stands_alone(tree)
    check_has_documents(tree)
    check_exports_only_the_header(tree)
    check_example_builds(tree, shutil.which("g++", path=os.defpath) or tool("g++"))
    check_library_needs_no_file_format(tree)
    check_c_examples_build(tree, shutil.which("gcc", path=os.defpath) or tool("gcc"))
    for python in sys.executable, TOOLS.parents[1] / "abi3/bin/python":
        check_wheel(tree.parent, python)


def test_what_the_demo_builds_can_be_installed():
    (targets,) = re.findall(r"^compile build (.*)", (ROOT / "scripts/demo").read_text(), re.MULTILINE)
    commands = output_of(TOOLS / "ninja", "-C", ROOT / "build", "-t", "commands", *targets.split())
    built = {Path(name).name for name in re.findall(r" -o (\S+)", commands)}
    script = (ROOT / "build/cmake_install.cmake").read_text()
    installed = re.findall(r'TYPE (?:EXECUTABLE|SHARED_LIBRARY) FILES\s+"([^"]+)"', script)
    own = {Path(path).resolve().name for path in installed if Path(path).is_relative_to(ROOT / "build")}
    assert len(own) >= 2 and own <= built


def test_built_program_loads_nothing_from_the_working_folder():
    assert all(folder.startswith(("/", "$ORIGIN")) for folder in search_path(ROOT / "build/onnxrun"))
