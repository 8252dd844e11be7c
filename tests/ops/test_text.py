"""The string operators."""

import numpy as np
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


def test_a_bad_pattern_is_refused(tmp_path):
    x = strings("a")
    assert "not valid" in refusal(Cases(tmp_path).add("RegexFullMatch", [x], [x], pattern="(a"))
