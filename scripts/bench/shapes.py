"""Times work whose shapes change on every call: sentences, text lines, decoding and loops."""

import argparse
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.parser

from scripts.bench import harness

Inputs = dict[str, Any]

ITEMS = 32
TOKENS = 64
GROWING_LOOP = """<ir_version: 10, opset_import: ["": 21]>
grow (int64 trips, float[1, 64] row) => (float[n, 64] rows) {
  rows = Loop(trips, "", row) <body = trip (int64 i, bool go, float[m, 64] before)
      => (bool on, float[k, 64] after) {
    on = Identity(go)
    after = Concat <axis = 0> (before, row)
  }>
}"""


def with_length(inputs: Inputs, length: int) -> Inputs:
    return {name: np.resize(value, (*value.shape[:-1], length)) for name, value in inputs.items()}


def with_cache(inputs: Inputs, length: int) -> Inputs:
    cache = {
        name: np.resize(value, (*value.shape[:2], length, value.shape[3]))
        for name, value in inputs.items()
        if name.startswith("past")
    }
    return inputs | cache | {"attention_mask": np.ones((1, length + 1), np.int64)}


VARYING: dict[str, tuple[Callable[[Inputs, int], Inputs], range]] = {
    "minilm-int8": (with_length, range(18, 18 + 3 * ITEMS, 3)),
    "smollm-int8-decode": (with_cache, range(49, 49 + ITEMS)),
    "ocr-rec": (with_length, range(232, 232 + 16 * ITEMS, 16)),
}


def seconds_for(*command: object) -> float:
    start = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
    return time.perf_counter() - start


def varying_over_fixed(folder: Path, threads: int, rounds: int) -> float:
    """A batch of different sizes over one of their mean size, each less a batch of one item."""
    resize, sizes = VARYING[folder.name]
    inputs, mean = dict(np.load(folder / "inputs.npz")), round(np.mean(sizes))
    shuffled: list[int] = np.random.default_rng(0).permutation(sizes).tolist()
    jobs = {}
    with tempfile.TemporaryDirectory() as scratch:
        for job, lengths in {"start": [], "fixed": [mean] * ITEMS, "varying": shuffled}.items():
            (items := Path(scratch, job)).mkdir()
            for index, length in enumerate([mean, *lengths]):
                np.savez(items / f"{index:02}.npz", **resize(inputs, length))
            flags = ["--input", items, "--threads", threads, "--jobs", 1]
            jobs[job] = partial(seconds_for, harness.PROGRAM, "batch", folder / "model.onnx", *flags)
        seconds = harness.interleave(jobs, rounds)
    return (seconds["varying"] - seconds["start"]) / (seconds["fixed"] - seconds["start"])


def sessions_of(model: Path | bytes, threads: int) -> dict[str, Any]:
    import onnxrun
    import onnxruntime

    sessions = {}
    for name, module in {"onnxrun": onnxrun, "ONNX Runtime": onnxruntime}.items():
        options = module.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.force_spinning_stop", "1")
        sessions[name] = module.InferenceSession(model, options)
    return sessions


def decode(session: Any, inputs: Inputs) -> list[int]:
    """Greedy tokens, with each `present` fed back as `past`."""
    names = [output.name.replace("present", "past_key_values") for output in session.get_outputs()]
    feed, tokens = dict(inputs), []
    for _ in range(TOKENS):
        feed |= dict(zip(names, session.run(None, feed), strict=True))
        tokens.append(int(feed.pop("logits")[0, -1].argmax()))
        feed["input_ids"] = np.array([tokens[-1:]])
        feed["attention_mask"] = np.ones((1, feed["attention_mask"].shape[1] + 1), np.int64)
        if "position_ids" in feed:
            feed["position_ids"] = feed["position_ids"] + 1
    return tokens


def transcribe(session: Any, inputs: Inputs) -> list[int]:
    """Whisper's merged decoder. The encoder's cache is made by the first step alone."""
    names = [output.name.replace("present", "past_key_values") for output in session.get_outputs()]
    feed, tokens = dict(inputs), []
    for step in range(TOKENS):
        results = dict(zip(names, session.run(None, feed), strict=True))
        tokens.append(int(results.pop("logits")[0, -1].argmax()))
        feed |= {name: value for name, value in results.items() if step == 0 or ".decoder." in name}
        feed |= {"input_ids": np.array([tokens[-1:]]), "use_cache_branch": np.array([True])}
        if "cache_position" in feed:
            feed["cache_position"] = feed["cache_position"][-1:] + 1
    return tokens


DECODERS = {
    "smollm-optimum-decode": decode,
    "smollm-genai-int4-decode": decode,
    "whisper-merged-first": transcribe,
}


def race(title: str, sessions: dict[str, Any], work: Callable[[Any], Any], rounds: int) -> None:
    def milliseconds(session: Any) -> float:
        start = time.perf_counter()
        work(session)
        return 1000 * (time.perf_counter() - start)

    ours, theirs = (work(session) for session in sessions.values())
    ms = harness.interleave(
        {name: partial(milliseconds, session) for name, session in sessions.items()}, rounds
    )
    same = "yes" if np.array_equal(ours, theirs) else "no"
    harness.print_row(title, *ms.values(), ms["ONNX Runtime"] / ms["onnxrun"], same)


def main() -> None:
    parts = [*VARYING, *DECODERS, "loop"]
    parser = harness.parser_for(__doc__, parts)
    args: argparse.Namespace = parser.parse_args()
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    print(harness.describe_machine())

    harness.print_header(f"{ITEMS} sizes", "Over as many of their mean")
    for name in filter(args.only.__contains__, VARYING):
        harness.print_row(name, varying_over_fixed(args.folder / name, args.threads, args.rounds))

    harness.print_header("Work", "onnxrun, ms", "ONNX Runtime, ms", "Speed-up", "Same result")
    for name in filter(args.only.__contains__, DECODERS):
        inputs = dict(np.load(args.folder / name / "inputs.npz"))
        sessions = sessions_of(args.folder / name / "model.onnx", args.threads)
        race(f"{name}, {TOKENS} tokens", sessions, partial(DECODERS[name], inputs=inputs), args.rounds)
    if "loop" in args.only:
        sessions = sessions_of(onnx.parser.parse_model(GROWING_LOOP).SerializeToString(), args.threads)
        for trips in (100, 2000):
            feed = {"trips": np.array(trips), "row": np.ones((1, 64), np.float32)}
            race(f"A Loop that grows, {trips} trips", sessions, partial(run, feed=feed), 4 * args.rounds)


def run(session: Any, feed: Inputs) -> Any:
    return session.run(None, feed)


if __name__ == "__main__":
    main()
