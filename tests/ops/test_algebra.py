"""Einsum and Det against NumPy."""

import numpy as np
import pytest
from support.cases import Cases, refusal

EQUATIONS = [
    ("bhqd,bhkd->bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
    ("...ij, ...jk", [(2, 1, 3, 4), (5, 4, 2)]),
    ("i...i", [(3, 2, 3)]),
    ("iii,j->ji", [(3, 3, 3), (2,)]),
    ("bA", [(2, 3)]),
    ("ij,jk,kl->li", [(2, 3), (3, 4), (4, 5)]),
    ("ij,ij->i", [(2, 1), (2, 3)]),
    ("ij,jk", [(2, 0), (0, 3)]),
    ("ii->i", [(0, 0)]),
    (",i", [(), (3,)]),
]


def test_einsum(tmp_path):
    cases, random = Cases(tmp_path), np.random.default_rng(0)

    def add(equation, shapes, dtype):
        inputs = [random.integers(-9, 9, shape).astype(dtype) for shape in shapes]
        cases.add("Einsum", inputs, [np.einsum(equation, *inputs)], equation=equation)

    for equation, shapes in EQUATIONS:
        for dtype in (np.float32, np.int64, np.int8):
            add(equation, shapes, dtype)
    for _ in range(100):
        sizes = dict(zip("abcde", random.integers(1, 4, 5), strict=True))
        terms = [
            "".join(random.choice(list(sizes), random.integers(4))) for _ in range(random.integers(1, 4))
        ]
        used = sorted(set("".join(terms)))
        output = "".join(random.permutation(used)[: random.integers(len(used) + 1)])
        add(
            ",".join(terms) + "->" + output,
            [[sizes[letter] for letter in term] for term in terms],
            np.float32,
        )
    cases.check()


@pytest.mark.parametrize(
    ("equation", "message"),
    [
        ("ij,jk", "for 1 inputs"),
        ("i", "does not fit"),
        ("ii", "another size"),
        ("ij->k", "no input has"),
        ("i.j", "only letters"),
    ],
)
def test_bad_equations(tmp_path, equation, message):
    x = np.ones((2, 3), np.float32)
    assert message in refusal(Cases(tmp_path).add("Einsum", [x], [x], equation=equation))


def test_det(tmp_path):
    cases = Cases(tmp_path)
    batch = np.random.default_rng(0).normal(size=(2, 3, 7, 7))
    for x in (
        batch,
        np.ones((3, 3)),
        np.eye(4)[[1, 0, 2, 3]],
        np.zeros((2, 0, 0)),
        np.diag([1e200, 1e200, 1e-300]),
    ):
        cases.add("Det", [x], [np.linalg.det(x)])
    cases.check()


def test_products_of_other_types_across_strips(tmp_path):
    cases = Cases(tmp_path)
    rng = np.random.default_rng(0)
    for dtype in (np.float64, np.int32, np.uint64):
        a, b = (rng.integers(0, 99, shape).astype(dtype) for shape in [(2, 1, 3, 515), (3, 515, 19)])
        cases.add("MatMul", [a, b], [a @ b])
        cases.add("Gemm", [a[0, 0], b[0].T], [a[0, 0] @ b[0]], transB=1)
    cases.check(rtol=0, atol=0)
