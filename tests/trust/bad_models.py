"""Models that must be refused. Each row is: the file's contents, then words that the message must hold."""

import gzip
import io
import pickle
import struct
import zipfile

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from support.models import adding, external, parse
from trust.bad_classical_models import BAD_CLASSICAL_MODELS
from trust.bad_quantized import QUANTIZED

FLOAT = TensorProto.FLOAT


def graph(nodes, *functions):
    return parse(f"g (float x) => (y) {{ {nodes} }}", *functions)


def changed(change, model=None):
    model = model or graph("y = Neg(x)")
    change(model)
    return model


def weight(**fields):
    return adding(TensorProto(**{"data_type": FLOAT, **fields}))


def sparse(indices, dims):
    values = numpy_helper.from_array(np.float32([1]), "w")
    tensor = helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64(indices)), dims)
    return changed(lambda model: model.graph.sparse_initializer.append(tensor), graph("y = Add(x, w)"))


def node(text, **constants):
    """One node that reads constants. A tuple stands for ones of that shape."""
    model = graph(f"y = {text}")
    for name, value in constants.items():
        array = np.ones(value, np.float32) if isinstance(value, tuple) else np.asarray(value)
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    return model


def zipped(name):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(name, pickle.dumps({}))
    return stream.getvalue()


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def nested(outer, cycle, depth):
    """Messages within messages, by their field numbers; protobuf itself will not write them this deep."""
    headers, size = [], 0
    for number in reversed(outer + cycle * depth):
        headers.append(varint(number << 3 | 2) + varint(size))
        size += len(headers[-1])
    return b"\x08\x0a" + b"".join(reversed(headers))


def calls(depth, body):
    """Functions f0, f1, ..., in each of which `next` is the next."""
    functions = [f"f{n} (x) => (y) {{ {body.replace('next', f'local.f{n + 1}')} }}" for n in range(depth)]
    return graph("y = local.f0(x)", *functions, f"f{depth} (x) => (y) {{ y = Neg(x) }}")


def doubling_graph_argument():
    branches = "then_branch: graph = @g, else_branch: graph = @g"
    twice = f"twice () => (r) {{ r = If(x) <{branches}> }}"
    functions = [f"f{n} <g> (x) => (y) {{ y = local.f{n + 1}<g = {twice}>(x) }}" for n in range(26)]
    last = f"f26 <g> (x) => (y) {{ y = If(x) <{branches}> }}"
    return graph("y = local.f0<g = leaf () => (x) {}>(x)", *functions, last)


GOOD = adding(numpy_helper.from_array(np.zeros(2000, np.float32))).SerializeToString()
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 1000\n"
DEEP_TEXT = b"ir_version: 10 graph { " + b"node { attribute { g { " * 50_000
IMAGE, KERNEL = (1, 1, 4, 4), (1, 1, 2, 2)
SPARSE = helper.make_sparse_tensor_type_proto(FLOAT, [2])

FILES = {
    "empty": (b"", "empty"),
    "truncated in the weights": (GOOD[:4000], "truncated"),
    "truncated before the graph": (GOOD[:2], "truncated"),
    "truncated after the graph": (changed(lambda model: model.ClearField("opset_import")), "truncated"),
    "zeros": (bytes(1000), "not an ONNX model"),
    "noise": (np.random.default_rng(0).bytes(1000), "not an ONNX model"),
    "LFS pointer": (LFS_POINTER, "Git LFS pointer", "git lfs pull"),
    "web page": (b"\n<!DOCTYPE html>\n<html><body>Sign in</body></html>", "web page"),
    "server's error": (b'{"error": "Entry not found"}', "JSON"),
    "PyTorch checkpoint": (zipped("archive/data.pkl"), "PyTorch checkpoint", "torch.onnx.export"),
    "old PyTorch checkpoint": (pickle.dumps(0x1950A86A20F9469CFC6C, protocol=2), "PyTorch checkpoint"),
    "safetensors": (struct.pack("<Q", 9) + b'{"w": {}}', "safetensors"),
    "archive": (gzip.compress(GOOD), "gzip"),
    "text with a mistake": (b"ir_version: 10\ngraph { nod {} }", "line 2", "nod"),
    "deep subgraphs": (nested([7], [1, 5, 6], 50_000), "nested more than 30"),
    "deep types": (nested([7, 11, 2], [4, 1], 50_000), "nested too deeply"),
    "deep groups": (b"\x08\x0a" + b"\x7b" * 100_000, "damaged"),
    "deep text": (DEEP_TEXT, "nested more deeply"),
    "deep JSON": (b'{"irVersion": "10", "graph": ' + b"[" * 100_000, "JSON"),
    "deep textual syntax": (b"<ir_version: 10> g (" + b"seq(" * 100_000, "textual syntax"),
    "too many nodes": (b"\x08\x0a\x3a" + varint(4_000_002) + b"\x0a\x00" * 2_000_001, "2000000 nodes"),
}

GRAPHS = {
    "cycle": (graph("a = Add(x, y) y = Neg(a)"), "cycle"),
    "cycle of one": (graph("y = Neg(y)"), 'node "y" (Neg)', "cycle"),
    "cycle through a subgraph": (
        graph("y = If(x) <then_branch = t () => (y) {}, else_branch = e () => (x) {}>"),
        "cycle",
    ),
    "missing value": (graph("y = Add(x, ghost)"), 'node "y" (Add)', '"ghost" is missing'),
    "missing output": (graph("z = Neg(x)"), '"y" is missing'),
    "value made twice": (graph("y = Neg(x) y = Abs(x)"), '"y" is defined twice'),
    "input made by a node": (graph("x = Constant<value_int=1>() y = Neg(x)"), '"x" is defined twice'),
    "input listed twice": (parse("g (float x = {1.0}, float x) => (x) {}"), '"x" is defined twice'),
    "recursive function": (graph("y = local.f(x)", "f (x) => (y) { y = local.f(x) }"), '"f" is recursive'),
    "mutual recursion": (
        graph("y = local.f(x)", "f (x) => (y) { y = local.h(x) }", "h (x) => (y) { y = local.f(x) }"),
        "recursive",
    ),
    "recursion through a default": (
        graph(
            "y = local.f(x)",
            """f <g: graph = d () => (r) { r = local.f(x) }> (x) => (y) {
                 y = If(x) <then_branch: graph = @g, else_branch: graph = @g> }""",
        ),
        "nested more than 30",
    ),
    "deep functions": (calls(1000, "y = next(x)"), "nested more than 30"),
    "functions that double": (calls(28, "t = next(x) y = next(t)"), "2000000 nodes"),
    "graph arguments that double": (doubling_graph_argument(), "inline"),
    "function reads its caller's value": (graph("y = local.f(x)", "f (a) => (y) { y = Neg(x) }"), "missing"),
    "call with too many inputs": (graph("y = local.f(x, x)", "f (x) => (y) { y = Neg(x) }"), "call has 2"),
    "domain not imported": (graph("y = other.Neg(x)"), '"other"'),
    "unknown operators": (graph("a = Frobnicate(x) y = local.Twiddle(a)"), "Frobnicate", "Twiddle"),
    "sparse input": (changed(lambda model: model.graph.input[0].type.CopyFrom(SPARSE)), "not a dense tensor"),
    "huge declared input": (parse(f"g (float[{2**40}, {2**40}] x) => (x) {{}}"), "too large"),
    "Constant with two values": (graph("y = Constant<value_int=1, value_float=1.0>()"), "exactly one"),
    "attribute given twice": (graph("y = Elu<alpha=1.0, alpha=2.0>(x)"), '"alpha" is given twice'),
}

WEIGHTS = {
    "negative dimension": (weight(dims=[-1, -4], raw_data=bytes(16)), '"w"', "negative"),
    "dimensions that overflow": (weight(dims=[2**32, 2**32]), "too large"),
    "huge dimension": (weight(dims=[2**40], raw_data=bytes(16)), "data holds 16"),
    "huge rank": (weight(dims=[1] * 1000, float_data=[1]), "rank"),
    "too little data": (weight(dims=[4], raw_data=bytes(15)), "needs 16 bytes"),
    "too much data": (weight(dims=[4], raw_data=bytes(20)), "needs 16 bytes"),
    "data in the wrong field": (weight(dims=[2], int64_data=[1, 2]), "needs 2 values"),
    "too few strings": (weight(data_type=TensorProto.STRING, dims=[2**33], string_data=[b"a"]), "holds 1"),
    "raw strings": (weight(data_type=TensorProto.STRING, dims=[1], raw_data=b"A" * 8), "strings"),
    "unknown type": (weight(data_type=99), "99"),
    "complex numbers": (weight(data_type=TensorProto.COMPLEX64, float_data=[1, 2]), "complex64"),
    "sparse index out of range": (sparse([[0, 3]], [2, 3]), "out of range"),
    "sparse and huge": (sparse([0], [2**40]), "sparse"),
    # w.bin has 16 bytes.
    "external data is missing": (adding(external("gone.bin")), '"gone.bin"', "missing"),
    "external data is short": (adding(external("w.bin", [5])), "past the end"),
    "external offset past the end": (adding(external("w.bin", offset=1)), "past the end"),
    "external offset that wraps": (adding(external("w.bin", offset=2**64 - 8, length=16)), "past the end"),
    "external offset is negative": (adding(external("w.bin", offset=-1)), "offset"),
    "external length is wrong": (adding(external("w.bin", length=8)), "needs 16 bytes"),
    "external data outside": (adding(external("../w.bin")), "--allow-external-paths"),
    "external data is a pipe": (adding(external("pipe")), "not a regular file"),
    "external data is an LFS pointer": (adding(external("pointer.bin")), "Git LFS pointer"),
}

NODES = {
    "zero stride": (node("Conv<strides=[0, 1]>(a, w)", a=IMAGE, w=KERNEL), "(Conv)", "stride"),
    "zero dilation": (node("MaxPool<kernel_shape=[2, 2], dilations=[0, 0]>(a)", a=IMAGE), "dilation"),
    "zero groups": (node("Conv<group=0>(a, w)", a=IMAGE, w=KERNEL), "group"),
    "zero step": (node("Slice(a, zero, zero, zero, zero)", a=IMAGE, zero=[0]), "step"),
    "attribute too short": (node("Conv<pads=[1, 1, 1]>(a, w)", a=IMAGE, w=KERNEL), "pads"),
    "attribute too long": (node("Transpose<perm=[0, 1, 2]>(a)", a=(2, 2)), "perm"),
    "attribute of the wrong type": (node('Softmax<axis="last">(a)', a=IMAGE), '"axis" must be an integer'),
    "unknown attribute": (node("Relu<leak=1>(x)"), "leak"),
    "missing input": (node("Conv(a)", a=IMAGE), "(Conv)", "input"),
    "pads that overflow": (node(f"Conv<pads={[2**62] * 4}>(a, w)", a=IMAGE, w=KERNEL), "(Conv)"),
    "blocks that do not fit": (node("Col2Im(a, s, k)", a=(1, 4, 7), s=[4, 4], k=[2, 2]), "7 blocks", "9"),
    "negative size": (node("ConstantOfShape(s)", s=[-2]), "negative"),
    "size that overflows": (node("Expand(x, s)", s=[2**40, 2**40]), "too large"),
}

BYTES = np.zeros(18, np.uint8)
ROWS = (1, 2, 4)
HEADS = "q_num_heads=2, kv_num_heads=2"


def newest(text, **constants):
    return changed(lambda model: setattr(model.opset_import[0], "version", 29), node(text, **constants))


NEWEST_NODES = {
    "gate of another shape": (newest("SwiGLU(a, b)", a=(2, 2), b=(2,)), "same shape"),
    "gate of another type": (newest("GeGLU(a, b)", a=(2,), b=[1, 2]), "same type"),
    "Expm1 of integers": (newest("Expm1(a)", a=[1]), "int64"),
    "Log1p of integers": (newest("Log1p(a)", a=[1]), "int64"),
    "running total of a scalar": (newest("LogCumSumExp(x)"), "axis"),
    "too many bits": (newest("Pack<bits=9>(a)", a=BYTES), "bits is 9"),
    "group that overflows": (newest(f"Pack<radix=3, group_size={2**40}>(a)", a=BYTES), "63 bits"),
    "more codes than bytes": (newest("Unpack<bits=4>(a, n)", a=BYTES, n=99), "99 codes"),
    "too few blocks": (newest('DequantizePacked<format="gguf:q4_0", shape=[64]>(a)', a=BYTES), "uint8[36]"),
    "unknown block format": (newest('DequantizePacked<format="q9", shape=[32]>(a)', a=BYTES), '"q9"'),
    "experts of another depth": (newest("GroupedMatMul(a, w, i)", a=(1, 3), w=ROWS, i=[[0]]), "do not fit"),
    "picture of floats": (newest("ImageDecoder(x)"), "uint8"),
    "unknown pixel format": (newest('ImageDecoder<pixel_format="CMYK">(a)', a=BYTES), "CMYK"),
    "no heads": (newest("LinearAttention<q_num_heads=0, kv_num_heads=0>(a, a, a)", a=ROWS), "heads"),
    "no decay": (newest(f"LinearAttention<{HEADS}>(a, a, a)", a=ROWS), "decay"),
    "negative window": (newest(f"Attention<{HEADS}, left_window_size=-2>(a, a, a)", a=ROWS), "at least -1"),
    "state of another length": (
        newest('CausalConvWithState(a, w, "", a)', a=ROWS, w=(2, 1, 2)),
        "past_state",
    ),
}

BAD_MODELS = FILES | GRAPHS | WEIGHTS | NODES | NEWEST_NODES | BAD_CLASSICAL_MODELS | QUANTIZED
