"""The ways in which each peer can run a case on one thread. Its fastest way with right results counts.

A peer is imported only in the process that times it.
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import onnx

import numpy as np
from peer_case import Call, PeerCase

Ways = dict[str, Callable[[], Call]]


def open_ort_session(file: Path) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])


def onnxruntime_ways(case: PeerCase) -> Ways:
    def plain() -> Call:
        run = partial(open_ort_session(case.file).run, [*case.expected], case.inputs)
        return Call(run, run)

    def bound() -> Call:
        session = open_ort_session(case.file)
        binding = session.io_binding()
        for name, array in case.inputs.items():
            binding.bind_cpu_input(name, array)
        outputs = [np.zeros_like(array) for array in case.expected.values()]
        for name, array in zip(case.expected, outputs, strict=True):
            binding.bind_output(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)
        return Call(partial(session.run_with_iobinding, binding), lambda: outputs)

    return {"plain": plain, "bound inputs and outputs": bound}


def openvino_ways(case: PeerCase) -> Ways:
    # Without this package, OpenVINO sends no usage data.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    def prepare(fix_shapes: bool = False, infer_types: bool = False, **settings: object) -> Call:
        core = openvino.Core()
        source = onnx.shape_inference.infer_shapes(onnx.load(case.file)).SerializeToString() if infer_types else None
        model = core.read_model(source or case.file)
        if fix_shapes:
            model.reshape({name: [*array.shape] for name, array in case.inputs.items()})
        settings |= {"INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": 1}
        request = core.compile_model(model, "CPU", settings).create_infer_request()
        for name, array in case.inputs.items():
            request.get_tensor(name).shape = array.shape
            request.get_tensor(name).data[...] = array
        # The inputs are in place, so this skips the Python wrapper that sorts them out.
        run = partial(super(openvino.InferRequest, request).infer, {}, True, False)
        return Call(run, lambda: [tensor.data for tensor in request.output_tensors])

    ways: Ways = {"declared shapes": prepare}
    # By default it rounds the activations of these products, which not every model allows.
    if any(node.op_type == "MatMulNBits" for node in case.graph.node):
        ways["exact activations"] = partial(prepare, DYNAMIC_QUANTIZATION_GROUP_SIZE=0)
    if any(size.dim_param for each in case.graph.input for size in each.type.tensor_type.shape.dim):
        ways["fixed shapes"] = partial(prepare, fix_shapes=True)
    # ONNX lets the body of a loop leave out its types, but OpenVINO may need them.
    if any(node.op_type in ("Loop", "Scan") for node in case.graph.node):
        ways["inferred types"] = partial(prepare, fix_shapes=True, infer_types=True)
    return ways


def jax_ways(case: PeerCase) -> Ways:
    import jax

    from jax_formulas import FORMULAS, Formula

    jax.config.update("jax_platforms", "cpu")
    # A call then returns when it is done, and hands nothing to another thread.
    jax.config.update("jax_cpu_enable_async_dispatch", False)

    def prepare(formula: Formula, vector_bits: int) -> Call:
        inputs = [*map(jax.device_put, case.inputs.values())]
        compiled = jax.jit(partial(formula, case), compiler_options={"xla_cpu_prefer_vector_width": vector_bits})
        return Call(lambda: compiled(*inputs)[0].block_until_ready(), lambda: compiled(*inputs))

    # XLA prefers 256 bits by default.
    return {
        f"{formula.__name__}, {bits}-bit vectors": partial(prepare, formula, bits)
        for formula in FORMULAS[case.name]
        for bits in (256, 512)
    }


WAYS = {"onnxruntime": onnxruntime_ways, "openvino": openvino_ways, "jax": jax_ways}
