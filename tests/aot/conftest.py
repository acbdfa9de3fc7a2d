import onnx
import pytest
from libraries import save_examples


@pytest.fixture(scope="session")
def examples(tmp_path_factory):
    """The model and an input, by name."""
    folder = tmp_path_factory.mktemp("examples")
    return {name: (folder / f"{name}.onnx", array) for name, array in save_examples(folder).items()}


@pytest.fixture
def model_file(tmp_path):
    def write(graph, name="model", edit=lambda model: None):
        model = onnx.parser.parse_model('<ir_version: 10, opset_import: ["" : 21, "ai.onnx.ml" : 3]> graph ' + graph)
        edit(model)
        onnx.save(model, tmp_path / f"{name}.onnx")
        return tmp_path / f"{name}.onnx"

    return write
