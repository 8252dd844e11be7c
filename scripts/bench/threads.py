"""Times onnxrun on one thread against several, and on an idle machine against a busy one.

It also gives a bound on the speed-up at 32 threads, from each step's time on one and its number of tasks.
"""

import contextlib
import math
import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from scripts.bench import harness

MANY = 32
RUNS = {"ssdcnet": 1, "dstt": 1, "vit": 3, "resnet50": 15}
SPIN = """
import os, sys, time
os.sched_setaffinity(0, {int(sys.argv[1])})
end = time.time() + 60
while time.time() < end:
    pass
"""


@contextlib.contextmanager
def every_core_busy() -> Iterator[None]:
    spinners = [subprocess.Popen([sys.executable, "-c", SPIN, str(core)]) for core in os.sched_getaffinity(0)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def bench(folder: Path, name: str, threads: int, key: str = "median_ms") -> float:
    model, inputs = harness.network_files(folder, name)
    return harness.onnxrun(
        "bench", model, "--input", inputs, "--threads", threads, "--runs", RUNS.get(name, 100)
    )[key]


def bench_when_busy(folder: Path, name: str, threads: int, key: str) -> float:
    with every_core_busy():
        return bench(folder, name, threads, key)


def bound_on_many(folder: Path, name: str) -> float | str:
    model, inputs = harness.network_files(folder, name)
    plan = harness.onnxrun("inspect", model, "--input", inputs, "--plan", "--threads", MANY)
    alone = harness.onnxrun("bench", model, "--input", inputs, "--threads", 1, "--runs", 1, "--profile")
    if [step["op"] for step in alone["steps"]] != [step["op"] for step in plan["steps"]]:
        return "another plan"
    steps = [(timed["ms"], step["tasks"]) for timed, step in zip(alone["steps"], plan["steps"], strict=True)]
    return sum(ms for ms, _ in steps) / sum(ms * math.ceil(tasks / MANY) / tasks for ms, tasks in steps)


def main() -> None:
    args = harness.parser_for(__doc__, harness.NETWORKS).parse_args()
    print(harness.describe_machine())

    harness.print_header(
        "Work", "1 thread, ms", f"{args.threads} threads, ms", "Speed-up", f"Bound at {MANY}"
    )
    for name in args.only:
        jobs = {str(threads): partial(bench, args.folder, name, threads) for threads in (1, args.threads)}
        one, several = harness.interleave(jobs, args.rounds).values()
        harness.print_row(
            harness.NETWORKS[name], one, several, one / several, bound_on_many(args.folder, name)
        )

    harness.print_header("MobileNetV2", "Idle, ms", "Every core busy, ms", "Slow-down")
    for key in ("median_ms", "p90_ms"):
        given = (args.folder, "mobilenetv2", args.threads, key)
        jobs = {"idle": partial(bench, *given), "busy": partial(bench_when_busy, *given)}
        idle, busy = harness.interleave(jobs, args.rounds).values()
        harness.print_row(key.removesuffix("_ms"), idle, busy, busy / idle)


if __name__ == "__main__":
    main()
