"""SessionOptions and RunOptions. What only tunes ONNX Runtime is kept, and has no effect."""

import operator
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Literal, NoReturn

from ._engine import core
from ._errors import InvalidArgument, lacking

LEVELS = ("off", "direct", "full")
PRECISIONS = ("f32", "bf16")


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


def config_entry(entries: dict[str, str], key: str) -> str:
    if key not in entries:
        raise RuntimeError(f"there is no configuration entry {key}")
    return entries[key]


@dataclass(slots=True, kw_only=True, eq=False)
class SessionOptions:
    # onnxrun's own, as on the command line.
    optimize: Literal["off", "direct", "full"] = "full"
    precision: Literal["f32", "bf16"] = "f32"
    memory_limit: int = 0
    timeout: float = 0
    allow_external_paths: bool = False

    intra_op_num_threads: int = 0
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    optimized_model_filepath: str = ""

    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""

    _entries: dict[str, str] = field(default_factory=dict, repr=False)
    _sizes: dict[str, int] = field(default_factory=dict, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return config_entry(self._entries, key)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self._sizes[name] = size

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        pass

    def has_providers(self) -> bool:
        return False

    def add_initializer(self, *arguments: Any) -> NoReturn:
        raise lacking("initializers that are given from outside the model")

    add_external_initializers = add_external_initializers_from_files_in_memory = add_initializer

    def register_custom_ops_library(self, path: str) -> NoReturn:
        raise lacking("ONNX Runtime's libraries of custom operators")

    def _for_engine(self) -> tuple[int, int, int, int, float, bool]:
        for name, choices in ("optimize", LEVELS), ("precision", PRECISIONS):
            if getattr(self, name) not in choices:
                raise InvalidArgument(f"SessionOptions.{name} must be one of {', '.join(choices)}")
        if not (0 <= self.memory_limit < 2**63 and self.timeout >= 0):
            raise InvalidArgument("SessionOptions.memory_limit or timeout is out of range")
        return (
            max(operator.index(self.intra_op_num_threads), 0),
            LEVELS.index(self.optimize),
            PRECISIONS.index(self.precision),
            int(self.memory_limit),
            float(self.timeout),
            bool(self.allow_external_paths),
        )


class RunOptions:
    def __init__(self) -> None:
        self.log_severity_level = -1
        self.log_verbosity_level = 0
        self.logid = ""
        self.only_execute_path_to_fetches = False
        self._entries: dict[str, str] = {}
        self._cancel = core().Flag()

    @property
    def terminate(self) -> bool:
        """Set from any thread, this ends the runs that were given these options."""
        return self._cancel.is_set

    @terminate.setter
    def terminate(self, value: bool) -> None:
        self._cancel.is_set = bool(value)

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return config_entry(self._entries, key)

    def add_active_adapter(self, adapter: Any) -> NoReturn:
        raise lacking("LoRA adapters")
