"""The string operators, and those of ai.onnx.ml."""

import numpy as np
import pytest
from onnx import numpy_helper
from support.cases import Cases, refusal


def strings(*values):
    return np.array(values, object)


def test_strings(tmp_path):
    cases = Cases(tmp_path)
    split = [strings(["a", "b  c "], ["", ""]), np.int64([2, 0])]
    cases.add("StringSplit", [strings(" a\tb  c ", "  ")], split, maxsplit=1)
    cases.add("StringSplit", [strings("a--b--")], [strings(["a", "b", ""]), np.int64([3])], delimiter="--")
    cases.add("StringConcat", [strings(["a"], ["b"]), strings("x", "")], [strings(["ax", "a"], ["bx", "b"])])
    normalize = {"case_change_action": "UPPER", "stopwords": ["été"]}
    cases.add("StringNormalizer", [strings("ÉTÉ", "привет")], [strings("ПРИВЕТ")], **normalize)
    cases.add("RegexFullMatch", [strings("a" * 100_000, "aab")], [np.array([False, True])], pattern="(a*)*b")
    cases.check()


def test_tfidf_weights_belong_to_the_pool(tmp_path):
    cases = Cases(tmp_path)
    grams = {"min_gram_length": 1, "max_gram_length": 2, "max_skip_count": 1, "ngram_counts": [0, 2]}
    grams |= {"pool_strings": ["a", "b", "a", "a"], "ngram_indexes": [2, 0, 1], "weights": [0.5, 2.0, 3.0]}
    for mode, expected in (("TF", [1, 2, 3]), ("IDF", [2, 3, 0.5]), ("TFIDF", [2, 6, 1.5])):
        cases.add("TfIdfVectorizer", [strings(*"abaa")], [np.float32(expected)], mode=mode, **grams)
    cases.check()


def stumps(**changes):
    """Two trees of one branch each, on features 0 and 1, which vote for the same one of two targets."""
    return {
        "domain": "ai.onnx.ml",
        "n_targets": 2,
        "tree_roots": [0, 1],
        "nodes_featureids": [0, 1],
        "nodes_modes": numpy_helper.from_array(np.uint8([0, 3])),
        "nodes_splits": numpy_helper.from_array(np.float32([0, 0])),
        "nodes_missing_value_tracks_true": [1, 0],
        "nodes_truenodeids": [0, 2],
        "nodes_falsenodeids": [1, 3],
        "nodes_trueleafs": [1, 1],
        "nodes_falseleafs": [1, 1],
        "leaf_targetids": [0, 0, 0, 0],
        "leaf_weights": numpy_helper.from_array(np.float32([1, 2, 4, 8])),
    } | changes


def test_ml(tmp_path):
    cases, x = Cases(tmp_path), np.float32([[1, 1], [np.nan, np.nan]])
    for aggregate, scores in enumerate([(3, 4.5), (6, 9), (2, 1), (4, 8)]):
        expected = np.float32([[score, 0] for score in scores])
        cases.add("TreeEnsemble", [x], [expected], **stumps(aggregate_function=aggregate))
    cases.add(
        "TreeEnsemble", [x], [1 / (1 + np.exp(np.float32([[-6, 6], [-9, 9]])))], **stumps(post_transform=1)
    )
    labels = {"keys_floats": [np.nan, 0.0, 0.0], "values_strings": ["nan", "first", "last"]}
    expected = strings("nan", "last", "_Unused")
    cases.add("LabelEncoder", [np.float32([-np.nan, -0.0, 1])], [expected], domain="ai.onnx.ml", **labels)
    cases.check()


@pytest.mark.parametrize(
    ("op", "x", "attributes", "message"),
    [
        ("RegexFullMatch", strings("a"), {"pattern": "(a"}, "not valid"),
        ("TreeEnsemble", np.float32([[0, 0]]), stumps(nodes_trueleafs=[0, 1]), "cycle"),
        ("TreeEnsemble", np.float32([[0]]), stumps(), "no feature 1"),
    ],
)
def test_refusals(tmp_path, op, x, attributes, message):
    assert message in refusal(Cases(tmp_path).add(op, [x], [x], **attributes))
