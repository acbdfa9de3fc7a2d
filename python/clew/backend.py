"""Clew as a back end of the onnx package, for `onnx.backend.test` and other users of that interface."""

from collections.abc import Mapping, Sequence
from typing import Any

from onnx import ModelProto, NodeProto, ValueInfoProto, defs, helper
from onnx.backend.base import Backend, BackendRep, namedtupledict

import numpy as np
from clew.provider import CLEW_PROVIDER
from clew.session import InferenceSession


def _port_for(name: str, value: Any) -> ValueInfoProto:
    is_sequence = isinstance(value, list) and len(value) > 0 and isinstance(value[0], np.ndarray)
    array = np.asarray(value[0] if is_sequence else value)
    element = helper.np_dtype_to_tensor_dtype(array.dtype)
    if is_sequence:
        return helper.make_tensor_sequence_value_info(name, element, None)
    return helper.make_tensor_value_info(name, element, array.shape)


class ClewBackendRep(BackendRep):
    def __init__(self, session: InferenceSession) -> None:
        self.session = session
        self._names = [port.name for port in session.get_inputs()]
        self._outputs = namedtupledict("Outputs", [port.name for port in session.get_outputs()])

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes a dict, a list with a value for each input that has no default, or the only input itself."""
        if not isinstance(inputs, Mapping):
            values = inputs if isinstance(inputs, list | tuple) else [inputs]
            if len(values) != len(self._names):
                raise ValueError(f"the model has {len(self._names)} inputs, but {len(values)} were given")
            inputs = dict(zip(self._names, values, strict=True))
        outputs: tuple[Any, ...] = self._outputs(*self.session.run(None, inputs))
        return outputs


class ClewBackend(Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def prepare(cls, model: ModelProto, device: str = "CPU", **kwargs: Any) -> ClewBackendRep:
        """`options` may hold those of Clew's provider. ONNX's runner passes further arguments of its own."""
        if not cls.supports_device(device):
            raise ValueError(f"Clew's back end runs on the CPU, not on {device}")
        return ClewBackendRep(InferenceSession(model, providers=[(CLEW_PROVIDER, kwargs.get("options", {}))]))

    @classmethod
    def run_node(
        cls,
        node: NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """`inputs` has an array, or a list of them for a sequence, for each input that is present."""
        feed = dict(zip(filter(None, node.input), inputs, strict=True))
        ports = [_port_for(name, value) for name, value in feed.items()]
        results = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        # The newest opset of the onnx package may be past Clew's, though this operator has not changed.
        version = kwargs.get("opset_version") or defs.get_schema(node.op_type, node.domain).since_version
        opsets = [helper.make_opsetid(node.domain, version)]
        model = helper.make_model(helper.make_graph([node], "node", ports, results), opset_imports=opsets)
        return cls.prepare(model, device, **kwargs).run(feed)


is_compatible = ClewBackend.is_compatible
prepare = ClewBackend.prepare
run_model = ClewBackend.run_model
run_node = ClewBackend.run_node
supports_device = ClewBackend.supports_device
