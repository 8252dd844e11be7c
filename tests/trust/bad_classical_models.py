"""Models of ai.onnx.ml that must be refused, in rows like those of bad_models."""

import numpy as np
from onnx import helper, numpy_helper
from support.models import parse


def node(op, attributes, outputs=("y",), **changes):
    """One node that reads a row of two features."""
    model = parse("g (float x) => (y) <int64[2] shape = {1, 2}> { row = Expand(x, shape) }")
    model.graph.node.append(
        helper.make_node(op, ["row"], outputs, domain="ai.onnx.ml", **attributes | changes)
    )
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 5))
    return model


def older_trees(prefix):
    """A branch, another under it, and three leaves."""
    return {
        "nodes_treeids": [0] * 5,
        "nodes_nodeids": [0, 1, 2, 3, 4],
        "nodes_modes": ["BRANCH_LEQ"] * 2 + ["LEAF"] * 3,
        "nodes_featureids": [0] * 5,
        "nodes_values": [0.0] * 5,
        "nodes_truenodeids": [1, 3, 0, 0, 0],
        "nodes_falsenodeids": [2, 4, 0, 0, 0],
        f"{prefix}_treeids": [0],
        f"{prefix}_nodeids": [2],
        f"{prefix}_ids": [0],
        f"{prefix}_weights": [1.0],
    }


def regressor(**changes):
    return node("TreeEnsembleRegressor", older_trees("target"), **changes)


def classifier(**changes):
    return node("TreeEnsembleClassifier", older_trees("class"), ("y", "scores"), **changes)


def ensemble(**changes):
    stump = {
        "n_targets": 1,
        "tree_roots": [0],
        "nodes_featureids": [0],
        "nodes_modes": numpy_helper.from_array(np.uint8([0])),
        "nodes_splits": numpy_helper.from_array(np.float32([0])),
        "nodes_truenodeids": [0],
        "nodes_falsenodeids": [0],
        "nodes_trueleafs": [1],
        "nodes_falseleafs": [1],
        "leaf_targetids": [0],
        "leaf_weights": numpy_helper.from_array(np.float32([1])),
    }
    return node("TreeEnsemble", stump, **changes)


def machine(**changes):
    vectors = {"support_vectors": [1.0] * 4, "vectors_per_class": [1, 1], "coefficients": [1.0] * 2}
    return node(
        "SVMClassifier", vectors | {"rho": [0.0], "classlabels_ints": [0, 1]}, ("y", "scores"), **changes
    )


THREE = [1.0, 2.0, 3.0]

BAD_CLASSICAL_MODELS = {
    "tree with a cycle": (regressor(nodes_truenodeids=[1, 1, 0, 0, 0]), "cycle"),
    "tree whose root is in a cycle": (regressor(nodes_truenodeids=[1, 0, 0, 0, 0]), "cycle"),
    "child out of range": (regressor(nodes_truenodeids=[1, 9, 0, 0, 0]), "tree 0 has no node 9"),
    "node listed twice": (regressor(nodes_nodeids=[0, 1, 2, 3, 3]), "two nodes numbered 3"),
    "node lists of unequal lengths": (regressor(nodes_featureids=[0]), "nodes_featureids has 1 values"),
    "vote lists of unequal lengths": (regressor(target_ids=[0, 0]), "target_ids has 2 values"),
    "vote of a missing tree": (regressor(target_treeids=[4]), "tree 4 has no node"),
    "target out of range": (regressor(target_ids=[1]), "target 1"),
    "too many targets": (regressor(n_targets=2**60), "too many"),
    "too many base values": (regressor(base_values=THREE), "3 base values"),
    "feature out of range": (regressor(nodes_featureids=[2] * 5), "no feature 2"),
    "negative feature": (regressor(nodes_featureids=[-1] * 5), "no feature -1"),
    "unknown mode": (regressor(nodes_modes=["TWIG"] * 5), "TWIG"),
    "classes without labels": (classifier(), "classlabels_int64s"),
    "class out of range": (classifier(classlabels_int64s=[1, 2], class_ids=[2]), "target 2"),
    "ensemble with a cycle": (ensemble(nodes_trueleafs=[0]), "cycle"),
    "leaf out of range": (ensemble(nodes_truenodeids=[1]), "no leaf 1"),
    "root out of range": (ensemble(tree_roots=[-1]), "no node -1"),
    "coefficients for other features": (node("LinearRegressor", {"coefficients": THREE}), "no feature 2"),
    "coefficients for fewer features": (node("LinearRegressor", {"coefficients": [1.0]}), "takes 1 features"),
    "coefficients for other classes": (
        node("LinearClassifier", {"coefficients": THREE}, classlabels_ints=[0, 1]),
        "divide",
    ),
    "intercepts for other targets": (
        node("LinearRegressor", {"coefficients": [1.0] * 2}, intercepts=THREE),
        "3 intercepts",
    ),
    "support vectors for other counts": (machine(vectors_per_class=[1, 2]), "support_vectors"),
    "negative count of vectors": (machine(vectors_per_class=[3, -1]), "vectors_per_class"),
    "too few dual coefficients": (machine(coefficients=[1.0]), "coefficients has 1"),
    "half a sigmoid": (machine(prob_a=[1.0]), "prob_b"),
    "too few kernel parameters": (machine(kernel_params=[1.0]), "kernel_params"),
    "too many supports": (
        node("SVMRegressor", {"n_supports": 2**40, "support_vectors": THREE}),
        "support_vectors",
    ),
    "scales for other features": (node("Scaler", {"scale": THREE}), "scale has 3 values"),
    "fillers for other features": (node("Imputer", {"imputed_value_floats": THREE}), "3 values"),
    "unknown norm": (node("Normalizer", {"norm": "L3"}), "L3"),
    "widths for other inputs": (node("FeatureVectorizer", {"inputdimensions": [1, 1]}), "inputdimensions"),
    "categories of another type": (node("OneHotEncoder", {"cats_strings": ["a"]}), "categories are string"),
    "categories of unequal lengths": (
        node("CategoryMapper", {"cats_strings": ["a"], "cats_int64s": [1, 2]}),
        "2 keys",
    ),
    "labels for other columns": (node("ZipMap", {"classlabels_int64s": [1, 2, 3]}), "3 labels"),
    "tensor for a dictionary": (node("DictVectorizer", {"int64_vocabulary": [1]}), "must be a map"),
    "huge sparse map": (node("CastMap", {"map_form": "SPARSE", "max_map": 2**60}), "max_map"),
}
