"""A session stands in for ONNX Runtime's."""

import copy
import multiprocessing
import pickle
import queue
import threading
from concurrent.futures import ThreadPoolExecutor

import onnx
import onnxruntime as ort
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from small_models import COUNT, RELU, model, proto, run_script

import clew
import numpy as np

X = np.arange(-4, 4, dtype=np.float32).reshape(2, 4)
FOR_EVER = {"trips": np.array(1 << 60)}
CONCAT = model("g (string[n] a) => (string[n] y) { y = StringConcat(a, a) }")


def described():
    parsed = proto("""g (float[batch,?,3] x, seq(int64[2]) s, float[3] w = {1, 2, 3}, optional(bool) o)
        => (float[batch,length,3] y, int64 count, bool has) {
      y = Add(x, w)
      count = SequenceLength(s)
      has = OptionalHasElement(o)
    }""")
    parsed.producer_name, parsed.domain, parsed.doc_string, parsed.model_version = "maker", "org.test", "Adds.", 7
    parsed.graph.doc_string = "The graph."
    onnx.helper.set_model_props(parsed, {"labels": "a,b"})
    return parsed.SerializeToString()


def description_of(session):
    lists = session.get_inputs(), session.get_outputs(), session.get_overridable_initializers()
    fields = "producer_name graph_name domain description graph_description version custom_metadata_map"
    return (
        [[(port.name, port.type, port.shape) for port in ports] for ports in lists],
        [getattr(session.get_modelmeta(), name) for name in fields.split()],
    )


def test_it_describes_a_model_as_onnxruntime_does():
    assert description_of(clew.InferenceSession(described())) == description_of(ort.InferenceSession(described()))


def test_a_model_comes_in_any_form(tmp_path):
    path = tmp_path / "relü.onnx"
    path.write_bytes(model(RELU))
    text = "\ufeff" + onnx.printer.to_text(proto(RELU)).replace("\n", "\r\n")
    for source in (path, str(path), model(RELU), bytearray(model(RELU)), proto(RELU), clew.load(path), text.encode()):
        assert_array_equal(clew.InferenceSession(source).run(None, {"x": X})[0], np.maximum(X, 0))


def test_a_bad_model_names_its_cause(tmp_path):
    with pytest.raises(clew.Error, match=r"missing\.onnx': No such file"):
        clew.InferenceSession(tmp_path / "missing.onnx")
    with pytest.raises(clew.Error, match="truncated"):
        clew.InferenceSession(model(RELU)[:30])
    with pytest.raises(TypeError, match="not int"):
        clew.InferenceSession(3)


def test_an_initializer_can_be_overridden():
    session = clew.InferenceSession(model("g (float[2] x, float[2] w = {1, 2}) => (float[2] y) { y = Mul(x, w) }"))
    assert session.run(None, {"x": [3, 4]})[0].tolist() == [3, 8]
    assert session.run(None, {"x": [3, 4], "w": [0, 1]})[0].tolist() == [0, 4]


def test_a_node_with_no_native_code_runs_on_onnxruntime():
    session = clew.InferenceSession(CONCAT)
    assert session.run(None, {"a": ["ab"]})[0].tolist() == ["abab"]
    assert session.fallback_nodes == 1


@pytest.mark.parametrize("package", [clew, ort])
def test_the_fallback_can_be_turned_off(package):
    options = package.SessionOptions()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    with pytest.raises(clew.Error, match="StringConcat"):
        clew.InferenceSession(CONCAT, options)


@pytest.mark.parametrize("package", ["clew", "onnxruntime"])
@pytest.mark.parametrize("threads", [1, 3])
def test_the_number_of_threads_is_kept_to(package, threads):
    result = run_script(f"""
        import os, numpy as np, clew, {package}
        from small_models import model
        options = {package}.SessionOptions()
        options.intra_op_num_threads = {threads}
        before = len(os.listdir("/proc/self/task"))
        session = clew.InferenceSession(model("g (float[n] x) => (float[n] y) {{ y = Tanh(x) }}"), options)
        session.run(None, {{"x": np.ones(1 << 20, np.float32)}})
        print(len(os.listdir("/proc/self/task")) - before)
    """)
    assert result.stdout == f"{threads - 1}\n", result.stderr


def test_a_free_dimension_can_be_fixed():
    options = clew.SessionOptions()
    options.add_free_dimension_override_by_name("n", 2)
    options.add_free_dimension_override_by_name("absent", 1)
    assert clew.InferenceSession(model(RELU), options).get_outputs()[0].shape == [2, 4]


def test_providers_are_given_as_to_onnxruntime():
    root = model("g (float[n] x) => (float[n] y) { y = Sqrt(x) }")
    with pytest.warns(UserWarning, match="no CUDAExecutionProvider"):
        session = clew.InferenceSession(root, None, [("CUDAExecutionProvider", {"id": 0}), "CPUExecutionProvider"])
    assert np.isnan(session.run(None, {"x": [-1]})[0])
    session.set_providers([clew.get_ep_name()], [{"stop_at_nan": True}])
    with pytest.raises(clew.Error, match="NaN"):
        session.run(None, {"x": [-1]})
    with pytest.raises(clew.Error, match="no option 'speed'"):
        session.set_providers([(clew.get_ep_name(), {"speed": 11})])
    assert session.get_provider_options()[clew.get_ep_name()] == {"stop_at_nan": "True"}


def run_relu(session):
    return session.run(None, {"x": X})[0]


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_session_goes_to_another_process(tmp_path, method):
    weights = np.random.default_rng(0).normal(size=(4, 5000)).astype(np.float32)
    parsed = onnx.load_from_string(model("g (float[n,4] x) => (float[n,5000] y) { y = MatMul(x, w) }", w=weights))
    onnx.save(parsed, tmp_path / "m.onnx", save_as_external_data=True)
    session = clew.InferenceSession(tmp_path / "m.onnx", ort.SessionOptions())
    for path in tmp_path.iterdir():
        path.unlink()
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert_allclose(pool.apply(run_relu, [session]), X @ weights, atol=1e-5)


def test_a_copy_keeps_its_description_and_options():
    session = clew.InferenceSession(described(), providers=[(clew.get_ep_name(), {"precision": "fast"})])
    for other in (pickle.loads(pickle.dumps(session)), copy.deepcopy(session)):
        assert description_of(other) == description_of(session)
        assert other.get_provider_options() == session.get_provider_options()


def test_threads_share_a_session():
    session = clew.InferenceSession(model(RELU))

    def is_right(rows):
        x = np.random.default_rng(rows).normal(size=(rows * 50, 4)).astype(np.float32)
        return all(np.array_equal(session.run(None, {"x": x})[0], np.maximum(x, 0)) for _ in range(20))

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(is_right, range(200)))


def test_another_thread_runs_during_a_call_and_can_end_it():
    session, options = clew.InferenceSession(model(COUNT)), clew.RunOptions()
    threading.Timer(0.05, setattr, [options, "terminate", True]).start()
    with pytest.raises(clew.Stopped):
        session.run(None, FOR_EVER, options)
    options.terminate = False
    assert session.run(None, {"trips": 3}, options) == [3]


def test_a_call_can_end_in_a_callback():
    session, results = clew.InferenceSession(model(COUNT)), queue.Queue()
    session.run_async(None, {"trips": 3}, lambda *given: results.put(given), "data")
    assert results.get() == ([3], "data", "")
    session.run_async(None, {}, lambda *given: results.put(given), "data")
    assert "was not given" in results.get()[2]


ENDLESS = """
    import os, signal, threading, clew
    from small_models import COUNT, model
    session = clew.InferenceSession(model(COUNT))
    def interrupt_soon():
        threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
"""


def test_ctrl_c_stops_a_loop():
    result = run_script(f"""{ENDLESS}
    for _ in range(2):
        # A background job starts with the signal ignored. The second time, this replaces Clew's own handler.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            interrupt_soon()
            session.run(None, {{"trips": 1 << 60}})
        except KeyboardInterrupt:
            print(session.run(None, {{"trips": 3}})[0])
    """)
    assert result.stdout == "3.0\n3.0\n", result.stderr


@pytest.mark.parametrize("handler", ["lambda *_: print('noted')", "signal.SIG_IGN"])
def test_a_call_goes_on_if_the_handler_raises_nothing(handler):
    result = run_script(f"""{ENDLESS}
    signal.signal(signal.SIGINT, {handler})
    interrupt_soon()
    print(session.run(None, {{"trips": 1 << 29}})[0] == 1 << 29)
    """)
    assert result.stdout == ("noted\n" if "noted" in handler else "") + "True\n", result.stderr


def test_python_exits_while_daemon_threads_call():
    result = run_script(f"""{ENDLESS}
    import time
    def call(trips):
        while True:
            session.run(None, {{"trips": trips}})
    for trips in (1, 1000, 1 << 60):
        threading.Thread(target=call, args=[trips], daemon=True).start()
    time.sleep(0.1)
    """)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("protocol", [0, pickle.HIGHEST_PROTOCOL])
def test_options_can_replace_a_weight(protocol):
    options = clew.SessionOptions()
    options.add_initializer("w", ort.OrtValue.ortvalue_from_numpy(np.float32([9, 8])))
    shift = model("g (float x) => (float[2] y) { y = Add(x, w) }", w=np.float32([1, 1]))
    session = pickle.loads(pickle.dumps(clew.InferenceSession(shift, options, read_config_from_model=False), protocol))
    assert_array_equal(session.run(None, {"x": np.float32([1])}, clew.RunOptions())[0], [10, 9])


def test_a_description_need_not_be_text():
    parsed = proto(RELU)
    parsed.doc_string = "caf?"
    session = clew.InferenceSession(parsed.SerializeToString().replace(b"caf?", b"caf\xe9"))
    assert session.get_modelmeta().description.encode(errors="surrogateescape") == b"caf\xe9"
