"""ONNX Runtime's exception classes, and which of them the engine's faults are."""


class Error(Exception):
    """The base of all that onnxrun raises."""


class Fail(Error): ...


class InvalidArgument(Error, ValueError): ...


class InvalidGraph(Error): ...


class InvalidProtobuf(Error): ...


class NoSuchFile(Error, FileNotFoundError): ...


class Unsupported(Error, NotImplementedError):
    """ONNX Runtime's NotImplemented, as which the package offers it."""


class RuntimeException(Error): ...


# Programs name these in `except` clauses. onnxrun never raises them.
class EngineError(Error): ...


class EPFail(Error): ...


class ModelLoaded(Error): ...


class NoModel(Error): ...


class NotFound(Error): ...


# ONNX Runtime divides faults in another way, so each of these is all that it might be there.
class ModelError(InvalidGraph, InvalidProtobuf, Unsupported, Fail, RuntimeException): ...


class RunError(Fail, RuntimeException): ...


BY_FAULT = {2: InvalidArgument, 3: ModelError, 4: InvalidArgument, 5: RunError}
CURES = {
    "allow_external_paths": "; if you trust the model, set SessionOptions.allow_external_paths",
    "memory_limit": "; raise SessionOptions.memory_limit",
    "optimize": "; another SessionOptions.optimize may avoid this",
    "timeout": "; raise SessionOptions.timeout to allow more",
}


def from_engine(fault: int, message: str, setting: str) -> Error:
    printable = message.encode(errors="surrogateescape").decode(errors="backslashreplace")
    return BY_FAULT.get(fault, RunError)(printable + CURES.get(setting, ""))


def lacking(feature: str) -> Unsupported:
    return Unsupported(f"onnxrun lacks {feature}, and to pass over it would change the results")
