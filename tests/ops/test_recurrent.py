"""RNN, GRU and LSTM against ONNX Runtime."""

import itertools

import numpy as np
import pytest
from support.cases import Cases, refusal
from support.oracle import onnxruntime_outputs

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
STEPS, BATCH, FEATURES = 5, 3, 4
LENGTHS, STATES = 4, (5, 6)
VARIANTS = [
    ("RNN", {}),
    ("RNN", {"activations": ["LeakyRelu"], "activation_alpha": [0.2], "clip": 0.4}),
    ("GRU", {}),
    ("GRU", {"linear_before_reset": 1}),
    ("GRU", {"activations": ["HardSigmoid", "Softsign"], "clip": 0.5}),
    ("LSTM", {}),
    ("LSTM", {"input_forget": 1, "clip": 0.3}),
    (
        "LSTM",
        {
            "activations": ["Sigmoid", "ScaledTanh", "Elu"],
            "activation_alpha": [0.7, 0.9],
            "activation_beta": [1.5],
        },
    ),
]


def make_inputs(op, ways, hidden):
    random, width = np.random.default_rng(0), GATES[op] * hidden
    shapes = [(STEPS, BATCH, FEATURES), (ways, width, FEATURES), (ways, width, hidden), (ways, 2 * width)]
    shapes += [(), (ways, BATCH, hidden)] + [(ways, BATCH, hidden), (ways, 3 * hidden)] * (op == "LSTM")
    inputs = [random.normal(0, 0.3, shape).astype(np.float32) for shape in shapes]
    inputs[LENGTHS] = np.int32([STEPS, 2, 1])
    return inputs


def with_type(arrays, dtype):
    return [array.astype(dtype) if array.dtype.kind == "f" else array for array in arrays]


def test_every_attribute_direction_and_layout(tmp_path):
    cases = Cases(tmp_path)
    for (op, variant), direction in itertools.product(VARIANTS, ["forward", "reverse", "bidirectional"]):
        ways, count = 2 if direction == "bidirectional" else 1, 3 if op == "LSTM" else 2
        attributes = {
            name: value * ways if isinstance(value, list) else value for name, value in variant.items()
        }
        attributes |= {"direction": direction, "hidden_size": 19}
        inputs = make_inputs(op, ways, 19)
        history, *last = outputs = onnxruntime_outputs(op, inputs, count, **attributes)
        cases.add(op, inputs, outputs, [1, 2, 3], opset=7, **attributes)
        cases.add(op, with_type(inputs, np.float64), with_type(outputs, np.float64), **attributes)
        cases.add(op, inputs[:3], onnxruntime_outputs(op, inputs[:3], 1, **attributes), **attributes)

        swapped = [x.swapaxes(0, 1) if index in (0, *STATES) else x for index, x in enumerate(inputs)]
        expected = [history.transpose(2, 0, 1, 3), *(state.swapaxes(0, 1) for state in last)]
        cases.add(op, swapped, expected, layout=1, **attributes)
    cases.check()


def test_empty_sequences(tmp_path):
    cases, inputs = Cases(tmp_path), make_inputs("LSTM", 1, 2)
    inputs[LENGTHS] = np.int32([3, 0, 1])
    cases.add("LSTM", inputs, onnxruntime_outputs("LSTM", inputs, 3, hidden_size=2))
    inputs[0], inputs[LENGTHS] = inputs[0][:0], None
    cases.add("LSTM", inputs, [np.zeros((0, 1, BATCH, 2), np.float32), inputs[5], inputs[6]])
    cases.check()


@pytest.mark.parametrize(
    ("index", "value", "message"),
    [
        (LENGTHS, np.int32([1, 9, 1]), "sequence_lens holds 9"),
        (1, np.zeros((1, 6, 5), np.float32), "W must be float32[1, 6, 4]"),
        (5, np.zeros((1, 2, 2), np.float32), "initial_h must be"),
    ],
)
def test_refusals(tmp_path, index, value, message):
    inputs = make_inputs("GRU", 1, 2)
    inputs[index] = value
    assert message in refusal(Cases(tmp_path).add("GRU", inputs, [value]))
