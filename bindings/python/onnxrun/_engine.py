"""The extension module, which is loaded when first needed: a library may import us and never run a model."""

from types import ModuleType


def core() -> ModuleType:
    from . import _core

    return _core
