"""onnxrun run: naming inputs and outputs, what is printed, and how it ends."""

import io
import json
import os
import resource
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal
from onnx import numpy_helper
from support import program, tiny


def outputs(*args):
    return json.loads(program.run(*args, "--json").stdout, parse_constant=pytest.fail)["outputs"]


def test_summary(onnxrun):
    assert onnxrun(tiny.doubler(), "-i", "x=[1,2,4.5]").stdout.splitlines() == [
        "y  float32[3]  min 2  max 9  mean 5  sum 15",
        "  [2, 4, 9]",
        "total  float32[]  15",
    ]
    assert os.listdir() == ["doubler.onnx"]
    figures = {"min": 2, "max": 9, "mean": 5, "sum": 15, "values": [2, 4, 9]}
    assert (
        outputs("run", "doubler.onnx", "-i", "x=[1,2,4.5]")[0]
        == {"name": "y", "dtype": "float32", "shape": [3]} | figures
    )
    assert "values" not in outputs("doubler.onnx", "--random", "--dim", "n=17")[0]


def test_json_of_awkward_values():
    np.save("x.npy", np.array([1, np.nan, np.inf], "f4"))
    (y,) = outputs(tiny.identity(), "-i", "x.npy")
    assert (y["values"], y["min"], y["sum"]) == ([1, None, None], None, None)
    (y,) = outputs(tiny.identity("i8"), "-i", f"x=[{2**62 + 1}, 1]")
    assert (y["max"], y["sum"]) == (2**62 + 1, 2**62 + 2)
    (y,) = outputs(tiny.identity("i8"), "-i", "x=[]")
    assert (y["min"], y["mean"], y["sum"], y["values"]) == (None, None, 0, [])


def test_inputs_by_name_and_by_order(onnxrun):
    model = tiny.subtracter()
    os.mkdir("lr=0.1")
    np.save("lr=0.1/a=b.npy", [5.0])
    np.save("c=d.npy", [3.0])
    assert outputs(model, "-i", "lr=0.1/a=b.npy", "-i", "c=d.npy")[0]["values"] == [2]
    assert outputs(model, "-i", "lr=0.1/a=b.npy", "--input=left=c=d.npy")[0]["values"] == [-2]
    onnxrun(model, "--random", "-o", "lr=0.1/y=1.npy", "-o", "/inner/gap=e=f.npy")
    assert_array_equal(np.load("lr=0.1/y=1.npy"), -np.load("e=f.npy"))


@pytest.mark.parametrize(
    ("args", "code", "message"),
    [
        ("-i left=1", 4, 'input "right" is missing'),
        ("-i rihgt=1", 4, "did you mean right?"),
        ("-i 1 -i 2 -i 3", 4, "too many"),
        ("-i left=1 -i left=2", 4, "twice"),
        ("-i absent.npy", 4, "absent.npy"),
        ("-i left=[[1]] -i right=1", 4, "wants float32[n], but got float32[1, 1]"),
        ("--random --dim m=2", 2, 'no free dimension "m"'),
        ("--random -o z=z.npy", 2, 'value "z"'),
        ("--random -o y.txt", 2, ".npy"),
        ("--random -o a.npy -o b.npy", 2, "no output is left"),
        ("--random -o y=a.npy -o left=a.npy", 2, "two outputs"),
        ("--random -o - --json", 2, "standard output"),
        ("--random -o absent/y.npy", 5, "absent/"),
        ("--random -o /dev/full", 5, "No space left"),
        ("--random --dim n=100000000 --memory-limit 1M", 5, "limit"),
    ],
)
def test_mistakes(onnxrun, args, code, message):
    result = onnxrun(tiny.subtracter(), *args.split(), expect=code)
    assert message in result.stderr and result.stdout == ""
    assert os.listdir() == ["subtracter.onnx"]


def test_output_formats(onnxrun):
    x = np.array([[1.5, -2], [0.1, 1e-20]], "f4")
    onnx.save_tensor(numpy_helper.from_array(x), "x.pb")
    paths = ["y=y.npy", "y=y.pb", "y=y.csv", "all.npz", "folder/deep/"]
    onnxrun(tiny.identity(), "-i", "x.pb", *(f"--output={path}" for path in paths))
    pb = numpy_helper.to_array(onnx.load_tensor("y.pb"))
    csv = np.loadtxt("y.csv", "f4", delimiter=",")
    for array in (np.load("y.npy"), pb, csv, np.load("all.npz")["y"], np.load("folder/deep/y.npy")):
        assert_array_equal(array, x, strict=True)


def test_types_that_numpy_lacks_are_widened(onnxrun):
    cast = tiny.node("Cast", ["x"], ["y"], to=onnx.TensorProto.BFLOAT16)
    onnxrun(tiny.save("m.onnx", [cast], {"x": ("f4", [1])}, {"y": None}), "-i", "1.5", "-o", "y.npy")
    assert_array_equal(np.load("y.npy"), np.array([1.5], "f4"), strict=True)


def test_sequences(onnxrun):
    tiny.save("m.onnx", [tiny.node("SequenceConstruct", ["x", "x"], ["s"])], {"x": ("f4", [1])}, {"s": None})
    (sequence,) = outputs("m.onnx", "-i", "7", "-o", "s.npz", "-o", "s.pb")
    assert [element["values"] for element in sequence["elements"]] == [[7], [7]]
    assert list(np.load("s.npz")) == ["s.0", "s.1"]
    assert ".pb" in onnxrun("m.onnx", "-i", "7", "-o", "s.npy", expect=2).stderr


def test_intermediate_value(onnxrun):
    onnxrun(tiny.subtracter(), "-i", "5", "-i", "3", "-o", "/inner/gap=gap.npy", "--expect", "y=[2]")
    assert_array_equal(np.load("gap.npy"), [-2])


def test_names_stay_text(onnxrun):
    names = ["../up", "/layer1/Conv_output_0", "_layer1/Conv_output_0", 'a"\x1b[31m\n\\']
    tiny.save(
        "m.onnx",
        [tiny.node("Neg", ["x"], [name]) for name in names],
        {"x": ("f4", [1])},
        dict.fromkeys(names),
    )
    result = onnxrun("m.onnx", "-i", "1", "-o", "out/", "-o", "all.npz")
    assert "\x1b" not in result.stdout and len(result.stdout.splitlines()) == 4
    assert sorted(os.listdir()) == ["all.npz", "m.onnx", "out"] and len(os.listdir("out")) == 4
    assert list(np.load("all.npz")) == names
    assert [output["name"] for output in outputs("m.onnx", "-i", "1")] == names


def test_pipes(onnxrun):
    file = io.BytesIO()
    np.save(file, np.arange(100_000, dtype="f4"))
    result = onnxrun(tiny.doubler(), "-i", "-", "-o", "-", stdin=file.getvalue())
    assert_array_equal(np.load(io.BytesIO(result.stdout)), 2 * np.arange(100_000))


def test_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run(
        [program.PROGRAM, tiny.doubler(), "--random"], stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert result.returncode == 5 and b"error" not in result.stderr


def test_expect(onnxrun):
    model = tiny.doubler()
    np.savez("right.npz", total=12.0, y=[2, 4, 6.001])
    np.save("wrong.npy", [2.1, 4, 7])
    assert "y matches" in onnxrun(model, "-i", "[1,2,3]", "--expect", "right.npz").stdout
    onnxrun(model, "-i", "[1,2,3]", "--expect", "right.npz", "--rtol", 0, expect=1)
    report = onnxrun(model, "-i", "[1,2,3]", "--expect", "wrong.npy", expect=1).stdout
    assert "2 of 3 elements differ; the worst, at [2], is 6 but should be 7" in report
    onnxrun(model, "-i", "[1,2,3]", "--expect", "wrong.npy", "--atol", 1)
    result = onnxrun(model, "-i", "[1,2]", "--expect", "wrong.npy", "--json", expect=1)
    assert "expected float32[3]" in json.loads(result.stdout)["comparisons"][0]["error"]


def test_random_inputs():
    model = tiny.subtracter()
    first, again, other = (outputs(model, "--random", "--dim", "n=4", "--seed", seed) for seed in (1, 1, 2))
    assert first == again != other
    assert outputs(model, "--random", "-i", "[1,2,3]")[0]["shape"] == [3]
    assert outputs(tiny.identity(shape=[None, 2]), "--random", "--dim", "x:0=5")[0]["shape"] == [5, 2]


def test_top_classes(onnxrun):
    Path("labels.txt").write_bytes("\ufefftabby cat\r\n\r\ndog \r\nçat\r\n\r\n".encode())
    args = [tiny.identity(), "-i", "[[0.5,0.25,2]]", "--top", 2, "--labels", "labels.txt"]
    assert [(entry["index"], entry["label"]) for entry in outputs(*args)[0]["top"]] == [
        (2, "çat"),
        (0, "tabby cat"),
    ]
    assert onnxrun(*args).stdout.splitlines()[-1].split() == ["0", "0.5", "tabby", "cat"]
    assert "3 labels" in onnxrun("identity.onnx", "-i", "[1,2]", "--labels", "labels.txt", expect=4).stderr


def test_no_output_overwrites_an_input(onnxrun):
    np.save("x.npy", [1.0])
    onnxrun(tiny.doubler(), "-i", "x.npy", "-o", "./x.npy", expect=2)
    assert np.load("x.npy") == 1


@pytest.mark.parametrize("path", ["y.npy", "y.npz", "y.csv", "y.png"])
def test_failed_write_keeps_the_old_file(onnxrun, path):
    Path(path).write_text("old")
    model = tiny.identity(shape=[3, 99, 99])

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    assert path in onnxrun(model, "--random", "-o", path, expect=5, preexec_fn=limit_files).stderr
    assert Path(path).read_text() == "old" and sorted(os.listdir()) == [model, path]


def test_timeout_stops_a_loop(onnxrun):
    assert outputs(tiny.counting_loop(), "-i", 3, "--timeout", 60)[0]["values"] == [3]
    assert "timed out" in onnxrun("loop.onnx", "-i", 2**62, "--timeout", 0.1, expect=5, timeout=30).stderr


def test_timeout_stops_a_long_kernel(onnxrun):
    ports = {"x": ("f4", [1, 1, 3000, 3000]), "w": ("f4", [1, 1, 1500, 1500])}
    tiny.save("m.onnx", [tiny.node("Conv", ["x", "w"], ["y"])], ports, {"y": None})
    assert "timed out" in onnxrun("m.onnx", "--random", "--timeout", 0.1, expect=5, timeout=30).stderr


@pytest.mark.parametrize(
    ("args", "victim"),
    [
        ("bench m.onnx -i x.npy --trace x.npy", "x.npy"),
        ("bench m.onnx -i x.npy --trace ./m.onnx", "m.onnx"),
        ("bench m.onnx -i x.npy --trace w.npy", "w.npy"),
        ("m.onnx -i x.npy -o w.npy", "w.npy"),
        ("m.onnx -i x.npy --labels x.csv -o x.csv", "x.csv"),
        ("batch m.onnx -i x.npy --labels x.npz -o .", "x.npz"),
    ],
)
def test_nothing_that_is_read_is_overwritten(onnxrun, args, victim):
    tiny.save(
        "m.onnx",
        [tiny.node("Mul", ["x", "w"], ["y"])],
        {"x": ("f4", [1])},
        {"y": None},
        {"w": np.ones(1, "f4")},
    )
    onnx.save(onnx.load("m.onnx"), "m.onnx", save_as_external_data=True, location="w.npy", size_threshold=0)
    np.save("x.npy", [1.0])
    for labels in ("x.csv", "x.npz"):
        Path(labels).write_text("cat\n")
    before = Path(victim).read_bytes()
    result = onnxrun(*args.split(), expect=None)
    assert Path(victim).read_bytes() == before and "overwrite" in result.stdout + result.stderr


def test_output_goes_through_a_link(onnxrun):
    os.mkdir("far")
    np.save("far/old.npy", [0.0])
    os.symlink("old.npy", "far/near.npy")
    os.symlink("far/near.npy", "y.npy")
    os.symlink("far/new.npy", "total.npy")
    onnxrun(tiny.doubler(), "-i", "[1]", "-o", "y.npy", "-o", "total.npy")
    assert np.load("far/old.npy") == np.load("far/new.npy") == 2 and len(os.listdir("far")) == 3
    assert os.path.islink("y.npy") and os.path.islink("total.npy")
    os.symlink("loop.npy", "loop.npy")
    assert "links" in onnxrun("doubler.onnx", "-i", "[1]", "-o", "loop.npy", expect=5).stderr


def test_brackets_reach_the_program_as_they_are(onnxrun):
    assert outputs(tiny.identity(), "-i", "[[7700]]")[0]["values"] == [7700]
    onnxrun("identity.onnx", "-i", "x=[[11]]", "--expect", "[[11]]")
    np.save("x.npy", [3.0])
    for name in ("[[aabb]]", "[a,b]"):
        Path(name).write_bytes(Path("x.npy").read_bytes())
        assert name in onnxrun("batch", "identity.onnx", name).stdout


def test_expect_compares_in_the_wider_type(onnxrun):
    np.save("x.npy", np.array([np.inf, 2048], "f2"))
    for expected, code in (("[90000,2048]", 1), ("x.npy", 0)):
        onnxrun(tiny.identity("f2"), "-i", "x.npy", "--expect", f"y={expected}", expect=code)
    onnxrun("identity.onnx", "-i", "2048", "--expect", "2049", "--rtol", 0, expect=1)


def test_all_values(onnxrun):
    values = list(range(40))
    np.save("x.npy", np.array([values], "f4"))
    args = [tiny.identity(shape=["batch", 40]), "-i", "x.npy", "--values"]
    assert outputs(*args)[0]["values"] == values and str(values) in onnxrun(*args).stdout
    header, row = (line.split(",")[3:] for line in onnxrun("batch", *args, "--csv").stdout.splitlines())
    assert header == [f"y.{index}" for index in values] and list(map(int, row)) == values
    varying = onnxrun("batch", tiny.doubler(), "-i", "x=[1,2]", "--values", "--csv").stdout
    assert varying.splitlines() == ["item,ok,error,y.values,total", '"[1,2]",true,,"[2, 4]",6']
