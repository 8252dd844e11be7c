"""If, Loop, Scan, sequences and optionals."""

import numpy as np
import pytest
from onnx import helper, parser
from support.arrays import ints
from support.cases import Cases, refusal

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
ROW = X[0, 0]


def add(cases, text, inputs, opset=21, **expected):
    """A case whose nodes are written in ONNX's text format."""
    nodes = parser.parse_graph(f"g () => () {{ {text} }}").node
    return cases.add_graph(nodes, inputs, expected, opset=opset)


def test_if_runs_only_the_chosen_branch(tmp_path):
    cases = Cases(tmp_path)
    text = """y = If (c) <
        then_branch = t () => (a) { a = Gather (x, i) },
        else_branch = e () => (b) { b = Neg (x) }>"""
    add(cases, text, {"c": np.array([True]), "x": X, "i": np.array(1)}, y=X[1])
    add(cases, text, {"c": np.array(False), "x": X, "i": np.array(9)}, y=-X)
    cases.check()


def summing_loop(operands, declared="float[4]"):
    """Adds the outer `x` to a sum in each trip, and asks to stop after the third."""
    return f"""total, history = Loop ({operands}, x) <
        body = b (i, go, sum) => (more, next, {declared} seen) {{
        two = Constant <value_int = 2> ()
        more = Less (i, two)
        next = Add (sum, x)
        seen = Identity (sum) }}>"""


def test_loop_limits(tmp_path):
    cases = Cases(tmp_path)
    limits = [(2, True, 2), (9, True, 3), (None, True, 3), (5, None, 3), (None, None, 3), (9, False, 0)]
    for limit, condition, trips in limits:
        given = {name: np.array(v) for name, v in {"n": limit, "c": condition}.items() if v is not None}
        operands = ", ".join(name if name in given else '""' for name in "nc")
        history = ROW * np.arange(1, trips + 1, dtype=np.float32)[:, None]
        add(cases, summing_loop(operands), {**given, "x": ROW}, total=ROW * (trips + 1), history=history)
    undeclared = summing_loop('n, ""', declared="")
    add(cases, undeclared, {"n": np.array(-1), "x": ROW}, total=ROW, history=X[0, :0])
    cases.check()


def test_loop_carries_growing_values(tmp_path):
    cases = Cases(tmp_path)
    text = """empty = SequenceEmpty ()
        grown, list = Loop (n, "", x, empty) <body = b (i, go, v, s) => (go, longer, t) {
            longer = Concat <axis = 0> (v, x)
            t = SequenceInsert (s, v) }>
        y = ConcatFromSequence <axis = 0> (list)"""
    add(cases, text, {"n": np.array(3), "x": ROW}, grown=np.tile(ROW, 4), y=np.tile(ROW, 6))
    cases.check()


def test_nested_loops_read_the_outermost_scope(tmp_path):
    cases = Cases(tmp_path)
    text = """y = Loop (n, "") <body = outer (i, go) => (go, row) {
        row = Loop (n, "") <body = inner (j, on) => (on, cell) {
            tens = Mul (i, ten)
            cell = Add (tens, j) }> }>"""
    add(cases, text, {"n": np.array(2), "ten": np.array(10)}, y=ints([0, 1], [10, 11]))
    cases.check()


def running_sum(operands, attributes="", declared=""):
    return f"""total, sums = Scan ({operands}) <num_scan_inputs = 1, {attributes}
        body = b (sum, row) => (next, {declared} seen) {{ next = Add (sum, row) seen = Identity (next) }}>"""


def test_scan_axes_and_directions(tmp_path):
    cases = Cases(tmp_path)
    start = np.zeros((2, 4), np.float32)
    for backwards, prepends in np.ndindex(2, 2):
        attributes = f"""scan_input_axes = [-2], scan_output_axes = [-1],
            scan_input_directions = [{backwards}], scan_output_directions = [{prepends}],"""
        sums = X[:, :: 1 - 2 * backwards].cumsum(1)[:, :: 1 - 2 * prepends].transpose(0, 2, 1)
        add(cases, running_sum("s, x", attributes), {"s": start, "x": X}, total=X.sum(1), sums=sums)
    add(cases, running_sum("s, x"), {"s": X[0], "x": X[:0]}, total=X[0], sums=X[:0])
    cases.check()


def test_scan_of_opset_8_pads_short_sequences(tmp_path):
    cases = Cases(tmp_path)
    start, sums = np.zeros((2, 4), np.float32), np.zeros_like(X)
    sums[1, :2] = X[1, 1::-1].cumsum(0)
    text = running_sum("n, s, x", "directions = [1],", "float[N]")
    add(cases, text, {"n": ints(0, 2), "s": start, "x": X}, opset=8, total=sums[:, 1], sums=sums)
    add(cases, running_sum('"", s, x'), {"s": start[:0], "x": X[:0]}, opset=8, total=start[:0], sums=X[:0])
    cases.check()


def test_sequences(tmp_path):
    cases = Cases(tmp_path)
    columns = "s = SplitToSequence <axis = -1, keepdims = 0> (x)"
    add(cases, f"{columns} y = ConcatFromSequence <axis = -1, new_axis = 1> (s)", {"x": X}, y=X)
    add(cases, f"{columns} y = SequenceAt (s, i)", {"x": X, "i": np.int32(-4)}, y=X[..., 0])
    add(cases, f"{columns} t = SequenceErase (s) y = SequenceLength (t)", {"x": X}, y=np.array(3))
    chunks = "s = SplitToSequence <axis = 2> (x, n) y = SequenceAt (s, i)"
    add(cases, chunks, {"x": X, "n": np.array(3), "i": np.array(1)}, y=X[..., 3:])
    add(cases, chunks, {"x": X, "n": ints(1, 0, 3), "i": np.array(1)}, y=X[..., :0])
    mapped = """s = SplitToSequence (x)
        t = SequenceMap (s, s, row) <body = b (p, q, r) => (out) { out = Sum (p, q, r, row) }>
        y = ConcatFromSequence <axis = 0> (t)"""
    add(cases, mapped, {"x": X, "row": ROW}, y=2 * X + 2 * ROW)
    cases.check()


def test_optionals(tmp_path):
    cases = Cases(tmp_path)
    held = "o = Optional (x) p = Identity (o) has = OptionalHasElement (p) y = OptionalGetElement (p)"
    add(cases, held, {"x": X}, has=np.array(True), y=X)
    nodes = [
        helper.make_node("Optional", [], ["o"], type=helper.make_tensor_type_proto(1, [2])),
        helper.make_node("Identity", ["o"], ["p"]),
        helper.make_node("OptionalHasElement", ["p"], ["has"]),
    ]
    cases.add_graph(nodes, {}, {"has": np.array(False)})
    cases.check()


ENDLESS = 'y = Loop ("", c) <body = b (i, go) => (go, seen) { seen = Identity (x) }>'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y = If (x) <then_branch = t () => (x) {}, else_branch = e () => (x) {}>", "a single bool"),
        ("y = If (c) <then_branch = t () => (x) {}, else_branch = e () => (x, c) {}>", "else_branch gives 2"),
        ("y = Loop (n, c, x) <body = b (i, go) => (go, x) {}>", "must take 3 inputs, but takes 2"),
        ("y = Loop (n, c, x) <body = b (i, go, v) => (v) {}>", "must give 2 outputs, but gives 1"),
        ("y = Loop (n, c) <body = b (i, go) => (go, r) { k = Size (i) r = Range (i, n, k) }>", "in trip 1"),
        ("y = Scan (x) <num_scan_inputs = 2, body = b (v) => (v) {}>", "num_scan_inputs is 2"),
        ("s = SplitToSequence (x) y = SequenceAt (s, n)", "position 2 is out of range"),
        ("s = SequenceConstruct (x) t = SequenceInsert (s, n) y = SequenceLength (t)", "cannot hold int64"),
        ("s = SequenceEmpty () y = ConcatFromSequence <axis = 0> (s)", "the sequence is empty"),
        ("y = SequenceLength (x)", "must be a sequence"),
    ],
)
def test_refusals(tmp_path, text, message):
    inputs = {"x": X, "c": np.array(True), "n": np.array(2)}
    assert message in refusal(add(Cases(tmp_path), text, inputs, y=X))


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [(X, ["--memory-limit", "1M"], "the scan outputs of"), (X[:0], ["--timeout", "0.05"], "time")],
)
def test_an_endless_loop_meets_a_limit(tmp_path, x, options, message):
    case = add(Cases(tmp_path), ENDLESS, {"x": x, "c": np.array(True)}, y=X)
    assert message in refusal(case, *options)


def test_loop_without_trips_finds_the_open_sizes_of_its_history(tmp_path):
    cases = Cases(tmp_path)
    given = {"n": np.array(0), "x": ROW}
    add(cases, summing_loop('n, ""', declared="float[width]"), given, total=ROW, history=X[0, :0])
    cannot_run = (
        """y = Loop (n, "") <body = b (i, go) => (go, float[3, width] row) { row = Gather (x, i) }>"""
    )
    add(cases, cannot_run, {"n": np.array(0), "x": X[:0]}, y=X[:0, :, :0])
    cases.check()


def test_loop_slices_by_its_counter(tmp_path):
    cases = Cases(tmp_path)
    text = """rows, columns = Loop (n, "") <body = b (i, go) => (go, row, column) {
        zero = Constant <value_ints = [0]> ()
        one = Constant <value_ints = [1]> ()
        back = Constant <value_ints = [-1]> ()
        start = Unsqueeze (i, zero)
        end = Add (start, one)
        row = Slice (x, start, end)
        column = Slice (x, end, start, back, back) }>"""
    x = X.reshape(4, 6)
    add(cases, text, {"n": np.array(4), "x": x}, rows=x[:, None], columns=x.T[1:5, :, None])
    cases.check()
