"""The module among other libraries, signals, forks and the interpreter's end."""

import pytest
from support.program import ROOT
from support.sessions import ADD, LOOP, model_bytes

CELLS = f"""
def count(module):
    import numpy as np
    options = module.SessionOptions()
    options.intra_op_num_threads = 2
    session = module.InferenceSession({str(ROOT / "models/ssdcnet/cells.onnx")!r}, options)
    image = np.random.default_rng(0).random((1, 3, 64, 64), np.float32)
    return lambda: float(session.run(["count"], {{"image": image}})[0][0])
"""
ENDLESS = f"""
import os, signal, threading, time, onnxrun
session = onnxrun.InferenceSession({model_bytes(LOOP)!r})
def run(trips=2**62):
    return session.run(None, {{"trips": trips, "x": [0]}})
"""


@pytest.mark.parametrize(
    "order", ["onnxrun._core, torch, onnx, onnxruntime", "onnxruntime, onnx, torch, onnxrun"]
)
def test_beside_other_engines(python, order):
    script = f"""
import ctypes, math
ctypes.CDLL("libstdc++.so.6", ctypes.RTLD_GLOBAL)
import {order}
{CELLS}
assert math.isclose(count(onnxrun)(), count(onnxruntime)(), rel_tol=1e-3, abs_tol=1e-4)
assert torch.nn.Conv2d(3, 8, 3)(torch.ones(1, 3, 9, 9)).shape == (1, 8, 7, 7)
onnx.checker.check_model(onnx.load_from_string({model_bytes(ADD)!r}))
"""
    python(script)


def test_ctrl_c_stops_a_run_and_the_session_goes_on(python):
    script = """
threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    run()
except KeyboardInterrupt:
    print(run(1)[0])
"""
    assert python(ENDLESS + script) == "[0.]\n"


def test_the_interpreter_ends_cleanly_under_running_daemons(python):
    script = """
def briefly():
    while True:
        run(1)
for work in run, briefly:
    threading.Thread(target=work, daemon=True).start()
time.sleep(0.1)
raise SystemExit(7)
"""
    python(ENDLESS + script, expect=7)


def test_forked_children_go_on_with_the_session(python):
    script = """
import multiprocessing, onnxrun
run = count(onnxrun)
expected = run()
def agrees(_):
    return run() == expected
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(all(pool.map(agrees, range(8))), agrees(0))
"""
    assert python(CELLS + script) == "True True\n"


@pytest.mark.parametrize("is_installed, by_command", [(True, True), (True, False), (False, False)])
def test_replacing_onnxruntime(python, is_installed, by_command):
    hide = "import sys; sys.path[:] = [path for path in sys.path if 'site-packages' not in path]"
    prelude = (
        "import onnxrun\n"
        + ("" if is_installed else hide)
        + ("" if by_command else "\nonnxrun.replace_onnxruntime()")
    )
    script = """
import importlib.metadata, importlib.util, onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
assert onnxruntime.InferenceSession is onnxrun.InferenceSession and InvalidArgument is onnxrun.InvalidArgument
assert importlib.util.find_spec("onnxruntime")
assert importlib.metadata.version("onnxruntime").startswith("1.")
with open("/proc/self/maps") as maps:
    assert "onnxruntime" not in maps.read()
print(__name__)
"""
    assert python(prelude + script, *(["-m", "onnxrun"] if by_command else [])) == "__main__\n"


def test_nothing_is_replaced_unasked(python):
    assert python("import onnxrun, sys; print('onnxruntime' in sys.modules)") == "False\n"
