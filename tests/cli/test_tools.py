"""onnxrun inspect, bench and test."""

import json
from pathlib import Path

import numpy as np
from support import program, tiny
from support.cases import Cases

SIZE = ["--dim", "height=32", "--dim", "width=40"]


def report(*args, **options):
    return json.loads(program.run(*args, "--json", **options).stdout)


def test_inspect(onnxrun):
    model = tiny.classifier()
    facts = report("inspect", model)
    assert facts["inputs"] == [{"name": "image", "dtype": "float32", "shape": [1, 3, "height", "width"]}]
    assert facts["operators"] == {"Conv": 1, "ReduceMean": 2, "Relu": 1} and facts["opsets"] == {
        "ai.onnx": 21
    }
    assert facts["weight_bytes"] == 270 * 4 + 3 * 8 and facts["unsupported"] == []
    assert "float32[1, 3, height, width]" in onnxrun("inspect", model).stdout


def test_inspect_plan(onnxrun):
    plan = report("inspect", tiny.classifier(), "--plan", *SIZE)
    assert any({"conv", "relu"} <= set(step["nodes"]) and step["kernel"] for step in plan["steps"])
    assert plan["arena_bytes"] >= plan["live_peak_bytes"] >= 10 * 8 * 10 * 4
    assert "relu" in onnxrun("inspect", "model.onnx", "--plan", *SIZE).stdout


def test_inspect_plan_counts_tasks(onnxrun):
    def most_tasks(height):
        plan = report("inspect", tiny.classifier(), "--plan", "--dim", f"height={height}", *wide)
        return max(step["tasks"] for step in plan["steps"])

    wide = ["--dim", "width=512", "--threads", 8]
    assert 1 <= most_tasks(4) < most_tasks(512) >= 8
    assert "tasks" in onnxrun("inspect", "model.onnx", "--plan", *SIZE, "--threads", 2).stdout
    assert "tasks" not in report("inspect", "model.onnx", "--plan", *SIZE)["steps"][0]


def test_inspect_lists_all_that_is_unsupported(onnxrun):
    nodes = [tiny.node("Frob", ["x"], ["a"]), tiny.node("Twiddle", ["a"], ["y"])]
    model = tiny.save("m.onnx", nodes, {"x": ("f4", [1])}, {"y": None})
    assert [line.split()[0] for line in report("inspect", model, expect=3)["unsupported"]] == [
        "Frob",
        "Twiddle",
    ]


def test_dot_escapes_names(onnxrun):
    model = tiny.save(
        "m.onnx", [tiny.node("Neg", ["x"], ["y"], name='a"];\\\n')], {"x": ("f4", [1])}, {"y": None}
    )
    dot = onnxrun("inspect", model, "--dot").stdout
    assert r'label="Neg\na\"];\\\\x0a"' in dot and "input0 -> node0" in dot and "node0 -> output0" in dot


def test_bench(onnxrun):
    model = tiny.classifier()
    result = report("bench", model, *SIZE, "--runs", 4, "--profile", "--trace", "trace.json")
    assert 0 < result["min_ms"] <= result["median_ms"] <= result["p90_ms"]
    assert min(result["load_ms"], result["first_run_ms"], result["peak_rss_mib"]) > 0
    assert sum(kernel["steps"] for kernel in result["kernels"]) == len(result["steps"])
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert len(events) == 4 * len(result["steps"]) and {event["ph"] for event in events} == {"X"}
    assert "GFLOPS" in onnxrun("bench", model, *SIZE, "--runs", 1, "--profile").stdout


def test_bench_draws_a_size_for_each_run(onnxrun):
    # The model fails at one size, which shows whether that was drawn.
    nodes = [tiny.node("Shape", ["x"], ["n"]), tiny.node("Gather", ["known", "n"], ["y"])]
    model = tiny.save("m.onnx", nodes, {"x": ("f4", ["length"])}, {"y": None}, {"known": np.zeros(9)})
    assert report("bench", model, "--vary", "length=3:8", "--runs", 200, "--profile")["mean_ms"] > 0
    assert "range" in onnxrun("bench", model, "--vary", "length=3:9", "--runs", 200, expect=None).stderr
    for wrong in ("width=1:2", "length=2:1", "length=2"):
        assert "--vary" in onnxrun("bench", model, "--vary", wrong, expect=2).stderr
    assert "is given" in onnxrun("bench", model, "--vary", "length=1:2", "-i", "[1]", expect=2).stderr


def test_test_reports_each_failure_and_goes_on(onnxrun):
    cases, x = Cases("cases"), np.array([1, 2], "f4")
    cases.add("Neg", [x], [x])
    cases.add("Frob", [x], [x])
    cases.add("Neg", [x], [-x.astype("f8")])
    (cases.add("Neg", [x], [-x]) / "test_data_set_0" / "output_0.pb").unlink()
    good = cases.add("Neg", [x], [-x])
    lines = onnxrun("test", "cases", "-v", expect=1).stdout.splitlines()
    for line, part in zip(
        lines,
        ["2 of 2 elements", "Frob", "float64", "0 output files", "ok", "1 passed, 4 failed"],
        strict=True,
    ):
        assert part in line
    assert [case["ok"] for case in report("test", "cases", expect=1)["cases"]] == [False] * 4 + [True]
    assert onnxrun("test", good).stdout == "1 passed, 0 failed\n"
    onnxrun("test", good / "test_data_set_0", expect=4)


def test_test_matches_inputs_by_name(onnxrun):
    data = Cases("cases").add("Sub", [np.float32(5), np.float32(3)], [np.float32(2)]) / "test_data_set_0"
    (data / "input_0.pb").rename(data / "input_2.pb")
    onnxrun("test", "cases")
