"""Times onnxrun beside ONNX Runtime and OpenVINO, in float32, on equal threads, taking turns."""

import statistics
import time
from functools import partial
from pathlib import Path

import numpy as np

from scripts.bench import chart, harness, peers

SECONDS_PER_TURN = 0.3
QUICK_WORK_ROUNDS = 4  # times as many, since a short turn is more easily spoilt by a noisy moment


def time_peer(run: peers.Run, inputs: dict[str, np.ndarray], runs: int) -> float:
    """Like `onnxrun bench`: the median of the runs that follow an untimed one."""
    times = []
    for _ in range(1 + runs):
        start = time.perf_counter()
        run(inputs)
        times.append(1000 * (time.perf_counter() - start))
    time.sleep(0.1)  # its threads spin for a while, which would slow the next engine
    return statistics.median(times[1:])


def compare(folder: Path, name: str, threads: int, rounds: int) -> dict[str, float]:
    model, input_file = harness.network_files(folder, name)
    inputs = dict(np.load(input_file))
    given = (model, "--input", input_file, "--threads", threads)

    kernels = {step["kernel"] for step in harness.onnxrun("inspect", *given, "--plan")["steps"]}
    if slow := [kernel for kernel in kernels if kernel.startswith("onednn") and "ref" in kernel]:
        raise SystemExit(f"{name} uses oneDNN's reference kernels: {slow}")

    def time_onnxrun(runs: int) -> float:
        return harness.onnxrun("bench", *given, "--runs", runs)["median_ms"]

    ms = time_onnxrun(1)
    runs = max(1, int(1000 * SECONDS_PER_TURN / ms))
    jobs = {
        "onnxrun": partial(time_onnxrun, runs),
        "ONNX Runtime": partial(time_peer, peers.load_onnxruntime(model, threads), inputs, runs),
        "OpenVINO": partial(time_peer, peers.load_openvino(model, threads, inputs), inputs, runs),
    }
    return harness.interleave(jobs, rounds * (QUICK_WORK_ROUNDS if ms < 1000 else 1))


def main() -> None:
    parser = harness.parser_for(__doc__, harness.NETWORKS)
    parser.add_argument("--chart", type=Path, help="also draws the results in this picture")
    args = parser.parse_args()

    print(f"{harness.describe_machine()}; {peers.versions()}; {args.threads} threads")
    harness.print_header("Work", "onnxrun, ms", "ONNX Runtime, ms", "OpenVINO, ms", "Speed-up on the faster")
    ratios = {}
    for name in args.only:
        ms, title = compare(args.folder, name, args.threads, args.rounds), harness.NETWORKS[name]
        ratios[title] = min(ms["ONNX Runtime"], ms["OpenVINO"]) / ms["onnxrun"]
        harness.print_row(title, *ms.values(), ratios[title])
    if args.chart:
        chart.draw({"float32": ratios}, args.chart)


if __name__ == "__main__":
    main()
