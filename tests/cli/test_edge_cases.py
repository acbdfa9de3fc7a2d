import os

import onnx
import pytest

import accuracy
import edge_cases
import growth
import wild_files
from case_writer import Case
from programs import faults, results


@pytest.mark.parametrize(
    ("cases", "options"),
    [
        pytest.param(edge_cases.CASES, ["--no-fallback"], id="edge_cases"),
        pytest.param(accuracy.CASES, ["--no-fallback"], id="accuracy"),
        pytest.param(growth.cases(), ["--no-fallback"], id="growth"),
        pytest.param(wild_files.NATIVE, ["--no-fallback"], id="wild_files"),
        pytest.param(wild_files.WITH_FALLBACK, [], id="wild_files_with_fallback"),
    ],
)
def test_models_that_other_tools_get_wrong(tmp_path, cases, options):
    for case in cases:
        case.write(tmp_path)
    report = results("test", tmp_path, *options)
    assert {name: case["message"] for name, case in report.items()} == {case.name: "" for case in cases}


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(os.path.relpath(target, path.parent))
    return path


@pytest.mark.parametrize("model_is_shared", [True, False])
def test_external_data_in_the_shared_store_of_a_hugging_face_cache(tmp_path, model_is_shared):
    graph = "(float[2] x) => (float[2] y) <float[2] w = {10, 20}> { y = Add(x, w) }"
    case = Case("main", graph, [[1, 2]], [[11, 22]])
    repository, store = tmp_path / "models--some--model", tmp_path / "blobs"
    snapshot = case.write(repository / "snapshots")
    model = case.model()
    model.graph.initializer[0].CopyFrom(
        onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(model.graph.initializer[0]), "w")
    )
    onnx.save(model, snapshot / "model.onnx", save_as_external_data=True, location="model.onnx_data", size_threshold=0)
    for name, digit, is_shared in (("model.onnx", "a", model_is_shared), ("model.onnx_data", "b", True)):
        own = repository / "blobs" / (digit * 64)
        blob = store / (digit * 2) / own.name if is_shared else own
        blob.parent.mkdir(parents=True, exist_ok=True)
        (snapshot / name).rename(blob)
        link(snapshot / name, link(own, blob) if is_shared else own)
    assert "lies outside the model's folder" in faults(snapshot, "--no-fallback")["main"]
    (store / ".huggingface-shared-blobs").write_text("1\n")
    assert faults(snapshot, "--no-fallback") == {}
