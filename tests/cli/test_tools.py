"""onnxrun inspect, bench, verify and test."""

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


def test_verify_passes_rounding_and_names_a_step_beyond_it():
    weights = np.random.default_rng(0).normal(size=(64, 64, 3, 3)).astype("f4")
    nodes = [
        tiny.node("Relu", ["x"], ["a"], name="exact"),
        tiny.node("Conv", ["a", "w"], ["b"], name="rounded", pads=[1] * 4),
        tiny.node("Mul", ["b", "scale"], ["c"]),
        tiny.node("Conv", ["c", "w"], ["y"], name="later", pads=[1] * 4),
    ]
    constants = {"w": weights, "scale": np.float32(0.1)}
    model = tiny.save("m.onnx", nodes, {"x": ("f4", [1, 64, 48, 40])}, {"y": None}, constants)
    agreed = report("verify", model)
    assert agreed["ok"] and agreed["compared"] >= 2 and 0 < agreed["largest_error"] < 1e-4
    first = report("verify", model, "--rtol", 0, "--atol", 0, expect=1)["first"]
    assert first["cause"] == "difference" and "rounded" in first["nodes"]


def test_verify_forgives_a_near_tie(onnxrun):
    random = np.random.default_rng(0)
    weights = random.normal(size=(1, 64, 3, 3)) + 1e-6 * random.normal(size=(64, 64, 3, 3))
    nodes = [tiny.node("Conv", ["x", "w"], ["s"], pads=[1] * 4), tiny.node("ArgMax", ["s"], ["y"], axis=1)]
    model = tiny.save(
        "m.onnx", nodes, {"x": ("f4", [1, 64, 48, 40])}, {"y": None}, {"w": weights.astype("f4")}
    )
    onnxrun(model, "--random", "--optimize", "off", "-o", "plain.npy")
    onnxrun(model, "--random", "--expect", "plain.npy", expect=1)
    assert report("verify", model)["compared"] == 2


def test_verify_names_the_first_nan(onnxrun):
    nodes = [
        tiny.node("Softmax", ["x"], ["a"]),
        tiny.node("Sub", ["a", "x"], ["b"]),
        tiny.node("Sqrt", ["b"], ["c"], name="root"),
        tiny.node("Softmax", ["c"], ["y"], name="victim"),
    ]
    model = tiny.save("m.onnx", nodes, {"x": ("f4", [2])}, {"y": None})
    onnxrun("verify", model, "-i", "[-1,-2]")
    text = onnxrun("verify", model, "-i", "[1,2]", expect=1).stdout
    assert "NaN" in text and "root" in text and "victim" not in text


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
