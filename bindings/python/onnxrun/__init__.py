"""Runs ONNX models on the CPU, with ONNX Runtime's interface."""

from ._binding import IOBinding, OrtDevice, OrtValue
from ._errors import (
    EngineError,
    EPFail,
    Error,
    Fail,
    InvalidArgument,
    InvalidGraph,
    InvalidProtobuf,
    ModelLoaded,
    NoModel,
    NoSuchFile,
    NotFound,
    RuntimeException,
    Unsupported,
)
from ._metadata import ModelMetadata, NodeArg
from ._options import ExecutionMode, ExecutionOrder, GraphOptimizationLevel, RunOptions, SessionOptions
from ._process import (
    disable_telemetry_events,
    enable_telemetry_events,
    get_all_providers,
    get_available_providers,
    get_build_info,
    get_device,
    get_version_string,
    preload_dlls,
    set_default_logger_severity,
    set_default_logger_verbosity,
    set_seed,
)
from ._replace import replace_onnxruntime
from ._session import InferenceSession

NotImplemented = Unsupported  # not in __all__, where it would hide the built-in
__all__ = [
    "EPFail", "EngineError", "Error", "ExecutionMode", "ExecutionOrder", "Fail", "GraphOptimizationLevel",
    "IOBinding", "InferenceSession", "InvalidArgument", "InvalidGraph", "InvalidProtobuf", "ModelLoaded",
    "ModelMetadata", "NoModel", "NoSuchFile", "NodeArg", "NotFound", "OrtDevice", "OrtValue",
    "RunOptions", "RuntimeException", "SessionOptions", "disable_telemetry_events", "enable_telemetry_events",
    "get_all_providers", "get_available_providers", "get_build_info", "get_device", "get_version_string",
    "preload_dlls", "replace_onnxruntime", "set_default_logger_severity", "set_default_logger_verbosity",
    "set_seed",
]  # fmt: skip


def __getattr__(name: str) -> str:
    if name != "__version__":
        raise AttributeError(f"module 'onnxrun' has no attribute '{name}'")
    return get_version_string()
