"""The operators of ai.onnx.ml, other than trees."""

import numpy as np
import onnx
from onnx import helper
from support import program
from support.cases import Cases, make_model, refusal
from support.oracles import add_from_onnxruntime

ML = {"domain": "ai.onnx.ml"}
RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((70, 3)).astype(np.float32)


def numbers(count):
    return RANDOM.standard_normal(count).tolist()


def strings(*values):
    return np.array(values, object)


def test_features_match_onnxruntime(tmp_path):
    cases, holes = Cases(tmp_path), np.where(X > 1, np.float32(np.nan), X)
    for op, inputs, attributes in [
        ("Scaler", [X], {"offset": numbers(3), "scale": numbers(3)}),
        ("Scaler", [np.int64([1, 2])], {"offset": [0.5], "scale": [2.0]}),
        ("Imputer", [holes], {"imputed_value_floats": numbers(3), "replaced_value_float": np.nan}),
        ("Imputer", [np.int64([[1, -1]])], {"imputed_value_int64s": [9], "replaced_value_int64": -1}),
        *[("Normalizer", [np.maximum(X, 0)], {"norm": norm}) for norm in ("MAX", "L1", "L2")],
        ("FeatureVectorizer", [X, X, X], {"inputdimensions": [3, 2, 5]}),
        ("OneHotEncoder", [np.float32([[2.0, 7.5, 1]])], {"cats_int64s": [7, 2]}),
        ("OneHotEncoder", [strings("b", "a")], {"cats_strings": ["a", "b"], "zeros": 0}),
        ("CategoryMapper", [strings("b", "z")], {"cats_strings": ["a", "b"], "cats_int64s": [5, 6]}),
        ("CategoryMapper", [np.int64([5, 0])], {"cats_strings": ["a", "b"], "cats_int64s": [5, 6]}),
    ]:
        add_from_onnxruntime(cases, op, inputs, **ML, **attributes)
    cases.add("Normalizer", [np.float32([[1, -4]])], [np.float32([[0.25, -1]])], **ML)  # as in scikit-learn
    labels = {"keys_floats": [np.nan, 0.0, 0.0], "values_strings": ["nan", "first", "last"]}
    cases.add(
        "LabelEncoder", [np.float32([-np.nan, -0.0, 1])], [strings("nan", "last", "_Unused")], **ML, **labels
    )
    cases.check()


def test_linear_and_support_vector_models_match_onnxruntime(tmp_path):
    cases = Cases(tmp_path)
    linear = {"coefficients": numbers(9), "intercepts": numbers(3)}
    add_from_onnxruntime(cases, "LinearRegressor", [X], **ML, **linear, targets=3)
    for transform in ("NONE", "LOGISTIC", "SOFTMAX"):
        options = {"classlabels_strings": list("abc"), "post_transform": transform}
        add_from_onnxruntime(cases, "LinearClassifier", [np.float64(X)], outputs=2, **ML, **linear, **options)
    add_from_onnxruntime(
        cases, "SVMRegressor", [X], **ML, coefficients=numbers(3), rho=[1.0], kernel_params=[0.0] * 3
    )
    for kernel in ("LINEAR", "POLY", "RBF", "SIGMOID"):
        vectors = ML | {"kernel_type": kernel, "kernel_params": [0.3, 0.5, 3], "support_vectors": numbers(60)}
        regressor = {
            "n_supports": 20,
            "coefficients": numbers(20),
            "rho": [0.1],
            "one_class": int(kernel == "POLY"),
        }
        add_from_onnxruntime(cases, "SVMRegressor", [X], **vectors, **regressor)
        for sizes, pairs in [([8, 12], 1), ([3, 4, 6, 7], 6)]:
            machines = {
                "vectors_per_class": sizes,
                "coefficients": numbers(20 * (len(sizes) - 1)),
                "rho": numbers(pairs),
            }
            for chances in ({}, {"prob_a": [-0.5] * pairs, "prob_b": numbers(pairs)}):
                options = vectors | machines | chances | {"classlabels_ints": sizes}
                add_from_onnxruntime(cases, "SVMClassifier", [X], outputs=2, **options)
    cases.check(levels=["full"], atol=1e-4)


def test_an_unknown_category_may_be_an_error(tmp_path):
    case = Cases(tmp_path).add("OneHotEncoder", [strings("c")], [X], **ML, cats_strings=["a"], zeros=0)
    assert "not one of the 1 known categories" in refusal(case)


def test_maps_pass_between_nodes(tmp_path):
    cases, x = Cases(tmp_path), np.float32([[1.5, 2, 3]])
    for keys, op, attributes, y in [
        (
            {"classlabels_strings": list("abc")},
            "DictVectorizer",
            {"string_vocabulary": list("cza")},
            [3, 0, 1.5],
        ),
        ({"classlabels_int64s": [5, 1, 2]}, "DictVectorizer", {"int64_vocabulary": [1]}, [2.0]),
        ({"classlabels_int64s": [5, 1, 2]}, "CastMap", {"cast_to": "TO_INT64"}, [2, 3, 1]),
        ({"classlabels_int64s": [5, 1, 2]}, "CastMap", {"map_form": "SPARSE", "max_map": 4}, [0, 2, 3, 0.0]),
    ]:
        nodes = [
            helper.make_node("ZipMap", ["x"], ["m"], **ML, **keys),
            helper.make_node(op, ["m"], ["y"], **ML, **attributes),
        ]
        cases.add_graph(
            nodes, {"x": x}, {"y": np.array([y], np.int64 if "cast_to" in attributes else np.float32)}
        )
    cases.check()


def test_a_map_is_declared_with_its_keys(tmp_path):
    model = make_model(
        [helper.make_node("ZipMap", ["x"], ["y"], **ML, classlabels_strings=list("abc"))], {"x": X}, ["y"]
    )
    scores = helper.make_map_type_proto(onnx.TensorProto.STRING, helper.make_tensor_type_proto(1, []))
    model.graph.output[0].type.CopyFrom(helper.make_sequence_type_proto(scores))
    onnx.save(model, tmp_path / "model.onnx")
    assert "sequence of maps from string to float32" in program.run("inspect", tmp_path / "model.onnx").stdout
