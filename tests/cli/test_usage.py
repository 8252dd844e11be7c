"""Help, suggestions and completion."""

import os
import re
import subprocess

import pytest
from support import program

COMMANDS = ["run", "batch", "inspect", "bench", "verify", "test"]
COMPLETIONS = program.ROOT / "apps" / "onnxrun" / "completions"


@pytest.mark.parametrize("command", [[], *([name] for name in COMMANDS)])
def test_help_ends_with_examples_and_its_flags_are_documented(onnxrun, command):
    options, examples = onnxrun(*command, "--help").stdout.split("Examples:\n")
    assert examples.startswith("  onnxrun")
    manual = (program.ROOT / "docs" / "onnxrun.1").read_text().replace("\\-", "-")
    assert set(re.findall(r"--[a-z-]+", options)) <= set(re.findall(r"--[a-z-]+", manual))


def test_version(onnxrun):
    assert re.fullmatch(r"onnxrun \d+\.\d+\.\d+ \((oneDNN \d.*, .+|NEON)\)\n", onnxrun("--version").stdout)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("", "Usage:"),
        ("bacth m.onnx", "did you mean batch?"),
        ("m.onnx --inptu x.npy", "did you mean --input?"),
        ("bench m.onnx --thread=2", "did you mean --threads?"),
        ("m.onnx --optimize ful", "did you mean full?"),
        ("m.onnx x.npy", "--input"),
        ("inspect", "MODEL is missing"),
        ("m.onnx --input", "--input"),
        ("m.onnx --threads 0", "--threads"),
        ("m.onnx --timeout -1", "--timeout"),
        ("m.onnx --rtol nan", "--rtol"),
        ("m.onnx --memory-limit 2Q", "2G"),
        ("m.onnx --resize 3x4x5", "--resize"),
        ("m.onnx --std 1,0,1", "zero"),
    ],
)
def test_wrong_usage(onnxrun, args, message):
    result = onnxrun(*args.split(), expect=2)
    assert message in result.stderr and result.stdout == ""


def test_missing_model(onnxrun):
    assert "m.onnx" in onnxrun("m.onnx", expect=3).stderr


def complete_in_bash(line):
    script = f"""
        source "$1"; COMP_WORDS=("$2" {line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _onnxrun; echo "${{COMPREPLY[@]}}"
    """
    command = ["bash", "-c", script, "bash", COMPLETIONS / "onnxrun.bash", program.PROGRAM]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()


def test_bash_completion():
    assert complete_in_bash("b") == ["batch", "bench"]
    assert complete_in_bash("batch m.onnx --res") == ["--resume", "--resize"]
    assert complete_in_bash("m.onnx --res") == ["--resize"]
    assert complete_in_bash("m.onnx --optimize ''") == ["off", "direct", "full"]


def test_zsh_completion():
    # Types into a real shell. Each Tab has one answer, and the whole line is then echoed.
    script = r"""
        zmodload zsh/zpty
        zpty shell zsh -f -i
        zpty -w shell "fpath=(${(q)1} \$fpath); path=(${(q)2} \$path); autoload compinit; compinit -u -D"
        zpty -w shell $'onnxrun bat\tm.onnx --resu\t--optimize dir\t\C-aprint -r GOT:\C-e'
        zpty -w shell exit
        zpty -r shell
    """
    command = ["zsh", "-fc", script, "zsh", COMPLETIONS, program.PROGRAM.parent]
    screen = subprocess.run(
        command,
        capture_output=True,
        text=True,
        timeout=60,
        env=os.environ | {"TERM": "dumb", "EDITOR": "", "VISUAL": ""},
    ).stdout
    assert "GOT:onnxrun batch m.onnx --resume --optimize direct" in screen
