"""A quick part of scripts/checks/classical.py: a model or two for each operator that the converters write."""

import subprocess
import sys

from support import program

NAMES = [
    "Binarizer",
    "DictVectorizer",
    "GradientBoostingClassifier-2",
    "GradientBoostingRegressor",
    "LabelEncoder",
    "LinearSVC-2",
    "LogisticRegression-3",
    "Normalizer",
    "OneClassSVM",
    "OneHotEncoder",
    "RandomForestClassifier-2",
    "Ridge",
    "SimpleImputer",
    "StandardScaler",
    "SVC-poly-4",
    "SVR",
    "lightgbm-categories-0",
    "lightgbm-categories-3",
    "xgboost-2",
    "xgboost-3",
]


def test_converted_models_agree_with_their_libraries():
    script = program.ROOT / "scripts" / "checks" / "classical.py"
    done = subprocess.run(
        [sys.executable, script, "--program", program.PROGRAM, *NAMES], capture_output=True, text=True
    )
    assert done.stdout.endswith(f"{len(NAMES)} agree, 0 skipped, 0 failed\n"), done.stdout + done.stderr
