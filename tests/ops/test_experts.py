"""Mixtures of experts, against ONNX Runtime."""

import numpy as np
import pytest
from support.cases import Cases
from support.contrib import add_contrib, floats, integers

EXPERTS, HIDDEN = 5, 64
SWIGLU = {
    "activation_type": "swiglu",
    "swiglu_fusion": 1,
    "activation_alpha": 1.702,
    "activation_beta": 1.0,
    "swiglu_limit": 1.5,
}


def routed(*tokens):
    return [floats(*tokens, HIDDEN), floats(int(np.prod(tokens)), EXPERTS)]


def test_moe(tmp_path):
    cases = Cases(tmp_path)
    for activation in (SWIGLU, *({"activation_type": name} for name in ("relu", "gelu", "silu", "identity"))):
        inner = 21  # so that the experts' columns do not start at a panel
        outer = 2 * inner if activation is SWIGLU else inner
        layers = [floats(EXPERTS, outer, HIDDEN) / 8, floats(EXPERTS, outer)]
        layers += [floats(EXPERTS, HIDDEN, inner) / 5, floats(EXPERTS, HIDDEN)]
        for tokens, k, normalizes in (((1,), 2, 0), ((2, 5), 2, 1), ((130,), 4, 0)):
            routing = {"k": k, "normalize_routing_weights": normalizes}
            add_contrib(cases, "MoE", routed(*tokens) + layers, constant=range(2, 6), **routing, **activation)
    cases.check()


@pytest.mark.parametrize(("bits", "block"), [(4, 0), (8, 0), (4, 32), (2, 16)])
def test_qmoe(tmp_path, bits, block):
    def layer(columns, depth):
        blocks = (EXPERTS, columns, depth // block) if block else (EXPERTS, columns)
        codes = integers(256, EXPERTS, columns, depth * bits // 8, dtype=np.uint8)
        zero_points = integers(256, *blocks[:-1], -(-blocks[-1] * bits // 8), dtype=np.uint8)
        return [codes, floats(*blocks) / 2**bits / 4, floats(EXPERTS, columns)], zero_points

    cases = Cases(tmp_path)
    (first, first_zeros), (second, second_zeros) = layer(128, HIDDEN), layer(HIDDEN, 64)
    attributes = SWIGLU | {"k": 2, "expert_weight_bits": bits, "constant": range(2, 14)}
    attributes |= {"block_size": block} if block else {}
    for normalizes in (0, 1):
        inputs = routed(7) + first + second
        zeros, shares = [None] * 3 + [first_zeros, second_zeros], [None] * 6 + [abs(floats(7, EXPERTS))]
        for more in ([], shares, zeros)[: 3 if block else 2]:
            add_contrib(cases, "QMoE", inputs + more, normalize_routing_weights=normalizes, **attributes)
    cases.check(atol=1e-4)
