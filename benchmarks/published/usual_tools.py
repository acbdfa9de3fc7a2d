"""The exporters and quantizers that most people use, with their usual settings."""

from pathlib import Path
from typing import Any

import onnx

from case_files import scratch


def optimum_export(case: Path, repository: str, task: str) -> Path:
    folder = scratch(case, repository.split("/")[1])
    if not (folder / "done").exists():
        from optimum.exporters.onnx.convert import onnx_export_from_model
        from optimum.exporters.tasks import TasksManager

        options = {"use_pretrained_backbone": False} if "detr" in repository else {}
        network = TasksManager.get_model_from_task(
            task, repository, framework="pt", library_name="transformers", **options
        )
        onnx_export_from_model(network, folder, task=task, do_validation=False)
        (folder / "done").touch()
    return folder


def dynamic_int8(case: Path, source: Path, **options: Any) -> Path:
    from onnxruntime.quantization import quantize_dynamic

    target = scratch(case, case.name + ".onnx")
    quantize_dynamic(onnx.load(source), target, **options)
    return target


def in_order(wrapper: Any) -> onnx.ModelProto:
    """ORT's tools add their nodes at the end."""
    wrapper.topological_sort()
    model: onnx.ModelProto = wrapper.model
    return model


def four_bit(source: Path) -> onnx.ModelProto:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantizer = MatMulNBitsQuantizer(onnx.load(source), block_size=32, is_symmetric=True)
    quantizer.process()
    return in_order(quantizer.model)


def half(source: onnx.ModelProto) -> onnx.ModelProto:
    from onnxruntime.transformers.onnx_model import OnnxModel

    wrapper = OnnxModel(source)
    wrapper.convert_float_to_float16(use_symbolic_shape_infer=False, keep_io_types=True)
    return in_order(wrapper)
