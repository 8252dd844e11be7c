"""Measures what the machine can do at most: multiply-adds of each type, and reading memory."""

import subprocess
import tempfile
from pathlib import Path

from scripts.bench import harness

# Twelve independent sums hide the latency of STEP, which does OPERATIONS for each 4 bytes of a vector.
ARITHMETIC = """
#include <chrono>
#include <cstdio>
using Vector = float __attribute__((vector_size(LANES * 4)));
int main(int count, char**) {
  constexpr long kRounds = 100'000'000;
  Vector sums[12] = {}, factor = Vector{} + 0.5F * count, product;
  const auto start = std::chrono::steady_clock::now();
  for (long round = 0; round < kRounds; ++round) {
#pragma GCC unroll 12
    for (Vector& sum : sums) asm volatile(STEP : "+v"(sum), "=&v"(product) : "v"(factor));
  }
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  std::printf("%f", kRounds * 12 * LANES * OPERATIONS / time.count() / 1e9);
}
"""
READING = """
#include <chrono>
#include <cstdio>
#include <vector>
using Vector = long __attribute__((vector_size(32)));
int main(int count, char**) {
  constexpr long kBytes = 512 << 20, kRounds = 20, kStreams = 4, kLength = kBytes / sizeof(Vector) / kStreams;
  const std::vector<Vector> data(kStreams * kLength, Vector{} + count);
  Vector sum = {};
  const auto start = std::chrono::steady_clock::now();
  for (long round = 0; round < kRounds; ++round) {
    for (long i = 0; i < kLength; ++i) {
#pragma GCC unroll 4
      for (long stream = 0; stream < kStreams; ++stream) sum += data[stream * kLength + i];
      asm volatile("" : "+v"(sum));
    }
  }
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  std::printf("%f", kRounds * kBytes / time.count() / 1e9);
}
"""
# Without VNNI, the roof for bytes keeps its sums in 16 bits, which no exact product can do for long.
STEPS = {
    "float32": ("vfmadd231ps %2, %2, %0", 2),
    "int16": ("vpmaddwd %2, %2, %1; vpaddd %1, %0, %0", 4),
    "int8": ("vpmaddubsw %2, %2, %1; vpaddw %1, %0, %0", 8),
}
VNNI_STEP = ("vpdpbusd %2, %2, %0", 8)


def best_sum(source: str, flags: list[str], threads: int, rounds: int) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        program = harness.compiled(source, Path(scratch, "roof"), "-mavx2", "-mfma", *flags)

        def on_all_threads() -> float:
            processes = [subprocess.Popen([program], stdout=subprocess.PIPE) for _ in range(threads)]
            return sum(float(process.communicate()[0]) for process in processes)

        return max(on_all_threads() for _ in range(rounds))


def arithmetic(kind: str, threads: int, rounds: int) -> float:
    """Billions of operations a second, of which a multiply-add is two."""
    features = Path("/proc/cpuinfo").read_text()
    step, operations = VNNI_STEP if kind == "int8" and "avx512_vnni" in features else STEPS[kind]
    width = ["-DLANES=16", "-mavx512bw"] if "avx512bw" in features else ["-DLANES=8"]
    return best_sum(ARITHMETIC, [*width, f'-DSTEP="{step}"', f"-DOPERATIONS={operations}"], threads, rounds)


def reading(threads: int, rounds: int) -> float:
    """Gigabytes a second."""
    return best_sum(READING, [], threads, rounds)
