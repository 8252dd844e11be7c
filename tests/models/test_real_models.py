"""The script that compares trained models with ONNX Runtime."""

import argparse
import importlib
import sys
from types import SimpleNamespace

from scripts.checks import real
from scripts.checks.real.case import Case, NotExportable


def test_a_model_that_was_not_exported_is_no_pass(tmp_path, monkeypatch, capsys):
    for name in ("exported", "published"):  # they need the peers' environment
        monkeypatch.setitem(sys.modules, f"{real.__name__}.{name}", SimpleNamespace(CASES=[]))
    script = importlib.import_module("scripts.checks.real_models")

    def make(path):
        raise NotExportable("the exporter gave up")

    assert not script.check(Case("Net", "dynamo", make), argparse.Namespace(folder=tmp_path))
    assert "the exporter gave up" in capsys.readouterr().out
