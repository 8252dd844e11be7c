"""Checks the inner loops of the products in an aarch64 build. `scripts/arm loops` runs it.

A loop must not touch the stack. Its share is the cycles that its multiplications alone would occupy a core's
pipelines, over the cycles that llvm-mca gives the whole loop. That model has no caches: it is an estimate.
"""

import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

CORES = ["neoverse-n1", "neoverse-n2", "neoverse-v1", "neoverse-v2"]
WITHOUT_I8MM = {"neoverse-n1"}
LEAST_SHARE = 0.85
ITERATIONS = 200


@dataclass(frozen=True)
class Kernel:
    name: str
    source: str
    function: str  # a pattern for its demangled name
    multiply: str
    is_bound_by_multiplies: bool = True


KERNELS = [
    Kernel("float32 product", "matmul/f32", r"multiply_tiles<.*Float32, 6, 4>", "fmla"),
    Kernel("float32 convolution", "conv/direct", r"multiply_series<6, 4>", "fmla"),
    Kernel("int8, dot product", "matmul/int8", r"multiply_tile<.*SignedQuadSums, 12>", "sdot"),
    Kernel("int8, i8mm", "matmul/int8", r"multiply_tile<.*OctetSums, 12>", "smmla"),
    Kernel("int8, Armv8.0", "matmul/int8", r"multiply_tile<.*WideningSums, 6>", "smull", False),
    Kernel("4-bit, dot product", "matmul/compact_integer", r"add_panel<4, .*SignedQuadSums>", "sdot", False),
    Kernel("4-bit, i8mm", "matmul/compact_integer", r"add_panel<4, .*OctetSums>", "smmla", False),
]


def output_of(*command: str | Path, text: str | None = None) -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def disassemble(build: Path, kernel: Kernel) -> dict[int, str]:
    """The function's instructions by address."""
    path = build / f"CMakeFiles/onnxrun_kernels.dir/engine/kernels/{kernel.source}.cpp.o"
    listing = output_of("llvm-objdump", "-dC", "--no-show-raw-insn", "--mattr=+dotprod,+i8mm", path)
    (body,) = [part for part in listing.split("\n\n") if re.match(f"[0-9a-f]+ <.*{kernel.function}", part)]
    lines = re.findall(r"^ *([0-9a-f]+):\s+([^<\n]*)", body, re.MULTILINE)
    return {int(address, 16): text.split("//")[0].strip() for address, text in lines}


def multiplies(loop: list[str], kernel: Kernel) -> list[str]:
    return [line for line in loop if line.startswith(kernel.multiply)]


def inner_loop(code: dict[int, str], kernel: Kernel) -> list[str]:
    """Of the loops without other branches, the one with the most multiplications."""
    loops = []
    start_pattern = re.compile(r"(?:b\.\w+|[ct]bn?z|b)\s.*0x([0-9a-f]+)$")
    for end, line in code.items():
        if (branch := start_pattern.match(line)) and (start := int(branch[1], 16)) < end:
            body = [code[address] for address in range(start, end, 4)]
            if not any(map(start_pattern.match, body)):
                loops.append([*body, line.replace(f"0x{branch[1]}", ".")])
    return max(loops, key=lambda loop: len(multiplies(loop, kernel)))


def simulate(lines: list[str], core: str, figure: str) -> float:
    options = ["-mtriple=aarch64", f"-mcpu={core}", f"-iterations={ITERATIONS}"]
    (value,) = re.findall(rf"{figure}: +([\d.]+)", output_of("llvm-mca", *options, text="\n".join(lines)))
    return float(value)


def share(loop: list[str], kernel: Kernel, core: str) -> float:
    least_cycles = simulate(multiplies(loop, kernel), core, "Block RThroughput")
    return least_cycles * ITERATIONS / simulate(loop, core, "Total Cycles")


def main(build: Path) -> int:
    print(f"| Loop | Multiplications | Instructions | Spills | {' | '.join(CORES)} |")
    print("| --- " * (4 + len(CORES)) + "|")
    failures = []
    for kernel in KERNELS:
        loop = inner_loop(disassemble(build, kernel), kernel)
        spills = sum(bool(re.search(r"\b(sp|x29)\b", line)) for line in loop)
        cores = [core for core in CORES if kernel.multiply != "smmla" or core not in WITHOUT_I8MM]
        shares = {core: share(loop, kernel, core) for core in cores}
        cells = [f"{shares[core]:.0%}" if core in shares else "" for core in CORES]
        counts = f"{len(multiplies(loop, kernel))} `{kernel.multiply}` | {len(loop)} | {spills}"
        print(f"| {kernel.name} | {counts} | {' | '.join(cells)} |")
        if spills > 0 or (kernel.is_bound_by_multiplies and min(shares.values()) < LEAST_SHARE):
            failures.append(kernel.name)
    if failures:
        print(f"These spill, or reach less than {LEAST_SHARE:.0%}: {'; '.join(failures)}", file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
