"""Libraries for Cortex-M4 and M7, linked by GCC into firmware with no heap, and run on QEMU."""

import re

import onnx
import pytest
from boards import BOARDS, TARGET, costs, section_sizes
from callers import outputs, write_caller
from operator_models import LAYERS, OPERATORS, assert_is_uniform, unseeded_random
from portable_models import MODELS
from symbols import defined

# NAME_STACK_BYTES leaves out the functions of libgcc and newlib. The deepest, which reduces a large angle for `sin`,
# takes under 700 bytes. Only the tests of single operators get this allowance.
MATHS_STACK_BYTES = 700

pytestmark = pytest.mark.parametrize("board", BOARDS.values(), ids=BOARDS)


def run_firmware(board, model, folder, stack_allowance):
    firmware = board.build(model, folder)
    assert not {name for name in defined(firmware) if re.search(r"^_*(malloc|calloc|memalign|free|sbrk)", name)}
    reports = board.run(firmware)
    stated = int(re.search(r"#define MODEL_STACK_BYTES (\d+)", (folder / "model.h").read_text())[1])
    used = max(cost.stack_bytes for label in ("start", "run", "reset") for cost in costs(reports, label))
    assert 0 < used <= stated + stack_allowance
    return outputs(model, reports)


@pytest.mark.parametrize("name", MODELS)
def test_a_model_is_right_within_its_stated_stack(board, models, tmp_path, name):
    models[name].check(run_firmware(board, models[name], tmp_path, stack_allowance=0))
    assert ("MODEL_MEMORY_BYTES" in (tmp_path / "model.h").read_text()) == (name != "maze")


@pytest.mark.parametrize("name", ["lenet", "int8"])
def test_weights_stay_in_flash(board, models, tmp_path, name):
    sizes = section_sizes(board.build(models[name], tmp_path))
    weights = sum(onnx.numpy_helper.to_array(each).nbytes for each in onnx.load(models[name].path).graph.initializer)
    assert 0.9 * weights < sizes[".rodata"] < 1.2 * weights
    assert sizes[".data"] + sizes[".bss"] < weights / 3


def test_the_linker_gives_no_warning(board, models, tmp_path):
    caller = write_caller(models["lenet"], tmp_path, TARGET, "--cpu", board.cpu)
    board.link(caller, tmp_path / "libmodel.a", "-Wl,--fatal-warnings")


@pytest.mark.parametrize("name", OPERATORS)
def test_operators(board, tmp_path, name):
    model = OPERATORS[name](tmp_path)
    model.check(run_firmware(board, model, tmp_path, MATHS_STACK_BYTES))


@pytest.mark.parametrize("name", LAYERS)
def test_integer_layers_are_exact(board, tmp_path, name):
    model = LAYERS[name](tmp_path)
    model.check(run_firmware(board, model, tmp_path, stack_allowance=0))


def test_random_numbers_need_no_seed(board, tmp_path):
    assert_is_uniform(run_firmware(board, unseeded_random(tmp_path), tmp_path, stack_allowance=0))
