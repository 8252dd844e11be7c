"""OrtValue and IOBinding. All memory is the CPU's, so both are thin covers for NumPy arrays."""

import ctypes
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._errors import Fail, InvalidArgument
from ._values import STRING, element_type, numpy_type, onnx_name


def check_device(device_type: str) -> None:
    if device_type != "cpu":
        raise InvalidArgument(f'onnxrun has no device "{device_type}", only "cpu"')


def dtype_of(given: Any) -> np.dtype:
    """From a NumPy type, or from ONNX's number for one."""
    return numpy_type(given if isinstance(given, int) else element_type(np.dtype(given)))


def array_at(address: int, given_type: Any, shape: Sequence[int]) -> np.ndarray:
    dtype = dtype_of(given_type)
    if dtype.hasobject or any(size < 0 for size in shape):
        raise InvalidArgument(f"a buffer cannot hold {dtype} of the shape {list(shape)}")
    size = math.prod(shape) * dtype.itemsize
    if size == 0:
        return np.empty(shape, dtype)
    if not address:
        raise InvalidArgument("the buffer's address is null")
    return np.ndarray(shape, dtype, memoryview((ctypes.c_char * size).from_address(address)))


class OrtDevice:
    @staticmethod
    def make(ort_device_name: str, device_id: int = 0, vendor_id: int = -1) -> "OrtDevice":
        check_device(ort_device_name)
        return OrtDevice()

    def device_id(self) -> int:
        return 0

    def device_type(self) -> int:
        return 0


class OrtValue:
    """An array, a list of arrays, a dict or None."""

    def __init__(self, contents: Any) -> None:
        self._ortvalue_contents = contents

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: np.ndarray, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> "OrtValue":
        check_device(device_type)
        element_type(numpy_obj.dtype)
        return cls(np.asarray(numpy_obj, order="C"))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: np.ndarray, onnx_element_type: int) -> "OrtValue":
        return cls.ortvalue_from_numpy(data.view(numpy_type(onnx_element_type)))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: Any,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> "OrtValue":
        return cls.ortvalue_from_numpy(np.zeros(shape, dtype_of(element_type)), device_type)

    @classmethod
    def from_dlpack(cls, data: Any) -> "OrtValue":
        return cls.ortvalue_from_numpy(np.from_dlpack(data))

    def numpy(self) -> np.ndarray:
        if not self.is_tensor():
            raise InvalidArgument("the value is not a tensor")
        return self._ortvalue_contents

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.numpy(), dtype) if copy else np.asarray(self.numpy(), dtype)

    def __dlpack__(self, **keywords: Any) -> Any:
        return self.numpy().__dlpack__(**keywords)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.numpy().__dlpack_device__()

    def update_inplace(self, data: Any) -> None:
        source, target = np.asarray(data), self.numpy()
        if source.dtype != target.dtype or source.size != target.size:
            raise InvalidArgument(
                f"{source.dtype}{list(source.shape)} cannot replace {target.dtype}{self.shape()}"
            )
        target[...] = source.reshape(target.shape)

    def shape(self) -> list[int]:
        return list(self.numpy().shape)

    def element_type(self) -> int:
        return element_type(self.numpy().dtype)

    def data_type(self) -> str:
        if self.is_tensor_sequence() and self._ortvalue_contents:
            return f"seq({OrtValue(self._ortvalue_contents[0]).data_type()})"
        return f"tensor({onnx_name(self.element_type())})"

    def data_ptr(self) -> int:
        return self.numpy().ctypes.data

    def tensor_size_in_bytes(self) -> int:
        return self.numpy().nbytes

    def device_name(self) -> str:
        return "cpu"

    def has_value(self) -> bool:
        return self._ortvalue_contents is not None

    def is_tensor(self) -> bool:
        return isinstance(self._ortvalue_contents, np.ndarray)

    def is_tensor_sequence(self) -> bool:
        contents = self._ortvalue_contents
        return isinstance(contents, list) and all(isinstance(item, np.ndarray) for item in contents)

    def is_sparse_tensor(self) -> bool:
        return False


class IOBinding:
    def __init__(self, session: Any) -> None:
        self._inputs: dict[str, Any] = {}
        self._outputs: dict[str, np.ndarray | None] = {}  # None is left for the engine to allocate
        self._results: list[Any] | None = None

    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = ortvalue._ortvalue_contents

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: Any,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        check_device(device_type)
        self._inputs[name] = array_at(buffer_ptr, element_type, shape)

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        if ortvalue.element_type() == STRING:
            raise InvalidArgument(f'output "{name}": strings cannot be written in place')
        self._outputs[name] = ortvalue.numpy()

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        check_device(device_type)
        if buffer_ptr is None:
            self._outputs[name] = None
        elif element_type is None or shape is None:
            raise InvalidArgument("a buffer needs its element_type and shape")
        else:
            self._outputs[name] = array_at(buffer_ptr, element_type, shape)

    def get_outputs(self) -> list[OrtValue]:
        if self._results is None:
            raise Fail("there are no outputs before run_with_iobinding")
        return [OrtValue(result) for result in self._results]

    def copy_outputs_to_cpu(self) -> list[Any]:
        values = self.get_outputs()
        return [value.numpy().copy() if value.is_tensor() else value._ortvalue_contents for value in values]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._outputs.clear()
        self._results = None

    def synchronize_inputs(self) -> None:
        pass

    def synchronize_outputs(self) -> None:
        pass
