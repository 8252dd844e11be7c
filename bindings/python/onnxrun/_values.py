"""Element types, and inputs that are anything but a dense NumPy array of a common type. _core calls this."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from ._errors import InvalidArgument, Unsupported

TENSOR, SEQUENCE, MAP, NONE = range(4)
UNDEFINED, STRING = 0, 8

# By ONNX's number: its name there, and in NumPy or ml_dtypes.
TYPES = {
    1: ("float", "float32"),
    2: ("uint8", "uint8"),
    3: ("int8", "int8"),
    4: ("uint16", "uint16"),
    5: ("int16", "int16"),
    6: ("int32", "int32"),
    7: ("int64", "int64"),
    8: ("string", "object"),
    9: ("bool", "bool"),
    10: ("float16", "float16"),
    11: ("double", "float64"),
    12: ("uint32", "uint32"),
    13: ("uint64", "uint64"),
    16: ("bfloat16", "bfloat16"),
    17: ("float8e4m3fn", "float8_e4m3fn"),
    18: ("float8e4m3fnuz", "float8_e4m3fnuz"),
    19: ("float8e5m2", "float8_e5m2"),
    20: ("float8e5m2fnuz", "float8_e5m2fnuz"),
    21: ("uint4", "uint4"),
    22: ("int4", "int4"),
    23: ("float4e2m1", "float4_e2m1fn"),
    24: ("float8e8m0", "float8_e8m0fnu"),
    25: ("uint2", "uint2"),
    26: ("int2", "int2"),
    27: ("float6e2m3", "float6_e2m3fn"),
    28: ("float6e3m2", "float6_e3m2fn"),
}
LAST_NUMPY_TYPE = 13
NUMBERS = {name: number for number, (_, name) in TYPES.items()}
NARROW_INTEGERS = {NUMBERS[name] for name in ("int4", "uint4", "int2", "uint2")}

Part = tuple[int, np.ndarray]


def onnx_name(number: int) -> str:
    return TYPES[number][0] if number in TYPES else "undefined"


@cache
def numpy_type(number: int) -> np.dtype:
    if number not in TYPES:
        raise InvalidArgument(f"{number} is not an ONNX element type that onnxrun has")
    name = TYPES[number][1]
    if number <= LAST_NUMPY_TYPE:
        return np.dtype(name)
    try:
        import ml_dtypes

        return np.dtype(getattr(ml_dtypes, name))
    except (ImportError, AttributeError):
        raise Unsupported(f"NumPy has no {name}; install the latest ml_dtypes, which adds it") from None


@cache
def element_type(dtype: np.dtype) -> int:
    if dtype.kind in "OSUT":
        return STRING
    number = NUMBERS.get(dtype.name)
    if number is None or dtype.itemsize != numpy_type(number).itemsize:
        raise InvalidArgument(f"arrays of {dtype} are not supported")
    return number


def as_array(value: Any, declared: int) -> np.ndarray:
    """Python's own numbers and lists take the declared type. Whatever has a type keeps it."""
    if isinstance(value, np.ndarray | np.generic):
        return np.asarray(value)
    if hasattr(value, "__dlpack__"):
        return np.from_dlpack(value)
    if hasattr(value, "__array__") or isinstance(value, memoryview):
        return np.asarray(value)
    if not isinstance(value, list | tuple | int | float | str | bytes):
        raise InvalidArgument(f"a {type(value).__name__} is not an array")
    array = np.asarray(value)
    if array.dtype.kind in "SU":
        return np.asarray(value, object)  # keeps NULs at the end
    if declared in (UNDEFINED, STRING) or array.dtype.kind == "O":
        return array
    wanted = numpy_type(declared)
    loses_values = (
        array.size and wanted.kind in "biu" and not np.array_equal(array, np.asarray(value, wanted))
    )
    return array if loses_values else np.asarray(value, wanted)


def as_part(value: Any, declared: int) -> Part:
    array = as_array(contents_of(value), declared)
    number = element_type(array.dtype)
    dense = np.int8 if number in NARROW_INTEGERS else numpy_type(number)  # the engine extends the sign
    return number, np.require(array, dense, ["C_CONTIGUOUS", "ALIGNED"])


def map_parts(value: Any, key_type: int, value_type: int, is_sequence: bool) -> list[Part]:
    rows = [value] if isinstance(value, Mapping) else value
    if not isinstance(rows, list | tuple) or not rows or not all(isinstance(row, Mapping) for row in rows):
        raise InvalidArgument(f"the model wants a dict, but got a {type(value).__name__}")
    keys = list(rows[0])
    if any(row.keys() != rows[0].keys() for row in rows):
        raise InvalidArgument("the dicts of a list must have the same keys")
    table = [[row[key] for key in keys] for row in rows]
    if not keys:
        return [(number, np.empty(0, numpy_type(number))) for number in (key_type, value_type)]
    return [as_part(keys, key_type), as_part(table if is_sequence or len(rows) > 1 else table[0], value_type)]


def contents_of(value: Any) -> Any:
    """What an OrtValue holds. Anything else is itself."""
    return getattr(value, "_ortvalue_contents", value)


def convert(value: Any, name: str, declared: int, key_type: int, is_sequence: bool) -> tuple[int, list[Part]]:
    """The kind of an input, and its parts: the array itself, a sequence's elements, or keys and values."""
    value = contents_of(value)
    try:
        if value is None:
            return NONE, []
        if key_type != UNDEFINED:
            return MAP, map_parts(value, key_type, declared, is_sequence)
        if isinstance(value, list | tuple) and (
            is_sequence or (declared == UNDEFINED and value and isinstance(value[0], np.ndarray))
        ):
            return SEQUENCE, [as_part(element, declared) for element in value]
        return TENSOR, [as_part(value, declared)]
    except (TypeError, ValueError, OverflowError, BufferError, RuntimeError) as error:
        raise InvalidArgument(f'input "{name}": {error}') from None
