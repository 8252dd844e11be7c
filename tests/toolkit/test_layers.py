"""An include against the order of the layers does not compile, and the toolkit keeps to its part."""

import json
import re
import shlex
import subprocess

import pytest
from support.program import ROOT


def sees(folder, header):
    entries = json.loads((ROOT / "build/compile_commands.json").read_text())
    target = {"apps": "onnxrun_program"}.get(folder, "onnxrun_" + folder.removeprefix("engine/"))
    entry = next(entry for entry in entries if f"/{target}.dir/" in entry["command"])
    compiler, *flags = shlex.split(entry["command"])
    source = f'#if !__has_include("{header}")\n#error\n#endif\n'
    command = [compiler, *(flag for flag in flags if flag.startswith("-I")), "-E", "-xc++", "-"]
    return subprocess.run(command, input=source, text=True, capture_output=True, cwd="/").returncode == 0


@pytest.mark.parametrize(
    ("folder", "allowed", "forbidden"),
    [
        (
            "apps",
            "toolkit/feed/inputs.h",
            ["graph/model.h", "graph/onnx/tensor_proto.h", "ops/op.h", "runtime/engine.h"],
        ),
        ("toolkit", "onnxrun.h", ["graph/model.h", "ops/op.h", "runtime/engine.h", "print/console.h"]),
        ("engine/runtime", "ops/op.h", ["toolkit/feed/inputs.h", "print/console.h"]),
        ("engine/kernels", "core/tensor.h", ["graph/graph.h", "ops/op.h"]),
        ("engine/core", "core/tensor.h", ["graph/graph.h"]),
    ],
)
def test_a_layer_sees_only_those_below_it(folder, allowed, forbidden):
    assert sees(folder, allowed)
    assert [header for header in forbidden if sees(folder, header)] == []


def test_the_toolkit_prints_nothing_and_names_no_flag():
    forbidden = re.compile(r'"[^"\n]*(?<![\w-])--[a-z]{2}|\b(f?printf|puts|cout|cerr)\b')
    sources = [*ROOT.glob("toolkit/**/*.cpp"), *ROOT.glob("toolkit/**/*.h")]
    assert (
        sources
        and [path.name for path in sources if forbidden.search(re.sub("//.*", "", path.read_text()))] == []
    )
