"""Names, order, subgraphs and functions."""

import itertools

import onnx
import pytest
from onnx import helper
from support import program
from support.models import evaluate, parse, save

MAIN = "g (float x) => (y) {{ {} }}"

# Each is run with x = 3: (the main graph's nodes, functions, y).
CASES = {
    "constant in every numeric form": (
        """a = Constant<value_float=1.0>() b = Constant<value_floats=[10.0, 20.0]>()
           c = Constant<value_int=100>() d = Constant<value_ints=[1000, 2000]>()
           e = Constant<value=float[1] {0.5}>() i = Add(c, d) f = Cast<to=1>(i) y = Sum(x, a, b, e, f)""",
        [],
        [1114.5, 2124.5],
    ),
    "constant strings": (
        """a = Constant<value_string="b">() b = Constant<value_strings=["a", "b"]>()
           same = Equal(a, b) f = Cast<to=1>(same) y = Mul(x, f)""",
        [],
        [0, 3],
    ),
    "branches that capture different values": (
        """a = Neg(x) b = Mul(x, x) c = Less(x, a)
           y = If(c) <then_branch = t () => (r) { r = Identity(a) },
                      else_branch = e () => (r) { r = Sub(b, x) }>""",
        [],
        [6],
    ),
    "capture through two levels, of a later node": (
        """c = Equal(x, x)
           y = If(c) <else_branch = e () => (x) {}, then_branch = t () => (r) {
             r = If(c) <then_branch = tt () => (late) {}, else_branch = te () => (x) {}> }>
           late = Mul(x, x)""",
        [],
        [9],
    ),
    "a loop's input hides an outer name": (
        """n = Constant<value_int=3>() step = Neg(x)
           y = Loop(n, , x) <body = b (int64 i, bool go, float x) => (bool more, float next) {
             more = Identity(go) next = Mul(x, step) }>""",
        [],
        [-81],
    ),
    "a loop that only its body can end": (
        """y = Loop(, , x) <body = b (int64 i, bool go, float v) => (bool more, float next) {
             top = Constant<value_float=20.0>() next = Add(v, v) more = Less(next, top) }>""",
        [],
        [24],
    ),
    "functions keep their names to themselves": (
        "t = local.f(x) y = local.f(t)",
        ["f (y) => (x) { t = Add(y, y) x = local.g(t) }", "g (t) => (y) { y = Mul(t, t) }"],
        [5184],
    ),
    "attributes are passed on, default, or left out": (
        "n = Neg(x) a = local.f<k=2.0>(n) b = local.f(n) c = local.leak(n) y = Concat<axis=0>(a, b, c)",
        [
            "f <k: float = 4.0> (x) => (y) { y = local.leak<slope: float = @k>(x) }",
            """leak <slope> (x) => (y) { one = Constant<value_floats=[1.0]>()
                 t = LeakyRelu<alpha: float = @slope>(x) y = Mul(t, one) }""",
        ],
        [-6, -12, -0.03],
    ),
    "an input is left out": (
        "top = Constant<value_float=2.0>() a = local.f(x, , top) b = local.f(x) y = Add(a, b)",
        ["f (x, low, high) => (y) { y = Clip(x, low, high) }"],
        [5],
    ),
    "outputs that are left out, repeated or inputs": (
        'a, b, c = local.f(x) "", d = local.f(a) y = Sum(a, b, c, d)',
        ["f (x) => (y, y, x) { y = Add(x, x) }"],
        [27],
    ),
    "a function has its own opset": (
        "y = local.f(x)",
        ['<domain: "local", opset_import: ["": 6]> f (x) => (y) { y = Clip<max=1.0>(x) }'],
        [1],
    ),
    "overloads": (
        "a = local.f:twice(x) y = local.f(a)",
        [
            "f (x) => (y) { y = Neg(x) }",
            '<domain: "local", overload: "twice", opset_import: ["": 21]> f (x) => (y) { y = Add(x, x) }',
        ],
        [-6],
    ),
    "a graph argument reads its caller's names": (
        "v = Mul(x, x) y = local.f<g = mine () => (r) { r = Neg(v) }>(x)",
        [
            """f <g> (v) => (y) { c = Equal(v, v)
                 y = If(c) <then_branch: graph = @g, else_branch = e () => (v) {}> }"""
        ],
        [-9],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_meaning(name, tmp_path):
    nodes, functions, expected = CASES[name]
    path = save(parse(MAIN.format(nodes), *functions), tmp_path / "m.onnx")
    assert evaluate(path, x=3) == [pytest.approx(expected)]


def test_nodes_in_any_order(tmp_path):
    for order in itertools.permutations(["a = Add(x, x)", "b = Mul(a, x)", "y = Sub(b, a)"]):
        assert evaluate(save(parse(MAIN.format(" ".join(order))), tmp_path / "m.onnx"), x=3) == [[12]]


def test_long_chain_in_reverse(tmp_path):
    model = parse("g (float v0) => (v100000) {}")
    for index in range(100_000, 0, -1):
        model.graph.node.add(op_type="Neg", input=[f"v{index - 1}"], output=[f"v{index}"])
    assert evaluate(save(model, tmp_path / "m.onnx"), v0=3) == [[3]]


def test_default_domain_spelled_out(tmp_path):
    model = parse(MAIN.format("y = Neg(x)"))
    model.graph.node[0].domain = model.opset_import[0].domain = "ai.onnx"
    assert evaluate(save(model, tmp_path / "m.onnx"), x=3) == [[-3]]


@pytest.mark.parametrize("ir_version", [3, 10])
def test_initializer_is_an_inputs_default(ir_version, tmp_path):
    model = parse("g (float w = {10.0}, float x) => (y) { y = Sub(w, x) }")
    model.ir_version = ir_version
    path = save(model, tmp_path / "m.onnx")
    assert evaluate(path, x=3) == [[7]]
    assert evaluate(path, x=3, w=20) == [[17]]


def test_subgraph_lists_an_initializer_as_an_input(tmp_path):
    nodes = """c = Equal(x, x) y = If(c) <then_branch = t (float w = {10.0}) => (r) { r = Sub(w, x) },
                                          else_branch = e () => (x) {}>"""
    assert evaluate(save(parse(MAIN.format(nodes)), tmp_path / "m.onnx"), x=3) == [[7]]


def test_attributes_without_a_type(tmp_path):
    model = parse(MAIN.format("n = Neg(x) y = LeakyRelu<alpha=2.0>(n)"))
    model.graph.node[1].attribute[0].ClearField("type")
    assert evaluate(save(model, tmp_path / "m.onnx"), x=3) == [[-6]]


def test_unnamed_dimensions_are_free_and_unrelated(tmp_path):
    model = parse("g (a, b, c) => (y) { y = Concat<axis=0>(a, b, c) }")
    for port, size in zip(model.graph.input, [-1, "?", "?"], strict=True):
        port.type.CopyFrom(helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, [size]))
    assert evaluate(save(model, tmp_path / "m.onnx"), a=[1, 2], b=[3], c=[4, 5]) == [[1, 2, 3, 4, 5]]


def test_a_newer_opset_runs_with_a_notice_unless_an_attribute_is_unknown(tmp_path):
    def run(node, expect):
        model = parse(f"g (float x) => (y) {{ y = {node}(x) }}")
        model.opset_import[0].version = 40
        return program.run(save(model, tmp_path / "model.onnx"), "-i", "x=-2", expect=expect).stderr

    assert "opset 40 is newer than 29" in run("Relu", 0)
    assert '"slope" is unknown' in run("Relu<slope=1.0>", 3)


def test_an_initializer_may_be_repeated_only_unchanged(tmp_path):
    model = parse("g (float x) => (y) <float w = {2}, float w = {2}> { y = Add(x, w) }")
    assert evaluate(save(model, tmp_path / "model.onnx"), x=1) == [[3]]
    model.graph.initializer[1].float_data[0] = 3
    assert "defined twice" in program.run(save(model, tmp_path / "model.onnx"), "-i", "x=1", expect=3).stderr


def test_a_known_domain_need_not_be_imported(tmp_path):
    model = parse(MAIN.format("b = ai.onnx.ml.Binarizer(x) y = Neg(b)"))
    del model.opset_import[0]
    assert evaluate(save(model, tmp_path / "model.onnx"), x=3) == [[-1]]
