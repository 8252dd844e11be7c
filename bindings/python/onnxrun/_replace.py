"""Stands in for the package onnxruntime."""

import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

NAME = "onnxruntime"
INTERFACE_VERSION = "1.32.0"  # libraries compare it with the versions of ONNX Runtime that they need
CAPI_MODULES = ("onnxruntime_pybind11_state", "_pybind_state", "onnxruntime_inference_collection")


def add_module(name: str, members: dict[str, Any], folders: list[str] | None = None) -> None:
    module = ModuleType(name)
    module.__spec__ = ModuleSpec(name, None, origin=__file__, is_package=folders is not None)
    vars(module).update(members, __file__=__file__)
    if folders is not None:
        module.__path__ = module.__spec__.submodule_search_locations = folders
    sys.modules[name] = module
    parent, _, child = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], child, module)


def replace_onnxruntime() -> None:
    """Makes later `import onnxruntime` statements in this process get onnxrun.

    If the real package is installed, its tools in Python (quantization, transformers) can still be imported,
    and its engine is never loaded.
    """
    import onnxrun

    if getattr(sys.modules.get(NAME), "InferenceSession", None) is onnxrun.InferenceSession:
        return
    for name in [name for name in sys.modules if name.partition(".")[0] == NAME]:
        del sys.modules[name]
    real = PathFinder.find_spec(NAME)
    members = {name: getattr(onnxrun, name) for name in [*onnxrun.__all__, "NotImplemented"]}
    members |= {"SessionIOBinding": onnxrun.IOBinding, "Session": onnxrun.InferenceSession}
    members |= {"__all__": onnxrun.__all__, "__version__": INTERFACE_VERSION}
    add_module(NAME, members, list(real.submodule_search_locations or []) if real else [])
    add_module(f"{NAME}.capi", {}, [])
    for name in CAPI_MODULES:
        add_module(f"{NAME}.capi.{name}", members)
    if not real:
        from ._distribution import StandInFinder

        sys.meta_path.append(StandInFinder(NAME, INTERFACE_VERSION))
