"""InferenceSession."""

import copy
import os
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ._binding import IOBinding, OrtValue
from ._errors import InvalidArgument, Unsupported
from ._loaded import LoadedModel
from ._metadata import ModelMetadata, NodeArg
from ._options import RunOptions, SessionOptions
from ._process import CPU_PROVIDER

if TYPE_CHECKING:
    from ._profile import Profile

DATA_FOLDER = "session.model_external_initializers_file_folder_path"

Providers = Sequence[str | tuple[str, Mapping[Any, Any]]]


class InferenceSession:
    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[Any, Any]] | None = None,
        **tuning: Any,
    ) -> None:
        if not isinstance(sess_options, SessionOptions | None):
            raise TypeError(f"sess_options must be onnxrun's SessionOptions, not {type(sess_options)}")
        self._sess_options = options = copy.deepcopy(sess_options) or SessionOptions()
        self._model_path: str | None = None
        self._model_bytes: bytes | None = None
        if isinstance(path_or_bytes, str | os.PathLike):
            path = self._model_path = os.fsdecode(path_or_bytes)
        elif isinstance(path_or_bytes, bytes | bytearray | memoryview):
            self._model_bytes = bytes(path_or_bytes)
            path = options._entries.get(DATA_FOLDER, "")
        else:
            raise TypeError(f"a model is a path or bytes, not {type(path_or_bytes)}")

        warn_of_other_providers(providers)
        self._model = LoadedModel(path, self._model_bytes, options._for_engine())
        # Libraries such as insightface read these two, and _model_path.
        self._providers, self._provider_options = [CPU_PROVIDER], {CPU_PROVIDER: dict[str, str]()}
        self._profile: Profile | None = None
        if options.enable_profiling:
            from . import _profile

            self._profile = _profile.Profile(options.profile_file_prefix)
        if options.optimized_model_filepath:
            self._save_as_it_is(os.fspath(options.optimized_model_filepath))

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """The outputs of those names, or all. Any value of the model's main graph may be asked for."""
        return self._run(output_names, input_feed, run_options, None)

    def _run(
        self,
        names: Sequence[str] | None,
        feed: Mapping[str, Any],
        options: RunOptions | None,
        destinations: list[tuple[str, np.ndarray]] | None,
    ) -> list[Any]:
        if type(feed) is not dict:
            if not hasattr(feed, "keys"):
                raise TypeError(f"the inputs must be a dict from names to values, not {type(feed)}")
            feed = dict(feed)
        if type(names) is str:
            raise TypeError(f'the outputs must be a list of names, such as ["{names}"], or None')
        if options is not None and not isinstance(options, RunOptions):
            raise TypeError(f"run_options must be onnxrun's RunOptions, not {type(options)}")
        model = self._model
        if model.mapped:
            model.check_mapped_files()
        cancel = options._cancel if options else None
        return model.session.run(
            names, feed, cancel, destinations, self._profile.steps if self._profile else None
        )

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        return [
            OrtValue(value) for value in self._run(output_names, input_dict_ort_values, run_options, None)
        ]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Calls `callback(outputs, user_data, error)` on another thread. The error is "" if there is none."""
        feed = dict(input_feed)

        def work() -> None:
            try:
                outputs, message = self._run(output_names, feed, run_options, None), ""
            except Exception as error:
                outputs, message = [], str(error)
            callback(outputs, user_data, message)

        threading.Thread(target=work).start()

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        bound = iobinding._outputs
        if not bound:
            raise InvalidArgument("no output is bound")
        destinations = [(name, array) for name, array in bound.items() if array is not None]
        results = self._run(list(bound), iobinding._inputs, run_options, destinations)
        iobinding._results = [
            new if own is None else own for own, new in zip(bound.values(), results, strict=True)
        ]

    def get_inputs(self) -> list[NodeArg]:
        return [
            port.node_arg(self._sess_options._sizes) for port in self._model.inputs if not port.has_default
        ]

    def get_overridable_initializers(self) -> list[NodeArg]:
        return [port.node_arg({}) for port in self._model.inputs if port.has_default]

    def get_outputs(self) -> list[NodeArg]:
        return [port.node_arg(self._sess_options._sizes) for port in self._model.outputs]

    def get_modelmeta(self) -> ModelMetadata:
        return ModelMetadata(*copy.deepcopy(self._model.metadata))

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def get_providers(self) -> list[str]:
        return [CPU_PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {CPU_PROVIDER: {}}

    def set_providers(
        self, providers: Providers | None = None, provider_options: Sequence[Mapping[Any, Any]] | None = None
    ) -> None:
        warn_of_other_providers(providers)

    def disable_fallback(self) -> None:
        pass

    def enable_fallback(self) -> None:
        pass

    def get_profiling_start_time_ns(self) -> int:
        return self._profile.start_ns if self._profile else 0

    def end_profiling(self) -> str:
        """Writes the Chrome trace, and returns its path."""
        profile, self._profile = self._profile, None
        return profile.write() if profile else ""

    def _save_as_it_is(self, path: str) -> None:
        """Programs ask for the optimised model so as to load it next time. The original serves for that."""
        if self._model.data_files or path.endswith(".ort"):
            raise Unsupported("optimized_model_filepath cannot take external data, or the .ort format")
        if os.path.realpath(path) != os.path.realpath(self._model.path):
            contents = self._model.read()
            with open(path, "wb") as file:
                file.write(contents)


def warn_of_other_providers(providers: Providers | None) -> None:
    for provider in [providers] if isinstance(providers, str) else providers or []:
        name = provider if isinstance(provider, str) else provider[0]
        if name != CPU_PROVIDER:
            warnings.warn(
                f"the provider '{name}' is not available, so onnxrun uses '{CPU_PROVIDER}'", stacklevel=3
            )
