"""A session that stands in for onnxruntime's."""

import os
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from clew import _native
from clew._native import NodeArg
from clew.models import Feed, Source, load
from clew.options import ProviderOptions, Providers, SessionOptions, provider_entries, session_entries
from clew.provider import CLEW_PROVIDER, CPU_PROVIDER, get_available_providers

_LEAST_MODEL = b'<opset_import: ["": 18]> least (float x) => (float y) { y = Neg(x) }'


@dataclass
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


class InferenceSession(_native.Session):
    """Compiles a model to native code. Many threads may call `run` at once."""

    def __init__(
        self,
        path_or_bytes: Source,
        sess_options: Any = None,
        providers: Providers | None = None,
        provider_options: Sequence[ProviderOptions] | None = None,
        **tuning: Any,
    ) -> None:
        """`sess_options` is a `SessionOptions` of Clew or of onnxruntime. Further arguments do nothing."""
        super().__init__()
        self._sess_options = SessionOptions() if sess_options is None else sess_options
        own = self._sess_options if isinstance(self._sess_options, SessionOptions) else SessionOptions()
        # Optimum reads this member of onnxruntime's sessions.
        self._model_path = os.fspath(path_or_bytes) if isinstance(path_or_bytes, str | os.PathLike) else None
        model = load(path_or_bytes).with_weights(own.initializers)
        names = {size for port in model.inputs for size in port.shape}
        self.model = model.pin({name: size for name, size in own.free_dimensions.items() if name in names})
        self._metadata = ModelMetadata(*model._describe())
        self._operator_libraries = list(own.operator_libraries)
        self._session_entries = session_entries(self._sess_options)
        self.set_providers(providers, provider_options)

    def set_providers(
        self, providers: Providers | None = None, provider_options: Sequence[ProviderOptions] | None = None
    ) -> None:
        """Compiles again, with the options that are given for Clew's provider."""
        self._use(provider_entries(providers, provider_options))

    def _use(self, entries: dict[str, str]) -> None:
        try:
            self._compile(self.model, (self._session_entries | entries, self._operator_libraries))
        except _native.Error as error:
            if "cannot load ONNX Runtime" in str(error):
                error.add_note("Such nodes need `pip install onnxruntime`.")
            raise
        self._provider_entries = entries

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Feed,
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: Any = None,
    ) -> None:
        """Runs on a new thread, which then calls `callback(outputs, user_data, error)`."""
        feed = dict(input_feed)

        def work() -> None:
            try:
                outputs, message = self.run(output_names, feed, run_options), ""
            except Exception as error:
                outputs, message = [], str(error)
            callback(outputs, user_data, message)

        threading.Thread(target=work).start()

    def get_inputs(self) -> list[NodeArg]:
        return [port for port in self.model.inputs if not port.has_default]

    def get_overridable_initializers(self) -> list[NodeArg]:
        return [port for port in self.model.inputs if port.has_default]

    def get_outputs(self) -> list[NodeArg]:
        return self.model.outputs

    def get_modelmeta(self) -> ModelMetadata:
        return self._metadata

    def get_session_options(self) -> Any:
        return self._sess_options

    def get_providers(self) -> list[str]:
        return get_available_providers()

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {CLEW_PROVIDER: dict(self._provider_entries), CPU_PROVIDER: {}}

    def enable_fallback(self) -> None:
        """Does nothing. In onnxruntime it is about trying other providers after a failed call."""

    disable_fallback = enable_fallback

    def io_binding(self, *arguments: Any, **named: Any) -> NoReturn:
        raise NotImplementedError(
            "Clew's session has no IOBinding: `run` copies nothing, and the plugin takes bindings"
        )

    run_with_iobinding = io_binding

    @property
    def _sess(self) -> Any:
        """What `onnxruntime.IOBinding` is made from. Optimum makes one for each session, even if it never uses it."""
        # The package's own name for the class may have been given to this one.
        from onnxruntime.capi import onnxruntime_inference_collection as onnxruntime

        options = onnxruntime.C.SessionOptions()
        options.intra_op_num_threads = 1
        return onnxruntime.InferenceSession(load(_LEAST_MODEL).to_bytes(), options)._sess

    def __reduce__(self) -> tuple[Any, ...]:
        """Holds the model, and not its code, which may not suit the machine that loads it."""
        state = dict(self.__dict__)
        if not isinstance(self._sess_options, SessionOptions):
            state["_sess_options"] = SessionOptions(self._sess_options.intra_op_num_threads)
        return _blank, (type(self),), state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__init__()
        self.__dict__.update(state)
        self._use(self._provider_entries)


def _blank(kind: type[InferenceSession]) -> InferenceSession:
    return kind.__new__(kind)


def explain(model: Source, inputs: Feed | None = None, **options: Any) -> str:
    """The kernels, what fused, and what falls back and why. Code that depends on its inputs needs some."""
    session = InferenceSession(model, providers=[(CLEW_PROVIDER, options)])
    if inputs is not None:
        session.run(None, inputs)
    return session.explain()
