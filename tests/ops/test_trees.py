"""The tree ensembles, against a plain walk and against ONNX Runtime."""

import itertools
import operator

import numpy as np
import pytest
from onnx import numpy_helper
from scipy import special, stats
from support.cases import Cases
from support.oracles import add_from_onnxruntime

TESTS = [
    operator.le,
    operator.lt,
    operator.ge,
    operator.gt,
    operator.eq,
    operator.ne,
    lambda x, some: x in some,
]
MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
MEMBER = 6
SIZES = [1, 2, 3, 5, 9, 20, 600, 30, 4, 7, 400]
FEATURES, TARGETS = 5, 3
# Inputs and thresholds are drawn alike, so that ties are common. Some are no float32, or are subnormal.
VALUES = [
    -np.inf,
    -1e300,
    -2,
    -1e-45,
    -0.0,
    0.0,
    1e-45,
    0.1,
    float(np.float32(0.1)),
    1,
    1 + 2**-52,
    2,
    3,
    np.inf,
    np.nan,
]


def random_forest(random, sizes):
    """A branch is (test, feature, value or members, missing is true, if true, if false); ~n is leaf n."""
    branches, leaves = [], itertools.count()

    def grow(size):
        if size == 0:
            return ~next(leaves)
        test, left = int(random.integers(7)), int(random.integers(size))
        value = (
            random.choice(VALUES[:-1], random.integers(6)).tolist()
            if test == MEMBER
            else random.choice(VALUES)
        )
        branch = test, int(random.integers(FEATURES)), value, int(random.integers(2))
        branches.append((*branch, grow(left), grow(size - 1 - left)))
        return len(branches) - 1

    roots = [grow(size) for size in sizes]
    return branches, roots, next(leaves)


def leaf_of(branches, at, row):
    while at >= 0:
        test, feature, value, missing_is_true, if_true, if_false = branches[at]
        x = float(row[feature])
        at = if_true if TESTS[test](x, value) or (missing_is_true and np.isnan(x)) else if_false
    return ~at


def attributes_of(branches, roots, targets, weights):
    tests, features, values, missing, if_true, if_false = zip(*branches, strict=True)
    members = [x for value in values if isinstance(value, list) for x in [*value, np.nan]]
    return {
        "domain": "ai.onnx.ml",
        "n_targets": TARGETS,
        "tree_roots": roots,
        "nodes_featureids": features,
        "nodes_modes": numpy_helper.from_array(np.uint8(tests)),
        "nodes_splits": numpy_helper.from_array(
            np.float64([0 if isinstance(x, list) else x for x in values])
        ),
        "membership_values": numpy_helper.from_array(np.float64(members)),
        "nodes_missing_value_tracks_true": missing,
        "nodes_truenodeids": [max(at, ~at) for at in if_true],
        "nodes_falsenodeids": [max(at, ~at) for at in if_false],
        "nodes_trueleafs": [int(at < 0) for at in if_true],
        "nodes_falseleafs": [int(at < 0) for at in if_false],
        "leaf_targetids": targets.tolist(),
        "leaf_weights": numpy_helper.from_array(weights),
    }


@pytest.mark.filterwarnings("ignore:overflow")
def test_every_comparison_is_exact_in_small_and_large_trees(tmp_path):
    """Small trees are swept if there are many rows; large trees and single rows are walked."""
    cases, random = Cases(tmp_path), np.random.default_rng(0)
    for dtype, rows, aggregate in itertools.product([np.float32, np.float64], [1, 64, 171], range(4)):
        branches, roots, leaves = random_forest(random, SIZES)
        targets, weights = (
            random.integers(TARGETS, size=leaves),
            random.integers(-99, 99, leaves) * float(len(SIZES)),
        )
        x = random.choice(VALUES, (rows, FEATURES)).astype(dtype)
        combine = [lambda votes: sum(votes) / len(SIZES), sum, min, max][aggregate]
        y = []
        for row in x:
            reached = [leaf_of(branches, root, row) for root in roots]
            y.append(
                [combine([weights[n] for n in reached if targets[n] == t] or [0]) for t in range(TARGETS)]
            )
        attributes = attributes_of(branches, roots, targets, weights)
        cases.add("TreeEnsemble", [x], [np.array(y, dtype)], aggregate_function=aggregate, **attributes)
    cases.check(levels=["full"], rtol=0, atol=0)


def test_transforms_and_a_tree_as_deep_as_it_is_large(tmp_path):
    cases, depth = Cases(tmp_path), 50_000
    chain = [(0, 0, float(n), 0, ~0, n + 1 if n + 1 < depth else ~1) for n in range(depth)]
    x, scores = np.float32([[7], [depth]]), np.float32([[0.2, 0, 0], [0, 0, 0.999]])
    stump = [(0, 0, 8.0, 0, ~0, ~1)]
    transforms = [np.copy, lambda y: special.softmax(y, 1), special.expit, np.sign, stats.norm.ppf]
    for number, transform in enumerate(transforms):
        attributes = attributes_of(
            stump if number else chain, [0], np.array([0, 2]), np.float32([0.2, 0.999])
        )
        cases.add("TreeEnsemble", [x], [np.float32(transform(scores))], post_transform=number, **attributes)
    cases.check(levels=["full"], rtol=1e-6, atol=0)


def named_trees(random, prefix, targets, low=-1.0):
    """Five full trees of three levels and one that is only a leaf, as the older operators list them."""
    nodes = [(tree, node) for tree in range(5) for node in range(15)] + [(5, 0)]
    is_leaf = [node >= 7 or tree == 5 for tree, node in nodes]
    votes = [(*name, target) for name in itertools.compress(nodes, is_leaf) for target in targets]
    return {
        "domain": "ai.onnx.ml",
        "nodes_treeids": [tree for tree, _ in nodes],
        "nodes_nodeids": [node for _, node in nodes],
        "nodes_modes": ["LEAF" if leaf else MODES[random.integers(6)] for leaf in is_leaf],
        "nodes_featureids": random.integers(FEATURES, size=len(nodes)).tolist(),
        "nodes_values": random.integers(4, size=len(nodes)).astype(float).tolist(),
        "nodes_missing_value_tracks_true": random.integers(2, size=len(nodes)).tolist(),
        "nodes_truenodeids": [
            0 if leaf else 2 * node + 1 for leaf, (_, node) in zip(is_leaf, nodes, strict=True)
        ],
        "nodes_falsenodeids": [
            0 if leaf else 2 * node + 2 for leaf, (_, node) in zip(is_leaf, nodes, strict=True)
        ],
        f"{prefix}_weights": random.uniform(low, 0.17 if low == 0 else 1, len(votes)).tolist(),
    } | {
        f"{prefix}_{name}": [vote[i] for vote in votes]
        for i, name in enumerate(["treeids", "nodeids", "ids"])
    }


def test_the_older_operators_match_onnxruntime(tmp_path):
    cases, random = Cases(tmp_path), np.random.default_rng(1)
    x = random.choice(np.float32([0, 1, 2, 3, np.nan]), (70, FEATURES))
    for aggregate in ["SUM", "AVERAGE", "MIN", "MAX"]:
        options = {"n_targets": 3, "aggregate_function": aggregate, "base_values": [1.0, 2.0, 3.0]}
        add_from_onnxruntime(
            cases, "TreeEnsembleRegressor", [x], **options, **named_trees(random, "target", [0, 1, 2])
        )
    for rows, labels, targets, low, options in [
        (x, {"classlabels_strings": ["a", "b", "c"]}, [0, 1, 2], -1, {"post_transform": "SOFTMAX"}),
        (np.int64(np.nan_to_num(x)), {"classlabels_int64s": [7, 8, 9]}, [0, 1, 2], -1, {}),
        (x, {"classlabels_int64s": [4, 5]}, [0], 0, {}),
        (x[:1], {"classlabels_int64s": [4, 5]}, [0], -1, {}),
        (
            x,
            {"classlabels_strings": ["no", "yes"]},
            [0],
            -1,
            {"post_transform": "LOGISTIC", "base_values": [0.3]},
        ),
    ]:
        trees = named_trees(random, "class", targets, low)
        add_from_onnxruntime(cases, "TreeEnsembleClassifier", [rows], outputs=2, **labels, **options, **trees)
    cases.check()
