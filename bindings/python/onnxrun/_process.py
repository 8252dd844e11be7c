"""ONNX Runtime's functions about the process as a whole."""

from typing import Any, NoReturn

from ._engine import core
from ._errors import lacking

CPU_PROVIDER = "CPUExecutionProvider"


def get_available_providers() -> list[str]:
    return [CPU_PROVIDER]


def get_device() -> str:
    return "CPU"


def get_version_string() -> str:
    return core().version


def get_build_info() -> str:
    return f"onnxrun {core().version} ({core().backend_description()})"


def set_seed(seed: int) -> NoReturn:
    raise lacking("a seed for the whole process (a random node's own `seed` is followed)")


def accepted(*arguments: Any, **keywords: Any) -> None:
    """onnxrun has no log, telemetry or GPU libraries to set up."""


get_all_providers = get_available_providers
disable_telemetry_events = enable_telemetry_events = preload_dlls = accepted
set_default_logger_severity = set_default_logger_verbosity = accepted
