"""Measures the machine's multiply-add peak, and the share of it that each network's top kernel reaches."""

import subprocess
import tempfile
from pathlib import Path

from scripts.bench import harness

# Twelve independent sums hide the latency of the multiply-add.
SOURCE = """
#include <chrono>
#include <cstdio>
using Vector = float __attribute__((vector_size(LANES * 4)));
int main(int count, char**) {
  constexpr long kRounds = 100'000'000;
  Vector sums[12] = {}, factor = Vector{} + 0.5F * count;
  const auto start = std::chrono::steady_clock::now();
  for (long round = 0; round < kRounds; ++round) {
#pragma GCC unroll 12
    for (Vector& sum : sums) asm volatile("vfmadd231ps %1, %1, %0" : "+v"(sum) : "v"(factor));
  }
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  std::printf("%f", kRounds * 12 * LANES * 2 / time.count() / 1e9);
}
"""
WINOGRAD_SAVING = 4  # F(4,3) does 36 multiplications in place of 144


def peak_gflops(threads: int, rounds: int) -> float:
    wide = "avx512f" in Path("/proc/cpuinfo").read_text()
    flags = ["-DLANES=16", "-mavx512f"] if wide else ["-DLANES=8", "-mavx2", "-mfma"]
    with tempfile.TemporaryDirectory() as scratch:
        program = harness.compiled(SOURCE, Path(scratch, "peak"), *flags)

        def on_all_threads() -> float:
            processes = [subprocess.Popen([program], stdout=subprocess.PIPE) for _ in range(threads)]
            return sum(float(process.communicate()[0]) for process in processes)

        return max(on_all_threads() for _ in range(rounds))


def main() -> None:
    names = [name for name in harness.NETWORKS if name != "col2im"]
    args = harness.parser_for(__doc__, names).parse_args()
    peak = peak_gflops(args.threads, args.rounds)
    print(f"{harness.describe_machine()}; peak {peak:.0f} GFLOPS on {args.threads} threads")
    harness.print_header("Work", "Top kernel", "Share of the time", "GFLOPS done", "Share of the peak")
    for name in args.only:
        model, inputs = harness.network_files(args.folder, name)
        profile = harness.onnxrun("bench", model, "--input", inputs, "--threads", args.threads, "--profile")
        totals: dict[str, list[float]] = {}
        for row in profile["kernels"]:
            total = totals.setdefault(row["kernel"].split("+")[0], [0, 0])
            total[0] += row["ms"]
            total[1] += row["ms"] * (row.get("gflops") or 0)
        kernel, (ms, work) = max(totals.items(), key=lambda item: item[1][0])
        gflops = work / ms / (WINOGRAD_SAVING if kernel.startswith("winograd") else 1)
        share = ms / sum(total[0] for total in totals.values())
        harness.print_row(harness.NETWORKS[name], kernel, f"{share:.0%}", gflops, f"{gflops / peak:.0%}")


if __name__ == "__main__":
    main()
