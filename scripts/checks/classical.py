"""Checks onnxrun on scikit-learn, LightGBM and XGBoost models, as their usual converters write them.

Each is fitted with default options. Where ONNX Runtime gives its library's predictions, onnxrun must too.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import lightgbm
import numpy as np
import onnx
import onnxmltools
import onnxruntime
import skl2onnx
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from skl2onnx._supported_operators import sklearn_operator_name_map
from skl2onnx.common import data_types
from sklearn import base, feature_extraction, linear_model, preprocessing, svm, tree

ROOT = Path(__file__).resolve().parents[2]
ROWS, FEATURES = 150, 6
OPSETS = {"": 21, "ai.onnx.ml": 3}
WORDS = np.array(["red", "green", "blue", "cyan", "grey", "teal"], object)
# What the estimators that have no default for them are given.
ARGUMENTS: dict[str, Callable[[Any], Any]] = {
    "estimator": lambda inner: inner,
    "estimators": lambda inner: [("a", inner), ("b", base.clone(inner))],
    "param_grid": lambda inner: {},
    "steps": lambda inner: [("scale", preprocessing.StandardScaler()), ("model", inner)],
    "transformer_list": lambda inner: [
        ("a", preprocessing.MinMaxScaler()),
        ("b", preprocessing.Normalizer()),
    ],
    "transformers": lambda inner: [("a", preprocessing.MinMaxScaler(), [0, 2])],
}
# Without these, the converter refuses them.
OPTIONS: dict[str, dict[str, Any]] = {
    "GaussianRandomProjection": {"n_components": 3},
    "GenericUnivariateSelect": {"param": 50},
    "KBinsDiscretizer": {"encode": "onehot-dense"},
    "KernelPCA": {"n_components": 3},
    "LocalOutlierFactor": {"novelty": True},
    "RadiusNeighborsClassifier": {"radius": 3.0},
    "RadiusNeighborsRegressor": {"radius": 3.0},
    "RandomTreesEmbedding": {"sparse_output": False, "n_estimators": 5},
    "SparseRandomProjection": {"n_components": 3},
    "VotingClassifier": {"flatten_transform": False, "voting": "soft"},
}


@dataclass
class Case:
    model: onnx.ModelProto
    x: Any
    expected: list[Any]  # for the model's first outputs


def table(classes: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Positive features, and a class or else a positive number for each row."""
    random = np.random.default_rng(0)
    x = random.uniform(0.1, 4, (ROWS, FEATURES)).astype(np.float32)
    y = x[:, 0] * x[:, 1] + 2 * x[:, 2] + random.uniform(0, 3, ROWS)
    return x, np.digitize(y, np.quantile(y, np.arange(1, classes) / classes)) if classes else y


def predictions(estimator: Any, x: Any) -> list[Any]:
    if (
        hasattr(estimator, "support_")
        and hasattr(estimator, "transform")
        or not hasattr(estimator, "predict")
    ):
        return [estimator.transform(x)]
    scores = [estimator.predict_proba(x)] if hasattr(estimator, "predict_proba") else []
    return [estimator.predict(x), *scores]


def instance(kind: Any, options: dict[str, Any]) -> Any:
    is_classifier = issubclass(kind, base.ClassifierMixin)
    inner = linear_model.LogisticRegression() if is_classifier else tree.DecisionTreeRegressor(max_depth=3)
    code = kind.__init__.__code__ if hasattr(kind.__init__, "__code__") else None
    required = code.co_varnames[1 : code.co_argcount - len(kind.__init__.__defaults__ or ())] if code else ()
    given = {name: ARGUMENTS[name](inner) for name in required} | OPTIONS.get(kind.__name__, {})
    estimator = kind(**given, **options)
    return estimator.set_params(random_state=0) if "random_state" in estimator.get_params() else estimator


def scikit(kind: Any, classes: int, **options: Any) -> Case:
    name = kind.__name__
    x, y = table(3 if "Select" in name and "Model" not in name or "Components" in name else classes)
    is_text = name in ("CountVectorizer", "TfidfVectorizer")
    if is_text:
        x = np.array([" ".join(WORDS[row]) for row in x.astype(int)], object)
    elif "Encoder" in name or name == "CategoricalNB":
        x = x.astype(np.int64)
    elif "Imputer" in name:
        x[x > 3.5] = np.nan
    if name.startswith("Multi") and "NB" not in name:
        y = np.stack([y, y[::-1]], axis=1)
    if name == "KernelCenterer":
        x = x @ x.T
    estimator = instance(kind, options)
    if name.startswith("Label"):
        x = WORDS[table(4)[1]]
        estimator.fit(x)
    else:
        estimator.fit(x, y)
    # The default locale, en_US, is one that ONNX Runtime may not find.
    model = skl2onnx.to_onnx(
        estimator, x[:1], target_opset=OPSETS, options={"locale": "C"} if is_text else None
    )
    return Case(model, x, predictions(estimator, x))


def dictionary() -> Case:
    rows = [{"a": 1.0, "b": 2.0}, {"c": 3.0, "a": 4.0}]
    estimator = feature_extraction.DictVectorizer().fit(rows)
    declared = data_types.DictionaryType(data_types.StringTensorType([1]), data_types.FloatTensorType([1]))
    return Case(
        skl2onnx.convert_sklearn(estimator, "g", [("X", declared)]), rows[1], [estimator.transform(rows[1:])]
    )


def boosted(library: str, classes: int, categories: bool) -> Case:
    """A tenth of the values are missing, and the first feature may be a category."""
    x, y = table(classes)
    x[:, 0] = np.floor(x[:, 0] * 2) * 3 % 8
    x[np.random.default_rng(1).random(x.shape) < 0.1] = np.nan
    declared = [("X", FloatTensorType([None, FEATURES]))]
    estimator: Any
    if library == "lightgbm":
        options: dict[str, Any] = {
            "min_child_samples": 5,
            "min_data_per_group": 5,
            "cat_smooth": 1,
            "verbose": -1,
        }
        estimator = (lightgbm.LGBMClassifier if classes else lightgbm.LGBMRegressor)(
            n_estimators=20, **options
        )
        estimator.fit(x, y, categorical_feature=[0] if categories else "auto")
        model = onnxmltools.convert_lightgbm(estimator, initial_types=declared)
    else:
        options = {"enable_categorical": True, "feature_types": list("cqqqqq")} if categories else {}
        estimator = (xgboost.XGBClassifier if classes else xgboost.XGBRegressor)(
            n_estimators=20, **options
        ).fit(x, y)
        model = onnxmltools.convert_xgboost(estimator, initial_types=declared)
    return Case(model, x, predictions(estimator, x))


def makers() -> Iterator[tuple[str, Callable[[], Case]]]:
    for kind in sorted(sklearn_operator_name_map, key=lambda kind: kind.__name__):
        if kind is feature_extraction.DictVectorizer:
            yield kind.__name__, dictionary
        elif kind.__module__.startswith("sklearn."):
            for classes in (2, 3) if issubclass(kind, base.ClassifierMixin) else (0,):
                yield f"{kind.__name__}-{classes}".removesuffix("-0"), partial(scikit, kind, classes)
    for classes, kernel in [(2, "rbf"), (3, "linear"), (4, "poly"), (3, "sigmoid")]:
        yield f"SVC-{kernel}-{classes}", partial(scikit, svm.SVC, classes, kernel=kernel, probability=True)
    for library in ("lightgbm", "xgboost"):
        for classes in (0, 2, 3):
            yield f"{library}-{classes}", partial(boosted, library, classes, False)
            yield f"{library}-categories-{classes}", partial(boosted, library, classes, True)


def dense(value: Any) -> np.ndarray:
    """A sequence of maps is a table, with a column for each key."""
    if isinstance(value, list) and isinstance(value[0], dict):
        return np.array([list(row.values()) for row in value])
    if isinstance(value, list):
        return np.hstack(value)
    return np.asarray(value.toarray() if hasattr(value, "toarray") else value)


def matches(got: Any, want: Any) -> bool:
    got, want = dense(got).ravel(), dense(want).ravel()
    if got.shape != want.shape or want.dtype.kind != "f":
        return got.tolist() == want.tolist()
    return bool(np.allclose(got, want, rtol=1e-3, atol=1e-4, equal_nan=True))


def run_onnxruntime(case: Case) -> list[Any]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(case.model.SerializeToString(), options)
    return list(session.run(None, {"X": case.x}))


def run_onnxrun(program: Path, case: Case) -> list[Any]:
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(case.model, f"{folder}/model.onnx")
        if isinstance(case.x, dict):
            values = onnx.numpy_helper.from_list([np.array(value, np.float32) for value in case.x.values()])
            entries = onnx.helper.make_map(
                "X", onnx.TensorProto.STRING, [key.encode() for key in case.x], values
            )
            Path(given := f"{folder}/x.pb").write_bytes(entries.SerializeToString())
        else:
            np.save(given := f"{folder}/x.npy", case.x.astype(str) if case.x.dtype == object else case.x)
        command = [str(program), "run", f"{folder}/model.onnx", "-i", f"X={given}", "-o", f"{folder}/y.npz"]
        done = subprocess.run([*command, "--threads", "1"], capture_output=True, text=True)
        if done.returncode != 0:
            raise RuntimeError(done.stderr.strip())
        arrays = np.load(f"{folder}/y.npz")
        # The tensors of a sequence are saved one by one.
        names = [output.name for output in case.model.graph.output]
        return [
            arrays[name] if name in arrays else [arrays[key] for key in arrays if key.startswith(name)]
            for name in names
        ]


def judge(program: Path, make: Callable[[], Case]) -> str:
    """Begins with "ok", "skipped" or "FAILED"."""
    try:
        case = make()
        peer = run_onnxruntime(case)
    except Exception as error:  # the libraries raise all kinds
        return f"skipped: it does not convert, or ONNX Runtime refuses it: {str(error).strip()[:80]!r}"
    try:
        ours = run_onnxrun(program, case)
    except RuntimeError as error:
        return f"FAILED: {error}"
    # An output that the library does not give, or that ONNX Runtime gets wrong, is only looked at.
    judged = [index for index, want in enumerate(case.expected[: len(peer)]) if matches(peer[index], want)]
    wrong = [index for index in judged if not matches(ours[index], case.expected[index])]
    if wrong:
        return f"FAILED: outputs {wrong} differ from the library's"
    others = [
        index for index in range(len(ours)) if index not in judged and not matches(ours[index], peer[index])
    ]
    note = f"; outputs {others} differ from ONNX Runtime's" if others else ""
    return ("ok" if judged else "skipped: ONNX Runtime differs from the library") + note


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the cases to check; by default all")
    parser.add_argument("--program", type=Path, default=ROOT / "build" / "onnxrun")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    cases = dict(makers())
    verdicts = []
    for name in arguments.names or cases:
        verdicts.append(judge(arguments.program, cases[name]))
        print(f"{name:36} {verdicts[-1]}", flush=True)
    counts = {
        word: sum(verdict.startswith(word) for verdict in verdicts) for word in ("ok", "skipped", "FAILED")
    }
    print(f"{counts['ok']} agree, {counts['skipped']} skipped, {counts['FAILED']} failed")
    return 1 if counts["FAILED"] else 0


if __name__ == "__main__":
    sys.exit(main())
