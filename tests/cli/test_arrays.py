"""NumPy's files as they are really saved, and what is done to fit them to a model."""

import io
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.lib import format as npy
from numpy.testing import assert_array_equal
from support import tiny

CUBE = np.arange(24).reshape(2, 3, 4)


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"])
def test_every_type_in_both_byte_orders_and_both_axis_orders(as_read, dtype):
    for order, arrange in (("<", np.ascontiguousarray), (">", np.asfortranarray)):
        np.save("x.npy", arrange(CUBE.astype(np.dtype(dtype).newbyteorder(order))))
        assert_array_equal(as_read("x.npy", dtype=dtype), CUBE.astype(dtype), strict=True)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("shape", [(), (0, 3), (5,)])
def test_versions_and_small_shapes(as_read, version, shape):
    array = np.full(shape, 1.5, "f4")
    with open("x.npy", "wb") as file:
        npy.write_array(file, array, version)
    assert_array_equal(as_read("x.npy"), array, strict=True)


def test_strings(as_read):
    words = np.array([["", "naïve"], ["日本", "🙂 x"]])
    for array in (words, words.astype(">U5"), np.asfortranarray(words), np.char.encode(words, "utf-8")):
        np.save("x.npy", array)
        assert_array_equal(as_read("x.npy", dtype=object), words)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_archives(onnxrun, as_read, save):
    large = np.random.default_rng(0).random(50_000, "f4")
    save("one.npz", large)
    assert_array_equal(as_read("one.npz"), large)
    save("two.npz", right=[1.0, 2.0], left=[5, 5], notes=[0])
    result = onnxrun(tiny.subtracter(), "-i", "two.npz", "-o", "y.npy")
    assert_array_equal(np.load("y.npy"), [4, 3])
    assert '"notes" is not used' in result.stderr
    save("wrong.npz", a=[1], b=[2])
    assert "holds a, b" in onnxrun("subtracter.onnx", "-i", "wrong.npz", expect=4).stderr


@pytest.mark.parametrize(
    ("given", "wanted"), [("f8", "f4"), ("f2", "f4"), ("i8", "f4"), ("i8", "u1"), ("u1", "i8")]
)
def test_conversions_give_one_notice(onnxrun, given, wanted):
    np.save("x.npy", CUBE.astype(given))
    result = onnxrun(tiny.identity(wanted), "-i", "x.npy", "-o", "y.npy")
    assert_array_equal(np.load("y.npy"), CUBE.astype(wanted), strict=True)
    assert result.stderr.count("converted") == 1
    assert onnxrun("identity.onnx", "-i", "x.npy", "-q").stderr == ""


@pytest.mark.parametrize(
    ("array", "wanted", "cause"),
    [
        (np.array([1.0]), "i8", "floats are never rounded"),
        (np.array([1, 256]), "u1", "from 1 to 256, do not all fit"),
        (np.array([-1]), "u8", "do not all fit"),
        (np.array([2**63], "u8"), "i8", "do not all fit"),
        (np.array(["a"]), "f4", "got string[1]"),
        (np.array([{}], object), "f4", "pickled"),
        (np.zeros(2, "c8"), "f4", "complex"),
        (np.zeros(2, [("a", "f4")]), "f4", "structured"),
        (np.zeros(2, "M8[s]"), "f4", "not supported"),
    ],
)
def test_refused_types(onnxrun, array, wanted, cause):
    np.save("x.npy", array)
    message = onnxrun(tiny.identity(wanted), "-i", "x.npy", expect=4).stderr
    assert "x.npy" in message and cause in message


def test_batch_axis_is_added(as_read):
    np.save("x.npy", CUBE)
    assert_array_equal(as_read("x.npy", shape=["batch", 2, 3, 4]), CUBE[None])


def test_layouts(onnxrun, as_read):
    last = np.arange(60).reshape(4, 5, 3)
    np.save("last.npy", last)
    np.save("first.npy", last.transpose(2, 0, 1))
    message = onnxrun(tiny.identity(shape=[1, 3, "h", "w"]), "-i", "last.npy", expect=4).stderr
    assert "float32[1, 3, h, w]" in message and "[4, 5, 3]" in message and "--layout nhwc" in message
    assert_array_equal(
        as_read("last.npy", "--layout", "nhwc", shape=[1, 3, "h", "w"])[0], np.load("first.npy")
    )
    assert_array_equal(as_read("first.npy", "--layout", "nchw", shape=[1, "h", "w", 3])[0], last)
    assert_array_equal(as_read("last.npy", "--layout", "nhwc", shape=[1, "h", "w", 3])[0], last)


@pytest.mark.parametrize(
    ("literal", "dtype", "shape", "expected"),
    [
        ("1.5", "f4", [], 1.5),
        ("-2", "f4", [1], [-2]),
        ("[[1,2], [3,4]]", "i4", [2, 2], [[1, 2], [3, 4]]),
        ("[1,2]", "i8", [1, "n"], [[1, 2]]),
        ("9007199254740993", "i8", [], 9007199254740993),
        ("true", "?", [], True),
        ("nan", "f4", [], np.nan),
        ('["a=b"]', object, [1], ["a=b"]),
    ],
)
def test_literals(as_read, literal, dtype, shape, expected):
    array = as_read(f"x={literal}", dtype=dtype, shape=shape)
    assert array.shape == np.shape(expected)
    assert_array_equal(array, expected)


@pytest.mark.parametrize(
    "literal", ["[[1],[2,3]]", "[1,true]", "[1,]", "[" * 5000 + "]" * 5000], ids=range(4)
)
def test_bad_literals(onnxrun, literal):
    onnxrun(tiny.identity(), "-i", f"x={literal}", expect=4)


def npy_bytes(shape, data=b"", descr="<f4"):
    file = io.BytesIO()
    npy.write_array_header_1_0(file, {"descr": descr, "fortran_order": False, "shape": shape})
    return file.getvalue() + data


def npz_bytes(content, name="x.npy", compression=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", compression) as archive:
        archive.writestr(name, content)
    return file.getvalue()


GOOD = npy_bytes((4,), b"abcdefghijklmnop")
BAD_FILES = {
    "is empty": b"",
    "cut short inside its header": GOOD[:40],
    "needs 16 bytes": GOOD[:-1],
    "needs 4000000000000 bytes": npy_bytes((10**12,)),
    "too large": npy_bytes((2**40, 2**40)),
    "negative": npy_bytes((-1,)),
    "rank": npy_bytes((1,) * 40, bytes(4)),
    "not supported": npy_bytes((10**12,), descr="<U0"),
    "malformed": GOOD.replace(b"'shape'", b"'shapes"),
    "version 9": GOOD[:6] + b"\x09" + GOOD[7:],
    "not an npy, npz": b"1,2,3\n",
    "pickle": b"\x80\x04K\x01.",
    "damaged or cut short": npz_bytes(GOOD)[:-30],
    "the file holds 0": npz_bytes(npy_bytes((10**12,))),
    "more than its header says": npz_bytes(GOOD + bytes(1 << 20)),
    "not an npz": npz_bytes(b"", "archive/data.pkl"),
    "is damaged": npz_bytes(GOOD, compression=zipfile.ZIP_STORED).replace(b"abcd", b"dcba"),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_bad_files(onnxrun, cause):
    Path("x.npy").write_bytes(BAD_FILES[cause])
    message = onnxrun(tiny.identity(), "-i", "x.npy", expect=4).stderr
    assert "x.npy" in message and cause in message


def test_archive_is_measured_before_it_is_unpacked(onnxrun):
    np.savez_compressed("x.npz", x=np.zeros(17 << 20, "f4"))
    assert "unpacks to 68" in onnxrun(tiny.identity(), "-i", "x.npz", "--memory-limit", "8M", expect=5).stderr
    assert (
        "wants float32[4]"
        in onnxrun(tiny.identity(shape=[4]), "-i", "x.npz", "--memory-limit", "8M", expect=4).stderr
    )
