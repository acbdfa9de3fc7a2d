"""What the tests of `clew quantize` share."""

from collections import Counter
from pathlib import Path
from typing import Any

import onnx
import onnxruntime


def save(path: Path, text: str, w: Any, **others: Any) -> Path:
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21], model_version: 7> g {text}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(x, name) for name, x in {"w": w, **others}.items())
    onnx.save(model, path)
    return path


def on_ort(path: Path, feeds: dict[str, Any]) -> Any:
    return onnxruntime.InferenceSession(path).run(None, feeds)


def operators_in_ort(path: Path) -> dict[str, int]:
    """What ONNX Runtime runs in a call, after its rewrites for any processor."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(path.with_name("optimized.onnx"))
    onnxruntime.InferenceSession(path, options)
    return Counter(node.op_type for node in onnx.load(options.optimized_model_filepath).graph.node)
