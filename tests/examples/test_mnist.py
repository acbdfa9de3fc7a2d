import onnx
import onnxruntime
from safetensors.numpy import load_file

from programs import ROOT, example

FOLDER = ROOT / "examples/mnist"


def test_lenet_reads_at_least_95_digits_also_in_stock_onnxruntime(tmp_path):
    file = tmp_path / "lenet.onnx"
    printed = example("mnist", "--save", file).stdout
    onnx.checker.check_model(file, full_check=True)
    digits = load_file(FOLDER / "digits.safetensors")
    (probabilities,) = onnxruntime.InferenceSession(file).run(["probabilities"], {"images": digits["images"]})
    right = (probabilities.argmax(1) == digits["labels"]).sum()

    assert right >= 95
    assert "All three agree." in printed
    assert printed.splitlines()[-1] == f"{right} of 100 are right."
    assert load_file(FOLDER / "lenet.safetensors").keys() <= {each.name for each in onnx.load(file).graph.initializer}


def test_a_file_without_digits_is_an_error():
    assert "images" in example("mnist", FOLDER / "lenet.safetensors", status=1).stderr
