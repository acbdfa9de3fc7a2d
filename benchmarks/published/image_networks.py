"""ResNet-50, as floats and statically quantized, and DETR."""

from pathlib import Path

from case_files import INT8, Feed, scratch, sibling, write_case
from sample_inputs import PHOTOS, photos
from usual_tools import optimum_export


def write_classifier(case: Path, name: str) -> None:
    """Writes the float network, and its QDQ and QOperator forms: uint8 activations and 7-bit weights.

    The weights lose a bit since ORT's sums of uint8 times int8 saturate on processors without VNNI.
    """
    import timm
    import torch
    from onnxruntime import quantization as q

    class Photos(q.CalibrationDataReader):  # type: ignore[misc]
        def __init__(self) -> None:
            self.feeds = iter([{"images": photos([photo], 224, 224)} for photo in PHOTOS])

        def get_next(self) -> Feed | None:
            return next(self.feeds, None)

    feeds = [{"images": photos(PHOTOS[:1], 224, 224)}, {"images": photos(PHOTOS[1:4], 224, 224)}]
    exported, prepared, quantized = (scratch(case, f"{case.name}{step}.onnx") for step in ("", "_prepared", "_int8"))
    torch.onnx.export(
        timm.create_model(name, pretrained=True).eval(), (torch.from_numpy(feeds[0]["images"]),), exported,
        input_names=["images"], output_names=["logits"], dynamic_axes={"images": {0: "batch"}},
        opset_version=17, dynamo=False,
    )  # fmt: skip
    write_case(sibling(case, "float"), exported, feeds)
    q.quant_pre_process(exported, prepared, skip_symbolic_shape=True)
    for suffix, form in (("qdq", q.QuantFormat.QDQ), ("qoperator", q.QuantFormat.QOperator)):
        # ORT 1.24's quantizer fails on these networks with both QOperator and per_channel.
        channels = form == q.QuantFormat.QDQ
        q.quantize_static(
            prepared,
            quantized,
            Photos(),
            form,
            per_channel=channels,
            reduce_range=True,
            activation_type=q.QuantType.QUInt8,
        )
        write_case(sibling(case, suffix), quantized, feeds, INT8)
    q.quantize_static(prepared, quantized, Photos())  # every default: QDQ, both int8, one scale for each tensor
    write_case(sibling(case, "qdq_default"), quantized, feeds, INT8)


def resnet50(case: Path) -> None:
    write_classifier(case, "resnet50.a1_in1k")


def detr(case: Path) -> None:
    feeds = [{"pixel_values": photos(PHOTOS[:1], 320, 480)}, {"pixel_values": photos(PHOTOS[1:3], 200, 250)}]
    write_case(case, optimum_export(case, "facebook/detr-resnet-50", "object-detection") / "model.onnx", feeds)
