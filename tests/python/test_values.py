"""What goes into a run and what comes out."""

import ml_dtypes
import numpy as np
import onnxrun
import pytest
from numpy.testing import assert_array_equal
from support.sessions import ADD, session_of

X = np.float32([1, -2, 3])


def identity(type_text):
    session = session_of(f"g ({type_text} x) => ({type_text} y) {{ y = Identity(x) }}")
    return lambda value: session.run(None, {"x": value})[0]


@pytest.mark.parametrize(
    "name, dtype",
    [
        ("bool", bool),
        ("int64", np.longlong),
        ("uint16", np.uint16),
        ("float16", np.float16),
        ("double", float),
    ]
    + [("bfloat16", ml_dtypes.bfloat16), ("float8e5m2", ml_dtypes.float8_e5m2)],
)
def test_each_type_comes_back(name, dtype):
    given = np.array([[0, 1], [1, 1]], dtype)
    assert_array_equal(identity(f"{name}[a, b]")(given), given, strict=True)


def test_narrow_integers_keep_their_sign():
    session = session_of("g (int4[n] x) => (y) { y = Cast<to = 1>(x) }")
    assert_array_equal(session.run(None, {"x": np.array([-3, 7], ml_dtypes.int4)})[0], [-3, 7])


class OnlyDlpack:
    def __dlpack__(self, **keywords):
        return X.__dlpack__(**keywords)

    def __dlpack_device__(self):
        return X.__dlpack_device__()


UNALIGNED = np.frombuffer(b"\0" + X.tobytes(), np.float32, offset=1)


@pytest.mark.parametrize(
    "given", [np.repeat(X, 2)[::2], X.astype(">f4"), UNALIGNED, [1, -2, 3], OnlyDlpack()]
)
def test_any_layout_of_an_input_is_read(given):
    assert_array_equal(identity("float[n]")(given), X, strict=True)


def test_scalars_and_empty_arrays():
    for given in 7, np.int64(7), np.array(7), np.array([7]):
        assert_array_equal(identity("int64")(given), np.array(7), strict=True)
    assert identity("float[a, b]")(np.zeros((0, 2), np.float32)).shape == (0, 2)


def test_strings():
    for given in np.array(["é", ""]), np.array(["é", ""], object), np.array(["é".encode(), b""]), ["é", ""]:
        assert_array_equal(identity("string[n]")(given), np.array(["é", ""], object), strict=True)
    assert identity("string[n]")([b"\xff"])[0].encode(errors="surrogateescape") == b"\xff"


def test_sequences_and_optionals():
    assert [item.tolist() for item in identity("seq(float[n])")([X, X[:1]])] == [[1, -2, 3], [1]]
    assert identity("seq(float[n])")([]) == []
    assert identity("optional(float[n])")(None) is None
    assert_array_equal(identity("optional(float[n])")(X), X)


def test_maps():
    session = session_of("""g (map(string, float) x) => (seq(map(int64, float)) y) {
        v = ai.onnx.ml.DictVectorizer<string_vocabulary = ["a", "b"]>(x)
        y = ai.onnx.ml.ZipMap<classlabels_int64s = [7, 3]>(v) }""")
    assert session.get_outputs()[0].type == "seq(map(int64,tensor(float)))"
    assert session.run(None, {"x": {"b": 2.5}}) == [[{7: 0, 3: 2.5}]]
    assert session.run(None, {"x": {}}) == [[{7: 0, 3: 0}]]


def test_writing_to_an_output_changes_nothing_else():
    session = session_of("""g (float[3] x) => (a, b, c, d) <float[3] w = {4, 5, 6}> {
        a = Identity(w)  b = Identity(x)  c = Neg(x)  d = Identity(c) }""")
    given = session.run(["c"], {"x": -X})[0]
    for _ in range(2):
        outputs = session.run(None, {"x": given})
        for output, expected in zip(outputs, [[4, 5, 6], X, -X, -X], strict=True):
            assert_array_equal(output, expected)
            output[:] = 0


def test_an_output_is_the_engines_memory_and_outlives_the_session():
    (y,) = session_of(ADD).run(None, {"a": X, "b": X})
    assert not y.flags.owndata and np.from_dlpack(y).tolist() == [2, 0, 6]


@pytest.mark.parametrize(
    "feed, words",
    [
        ({"b": X.astype(float)}, r"wants float32\[n\], but got float64\[3\]"),
        ({"b": X[None]}, r"but got float32\[1, 3\]"),
        ({}, '"b" is missing'),
        ({"b": X, "c": X}, 'no input "c"'),
        ({"b": X, "": X}, "needs a name"),
        ({"b": X, 3: X}, "expected a string"),
        ({"b": None}, "but got none"),
        ({"b": object()}, '"b": a object is not an array'),
        ({"b": {"k": 1}}, "not an array"),
        ({"b": [[1], [2, 3]]}, 'input "b"'),
        ({"b": X.astype(complex)}, "complex128"),
        ({"b": np.zeros(3, "f4,f4")}, "not supported"),
        ({"b": np.array(["x"])}, "but got string"),
        ({"b": X[:2]}, '"n" is 3 in input "a" but 2'),
    ],
)
def test_wrong_inputs_are_named(feed, words):
    with pytest.raises(onnxrun.InvalidArgument, match=words):
        session_of(ADD).run(None, {"a": X} | feed)


def test_a_list_is_never_truncated_to_integers():
    with pytest.raises(onnxrun.InvalidArgument, match="but got float64"):
        identity("int64[n]")([1.5])
