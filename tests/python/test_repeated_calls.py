"""What a session keeps from one call must not decide the next."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.sessions import session_of

BRANCHES = """y = If(c) <
    then_branch = t () => (a) { k = Constant <value_float = 2.0> ()  a = Mul(x, k) },
    else_branch = e () => (b) { m = Constant <value_float = 3.0> ()  b = Mul(x, m) }>"""


def test_branches_that_differ_only_in_constants():
    session = session_of(f"g (bool c, float[n] x) => (y) {{ {BRANCHES} }}")
    x = np.float32([1, 2])
    for condition in [True, False, True, False, False, True]:
        assert_array_equal(session.run(None, {"c": np.array(condition), "x": x})[0], x * (3 - condition))


def test_branches_that_a_size_chooses_between():
    session = session_of(f"""g (float[n] x) => (y) <int64 five = {{5}}> {{
        size = Size(x)  c = Less(size, five)  {BRANCHES} }}""")
    for size in [2, 9, 3, 8, 7, 4]:
        x = np.ones(size, np.float32)
        assert_array_equal(session.run(None, {"x": x})[0], x * (2 if size < 5 else 3))


@pytest.mark.parametrize(
    "draw", ["r = RandomUniformLike(ones)", "r = Dropout(ones, half, yes)"], ids=["random", "dropout"]
)
def test_a_loop_of_constants_draws_anew_on_each_trip_of_another(draw):
    session = session_of(f"""g (int64 trips) => (y)
        <int64 once = {{1}}, int64[1] size = {{64}}, float half = {{0.5}}, bool yes = {{1}}> {{
        ones = Expand(half, size)
        y = Loop(trips, "") <body = outer (int64 i, bool go) => (bool go, float[1, 64] inner) {{
            inner = Loop(once, "") <body = b (int64 j, bool on) => (bool on, float[64] r) {{
                {draw} }}> }}> }}""")
    (y,) = session.run(None, {"trips": np.array(3)})
    assert len({row.tobytes() for row in y}) == 3


def test_what_a_loop_repeats_need_not_fit_in_memory_at_once():
    terms = "".join(
        f"k{i} = Constant <value_float = {i}.0> ()  t{i} = Mul(x, k{i})  s{i + 1} = Max(s{i}, t{i})\n"
        f"n{i} = ReduceMax(s{i + 1})  u{i} = Add(t{i}, n{i})  m{i} = ReduceMin(u{i})\n"
        for i in range(40)
    )
    least = ", ".join(f"m{i}" for i in range(40))
    session = session_of(
        f"""g (int64 trips, float[n] x) => (y, z) {{
        y, z = Loop(trips, "", x) <body = b (int64 i, bool go, s0) => (bool go, s40, m) {{
            {terms} m = Min({least}) }}> }}""",
        memory_limit=150 << 20,
    )
    y, _ = session.run(None, {"trips": np.array(2), "x": np.ones(1 << 20, np.float32)})
    assert (y == 39).all()


COPIES = {
    "Tile": "c = Tile(v, one)",
    "Split": "c = Split <num_outputs = 1> (v)",
    "Pad": "c = Pad(v, zeros)",
    "GatherElements": "c = GatherElements(v, all)",
    "sequence": "s = SequenceConstruct(v)  c = ConcatFromSequence <axis = 0> (s)",
}


def through(copy, result):
    return session_of(f"""g (float16[3] a, float16[3] b) => (y)
        <int64[1] one = {{1}}, int64[2] zeros = {{0, 0}}, int64[3] all = {{0, 1, 2}}> {{
        v = Mul(a, b)  {COPIES[copy]}  y = {result} }}""")


@pytest.mark.parametrize("copy", COPIES)
def test_a_half_equals_its_copy(copy):
    feed = {"a": np.float16([0.1, 0.7, 1.3]), "b": np.float16([0.3, 1.1, 1.7])}
    assert through(copy, "Equal(v, c)").run(None, feed)[0].all()


@pytest.mark.parametrize("copy", sorted(set(COPIES) - {"sequence"}))
def test_a_half_does_not_overflow_in_a_copy(copy):
    a = np.float16([300, 400, 500])
    assert_array_equal(through(copy, "Div(c, b)").run(None, {"a": a, "b": a})[0], a)
