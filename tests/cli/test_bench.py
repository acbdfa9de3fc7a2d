"""The form of what `clew bench` reports. No speed is asserted."""

import os
import pty
import re
import subprocess

import onnx
import pytest

import numpy as np
from case_writer import Case, write_data_set
from programs import BUILD, clew, results

NEGATE = "(float[1] x) => (float[1] y) { y = Neg(x) }"
TIMES = {"native_us", "ort_us", "compile_ms", "ort_load_ms"}


@pytest.fixture
def cases(tmp_path):
    for name, expected in (("first", -1), ("second", -1), ("wrong", 1)):
        Case(name, NEGATE, [[1]], [[expected]]).write(tmp_path)
    return tmp_path


def test_json_has_times_only_for_right_outputs(cases):
    report = results("bench", cases, "--seconds", 0.01, "--threads", 2)
    assert report["first"].keys() == {"path", "status", "message", "fallback_nodes"} | TIMES
    assert all(report["first"][time] > 0 for time in TIMES)
    assert report["wrong"]["status"] == "fail"
    assert not TIMES & report["wrong"].keys()


def test_the_table_gives_ratios_and_their_mean(cases):
    table = clew("bench", cases, "--seconds", 0.01, "--threads", 1, status=1).stdout
    first, second, mean = map(float, re.findall(r"([\d.]+)\N{MULTIPLICATION SIGN}", table))
    assert mean == pytest.approx((first * second) ** 0.5, rel=0.02, abs=0.02)
    assert "on 1 thread," in table
    assert "got -1, expected 1" in table


def bare(folder, graph, **details):
    onnx.save(Case("model", graph, [], [], **details).model(), folder / "bare.onnx")
    return folder / "bare.onnx"


def bench(model, *arguments):
    return results("bench", model, *arguments, "--seconds", 0.001)[model.name]


DECODER = """(int64[batch,n] input_ids, int64[batch,total] attention_mask, int64[batch,n] position_ids,
              float[batch,2,past,4] past_key) => (float[batch,2,?,4] y) {
  words = Gather(table, input_ids)  places = Gather(positions, position_ids)  x = Add(words, places)
  one = Constant<value_ints = [1]>()  heads = Unsqueeze(x, one)  both = Concat<axis = 1>(heads, heads)
  keys = Concat<axis = 2>(past_key, both)
  ends = Constant<value_ints = [1, 3]>()  kept = Cast<to = 1>(attention_mask)  mask = Unsqueeze(kept, ends)
  y = Mul(keys, mask)
}"""
TABLES = {"table": np.eye(7, 4, dtype=np.float32), "positions": np.ones((200, 4), np.float32)}


@pytest.mark.parametrize(
    ("pins", "batch", "new", "past"), [([], 1, 1, 127), (["batch=2", "n=5", "past=0"], 2, 5, 0), (["past=9"], 1, 1, 9)]
)
def test_a_bare_decoder_gets_a_cache_and_a_mask_that_fit(tmp_path, pins, batch, new, past):
    case = bench(bare(tmp_path, DECODER, weights=TABLES), *(f"--pin={pin}" for pin in pins))
    assert (case["status"], case["message"]) == ("pass", "")
    assert case.keys() >= TIMES
    assert case["inputs"] == (
        f"input_ids int64[{batch},{new}], attention_mask int64[{batch},{past + new}], "
        f"position_ids int64[{batch},{new}], past_key float[{batch},2,{past},4]"
    )


def test_a_given_input_settles_the_sizes_of_the_others(tmp_path):
    np.save(tmp_path / "ids.npy", np.zeros((3, 2), np.int64))
    case = bench(bare(tmp_path, DECODER, weights=TABLES), f"input_ids={tmp_path / 'ids.npy'}")
    assert "attention_mask int64[3,129]" in case["inputs"]


def test_weights_settle_the_channels_of_an_image(tmp_path):
    graph = "(float[?,?,?,?] x) => (float[?,?,?,?] y) { y = Conv(x, w) }"
    assert bench(bare(tmp_path, graph, weights={"w": np.ones((1, 2, 1, 1), np.float32)}))["inputs"] == (
        "x float[1,2,224,224]"
    )


def test_a_recurrent_state_has_its_batch_second(tmp_path):
    graph = "(float[2,?,4] state) => (float[2,?,4] y) { y = Neg(state) }"
    assert bench(bare(tmp_path, graph))["inputs"] == "state float[2,1,4]"


def test_other_sizes_are_tried_and_a_failure_says_what_to_do(tmp_path):
    graph = "(float[batch,length] x) => (float[batch,length] y) { y = Add(x, w) }"
    assert bench(bare(tmp_path, graph, weights={"w": np.ones(512, np.float32)}))["inputs"] == "x float[1,512]"
    graph = "(float[batch,length] x) => (float[7] y) { s = Constant<value_ints = [7]>()  y = Reshape(x, s) }"
    case = bench(bare(tmp_path, graph))
    assert case["status"] == "error"
    assert re.search(r"made-up inputs \(x float\[1,128\]\).*--pin SIZE=N", case["message"], re.DOTALL)
    assert bench(bare(tmp_path, graph), "--pin", "length=7")["status"] == "pass"


def test_clew_is_timed_where_onnxruntime_has_no_kernel(tmp_path):
    graph = "(bfloat16[1] x) => (bfloat16[1] y) { y = Sqrt(x) }"
    folder = Case("folder", graph, [[4]], [[2]]).write(tmp_path)
    for subject, remark in ((folder, "only Clew is timed"), (bare(tmp_path, graph), "not checked")):
        case = bench(subject)
        assert case["status"] == "pass"
        assert case.keys() & TIMES == {"native_us", "compile_ms"}
        assert remark in case["message"]


def test_random_outputs_are_timed_but_not_compared(tmp_path):
    case = bench(bare(tmp_path, "(float[9] x) => (float[9] y) { y = RandomNormalLike(x) }"))
    assert case.keys() >= TIMES
    assert (case["status"], "gives random numbers" in case["message"]) == ("pass", True)


def test_a_difference_from_onnxruntime_fails_a_bare_model(tmp_path):
    # The terms cancel, so the sum depends on their order.
    graph = "(float[64] x) => (float[64] y) { s = ReduceSum(w)  y = Mul(x, s) }"
    weights = np.tile(np.array([1e8, 1, -1e8, 1, 3], np.float32), 1000)
    case = bench(bare(tmp_path, graph, weights={"w": weights}))
    assert (case["status"], "Clew differs from ONNX Runtime" in case["message"]) == ("fail", True)
    assert case.keys() >= TIMES


def test_pins_rule_out_the_data_sets_of_other_sizes(tmp_path):
    folder = Case("negate", "(float[n] x) => (float[n] y) { y = Neg(x) }", [[1]], [[-1]]).write(tmp_path)
    write_data_set(folder, 1, [np.ones(2, np.float32)], [-np.ones(2, np.float32)])
    for command in ("test", "bench"):
        case = results(command, folder, "--pin", "n=2", *["--seconds=0.001"] * (command == "bench"))["negate"]
        assert (case["status"], case["message"]) == ("pass", "the pins rule out 1 of 2 data sets")
        assert results(command, folder, "--pin", "n=3")["negate"]["status"] == "error"
    for command in ("run", "explain"):
        arguments = command, folder / "model.onnx", f"x={folder / 'test_data_set_0/input_0.pb'}", "--pin"
        clew(*arguments, "n=1")
        assert "float[2]" in clew(*arguments, "n=2", status=1).stderr
        assert "no input has a size named 'm'" in clew(*arguments, "m=1", status=1).stderr


def test_long_work_shows_progress_on_a_terminal_only(cases):
    ours, theirs = pty.openpty()
    command = [BUILD / "bin/clew", "bench", cases / "first", "--seconds", "1.5", "--threads", "1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs) as shown:
        assert clew(*command[1:]).stderr == ""
        assert b"\x1b" not in shown.stdout.read()
    assert b"first: timing" in os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
