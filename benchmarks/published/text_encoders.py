"""MiniLM. Two files are downloaded, and ORT's tools make the other forms from the float one."""

from pathlib import Path

import onnx

import numpy as np
from case_files import HALF, INT8, Feed, scratch, sibling, write_case
from sample_inputs import hub, token_ids
from usual_tools import dynamic_int8, four_bit, half, in_order

MINILM = "Xenova/all-MiniLM-L6-v2"


def bert_feeds() -> list[Feed]:
    """One text of 128 tokens, and a batch of three short ones with padding."""
    feeds: list[Feed] = []
    for lengths in ([128], [19, 12, 7]):
        ids = token_ids(MINILM, len(lengths), max(lengths))
        mask = (np.arange(max(lengths)) < np.array(lengths)[:, None]).astype(np.int64)
        ids[:, 0] = 101
        ids[np.arange(len(lengths)), np.array(lengths) - 1] = 102
        feeds.append({"input_ids": ids * mask, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)})
    return feeds


def minilm_quantized(case: Path) -> None:
    write_case(case, hub(MINILM, "onnx/model_quantized.onnx"), bert_feeds(), INT8)


def minilm_float(case: Path) -> None:
    write_case(case, hub(MINILM, "onnx/model.onnx"), bert_feeds())


def with_layer_norms(source: onnx.ModelProto) -> onnx.ModelProto:
    """ORT 1.24, with all its optimisations, cannot load a float16 model that spells out its layer norms."""
    from onnxruntime.transformers.fusion_layernorm import FusionLayerNormalization
    from onnxruntime.transformers.onnx_model import OnnxModel

    wrapper = OnnxModel(source)
    FusionLayerNormalization(wrapper).apply()
    return in_order(wrapper)


def minilm_fp16(case: Path) -> None:
    write_case(case, half(onnx.load(hub(MINILM, "onnx/model.onnx"))), bert_feeds(), HALF)
    write_case(
        sibling(case, "norms"), half(with_layer_norms(onnx.load(hub(MINILM, "onnx/model.onnx")))), bert_feeds(), HALF
    )


def minilm_q4(case: Path) -> None:
    write_case(case, four_bit(hub(MINILM, "onnx/model.onnx")), bert_feeds())


def minilm_q4f16(case: Path) -> None:
    write_case(case, half(four_bit(hub(MINILM, "onnx/model.onnx"))), bert_feeds(), HALF)
    write_case(
        sibling(case, "norms"), half(with_layer_norms(four_bit(hub(MINILM, "onnx/model.onnx")))), bert_feeds(), HALF
    )


def minilm_bnb4(case: Path) -> None:
    from onnxruntime.quantization.matmul_bnb4_quantizer import MatMulBnb4Quantizer

    quantizer = MatMulBnb4Quantizer(onnx.load(hub(MINILM, "onnx/model.onnx")), MatMulBnb4Quantizer.NF4, 64)
    quantizer.process()
    write_case(case, quantizer.model.model, bert_feeds())


def fused_bert(case: Path, source: Path, heads: int, width: int) -> Path:
    from onnxruntime.transformers.optimizer import optimize_model

    path = scratch(case, case.name + "_fused.onnx")
    optimize_model(str(source), "bert", heads, width).save_model_to_file(str(path))
    return path


def minilm_fused(case: Path) -> None:
    fused = fused_bert(case, hub(MINILM, "onnx/model.onnx"), 12, 384)
    write_case(case, fused, bert_feeds())
    extra = {"DefaultTensorType": onnx.TensorProto.FLOAT}
    write_case(
        sibling(case, "int8"), dynamic_int8(case, fused, reduce_range=True, extra_options=extra), bert_feeds(), INT8
    )
