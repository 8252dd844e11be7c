"""What the benchmarks share: their options, the way to call the program, and the way to print."""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("ONNXRUN", ROOT / "build" / "onnxrun"))
NETWORKS = {
    "ssdcnet": "SS-DCNet, 768x1024",
    "dstt": "DSTT, 5 frames",
    "col2im": "Col2Im alone",
    "resnet50": "ResNet-50",
    "mobilenetv2": "MobileNetV2",
    "vit": "ViT-B/16",
    "minilm": "MiniLM, 128 tokens",
}


def parser_for(description: str | None, parts: Iterable[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path, help="where the networks are kept; missing ones are exported")
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    return parser


def network_files(folder: Path, name: str) -> tuple[Path, Path]:
    """The model and its input. Exporting needs PyTorch, which stays out of this process."""
    model, inputs = folder / f"{name}.onnx", folder / f"{name}.npz"
    if not (model.exists() and inputs.exists()):
        subprocess.run(
            [sys.executable, Path(__file__).with_name("networks.py"), folder, "--only", name], check=True
        )
    return model, inputs


def json_from(*command: object) -> Any:
    return json.loads(subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, check=True).stdout)


def onnxrun(*arguments: object) -> Any:
    return json_from(PROGRAM, *arguments, "--json")


def compiled(source: str, program: Path, *flags: str) -> Path:
    """A C++ program, built with the same compiler and libraries as onnxrun."""
    tools = ROOT / ".deps" / "build"
    linking = [f"-L{tools}/lib", f"-Wl,-rpath,{tools}/lib,--no-as-needed"]
    command = [
        str(next((tools / "bin").glob("*-g++"))),
        "-O2",
        "-xc++",
        "-",
        "-o",
        str(program),
        *linking,
        *flags,
    ]
    subprocess.run(command, input=source, text=True, check=True)
    return program


def interleave(jobs: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """The median of each job's results. Jobs take turns, so that a noisy moment hits them all."""
    results = [{name: job() for name, job in jobs.items()} for _ in range(rounds)]
    return {name: statistics.median(result[name] for result in results) for name in jobs}


def memory_mib(field: str, process: int | str = "self") -> float:
    """VmRSS is a process's resident size, and VmHWM its peak."""
    (kibibytes,) = re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    return int(kibibytes) / 1024


def describe_machine() -> str:
    cpu = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    version = subprocess.run([PROGRAM, "--version"], capture_output=True, text=True, check=True).stdout
    return f"{cpu}; {' '.join(version.split())}"


def print_header(*titles: str) -> None:
    print()
    print_row(*titles)
    print_row(*["---"] * len(titles))


def print_row(*cells: object) -> None:
    def text(cell: object) -> str:
        if not isinstance(cell, float):
            return str(cell)
        return f"{cell:,.0f}" if cell >= 100 else f"{cell:.1f}" if cell >= 10 else f"{cell:.2f}"

    print("|", " | ".join(map(text, cells)), "|", flush=True)
