"""The example `amp`, against NumPy. The tests write their own .nam and WAV files."""

import json
import struct
import subprocess

import onnxruntime
import pytest

import numpy as np
from programs import BUILD, ROOT, clew, example, run

RATE = 8000
TINY = ROOT / "examples/amp/tiny.nam"


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def activate(setting, x):
    """`x` is [channels, samples]."""
    options = {"type": setting} if isinstance(setting, str) else setting
    slope = np.reshape(options.get("negative_slopes", options.get("negative_slope", 0.01)), (-1, 1))
    low, high = options.get("min_val", -1), options.get("max_val", 1)
    below, above = np.minimum(x - low, 0), np.maximum(x - high, 0)
    return {
        "Tanh": np.tanh(x),
        "Sigmoid": sigmoid(x),
        "ReLU": np.maximum(x, 0),
        "LeakyReLU": np.where(x > 0, x, slope * x),
        "PReLU": np.where(x > 0, x, slope * x),
        "SiLU": x * sigmoid(x),
        "Softsign": x / (1 + abs(x)),
        "Hardswish": x * np.clip(x + 3, 0, 6) / 6,
        "Hardtanh": np.clip(x, -1, 1),
        "LeakyHardtanh": x.clip(low, high) + below * options.get("min_slope", 0) + above * options.get("max_slope", 0),
    }[options["type"]]


def wavenet(config, take, dry):
    def convolve(x, outputs, bias, taps=1, dilation=1):
        weight = take(outputs, len(x), taps)
        padded = np.pad(x, ((0, 0), ((taps - 1) * dilation, 0)))
        y = sum(weight[:, :, tap] @ padded[:, tap * dilation :][:, : len(dry)] for tap in range(taps))
        return y + take(outputs, 1) if bias else y

    x, head = dry[None], 0
    for array in config["layers"]:
        x = convolve(x, array["channels"], False)
        width = array.get("bottleneck", array["channels"])
        for i, dilation in enumerate(array["dilations"]):
            layer = {key: value[i] if isinstance(value, list) else value for key, value in array.items()}
            mode = layer.get("gating_mode", "gated" if layer.get("gated") else "none")
            rows = width if mode == "none" else 2 * width
            z = convolve(x, rows, True, layer.get("kernel_size") or layer["kernel_sizes"], dilation)
            z = z + convolve(dry[None], rows, False)
            y = activate(layer["activation"], z[:width])
            if mode != "none":
                gate = activate(layer.get("secondary_activation", "Sigmoid"), z[width:])
                y = gate * y + ((1 - gate) * z[:width] if mode == "blended" else 0)
            head = head + y
            x = x + convolve(y, len(x), True)
        if last := array.get("head"):
            head = convolve(head, last["out_channels"], last["bias"], last["kernel_size"], last["head_dilation"])
        else:
            head = convolve(head, array["head_size"], array["head_bias"])
    return head[0] * take(1)


def lstm(config, take, dry):
    size, signal = config["hidden_size"], dry[:, None]
    for _ in range(config["num_layers"]):
        weight, bias, hidden, cell = take(4 * size, signal.shape[1] + size), take(4 * size), take(size), take(size)
        outputs = []
        for x in signal:
            i, f, g, o = np.split(weight @ np.concatenate([x, hidden]) + bias, 4)
            cell = sigmoid(f) * cell + sigmoid(i) * np.tanh(g)
            hidden = sigmoid(o) * np.tanh(cell)
            outputs.append(hidden)
        signal = np.array(outputs)
    return signal @ take(size) + take(1)


NETWORKS = {"WaveNet": wavenet, "LSTM": lstm}


def reference(model, dry):
    """Half a second of silence comes first, which is more than any of these WaveNets remembers."""
    weights, silence = iter(model["weights"]), model["sample_rate"] // 2

    def take(*shape):
        return np.fromiter(weights, float, np.prod(shape)).reshape(shape)

    return NETWORKS[model["architecture"]](model["config"], take, np.pad(dry, (silence, 0)))[silence:]


def random_model(architecture, config):
    random, weights = np.random.default_rng(0), []

    def take(*shape):
        numbers = random.normal(0, 0.4, shape)
        weights.extend(numbers.flat)
        return numbers

    NETWORKS[architecture](config, take, np.zeros(1))
    return {"version": "0.5.4", "architecture": architecture, "config": config, "weights": weights, "sample_rate": RATE}


def two_arrays(**options):
    shared = {"condition_size": 1, "kernel_size": 3, "activation": "Tanh", "gated": False} | options
    first = {"input_size": 1, "channels": 5, "dilations": [1, 300], "head_size": 3, "head_bias": False}
    second = {"input_size": 5, "channels": 3, "dilations": [2, 64], "head_size": 1, "head_bias": True}
    return random_model("WaveNet", {"layers": [shared | first, shared | second], "head": None, "head_scale": 0.02})


def with_options_for_each_layer():
    array = {
        "input_size": 1,
        "condition_size": 1,
        "channels": 3,
        "bottleneck": 2,
        "dilations": [1, 2, 3, 5, 7, 11, 13],
        "kernel_sizes": [2, 1, 4, 2, 2, 3, 2],
        "activation": [
            "ReLU",
            {"type": "LeakyReLU", "negative_slope": 0.2},
            {"type": "PReLU", "negative_slopes": [0.1, 0.6]},
            {"type": "LeakyHardtanh", "min_val": -0.2, "max_val": 0.1, "min_slope": 0.3, "max_slope": 0.05},
            "SiLU",
            "Hardtanh",
            "LeakyReLU",
        ],
        "gating_mode": ["none", "gated", "blended", "none", "gated", "none", "none"],
        "secondary_activation": [None, "Softsign", "Hardswish", None, "Sigmoid", None, None],
        "head": {"out_channels": 1, "kernel_size": 3, "head_dilation": 2, "bias": True},
        "layer1x1": {"active": True, "groups": 1},
        "conv_pre_film": {"active": False, "shift": True, "groups": 1},
    }
    return random_model("WaveNet", {"layers": [array], "head_scale": 0.02}) | {"version": "0.7.0"}


MODELS = {
    "plain": two_arrays(),
    "gated": two_arrays(gated=True),
    "options": with_options_for_each_layer(),
    "lstm": random_model("LSTM", {"input_size": 1, "hidden_size": 5, "num_layers": 2}),
}
SMALL = random_model("LSTM", {"input_size": 1, "hidden_size": 2, "num_layers": 1})


def chunk(name, data):
    return name + struct.pack("<I", len(data)) + data + bytes(len(data) % 2)


def write_wav(path, samples, bits=32, is_float=True, is_extensible=False, rate=RATE):
    """`samples` is [frames, channels]."""
    if is_float:
        data = samples.astype("<f4").tobytes()
    else:
        data = (samples * 2**31).astype("<i4").view(np.uint8).reshape(-1, 4)[:, 4 - bits // 8 :].tobytes()
    code, channels = 3 if is_float else 1, samples.shape[1]
    frame = channels * bits // 8
    header = struct.pack("<HHIIHH", 0xFFFE if is_extensible else code, channels, rate, rate * frame, frame, bits)
    if is_extensible:
        header += struct.pack("<HHII", 22, bits, 0, code) + bytes.fromhex("00001000800000aa00389b71")
    chunks = chunk(b"JUNK", b"odd") + chunk(b"fmt ", header) + chunk(b"data", data) + chunk(b"note", b"not sound")
    path.write_bytes(chunk(b"RIFF", b"WAVE" + chunks))
    return path


def read_wav(path):
    chunks, rest = {}, path.read_bytes()[12:]
    while rest:
        name, size = struct.unpack_from("<4sI", rest)
        chunks[name], rest = rest[8 : 8 + size], rest[8 + size + size % 2 :]
    _, channels, rate = struct.unpack_from("<HHI", chunks[b"fmt "])
    return np.frombuffer(chunks[b"data"], "<f4").reshape(-1, channels), rate


def noise(frames, channels):
    """Every format holds it exactly."""
    return np.random.default_rng(1).integers(-(2**15), 2**15, (frames, channels)) / 2**15


def amp(folder, model, *arguments, status=0):
    path = folder / "model.nam"
    path.write_bytes(model if isinstance(model, bytes) else json.dumps(model).encode())
    return example("amp", *arguments, "--model", path, "--output", folder / "wet.wav", status=status)


def assert_sounds_as(model, dry, wet):
    expected = reference(model, dry)
    np.testing.assert_allclose(wet, expected, rtol=0, atol=1e-5 * abs(expected).max() + 1e-4 * expected.std())


def check_output(folder, model, dry):
    wet, rate = read_wav(folder / "wet.wav")
    assert (wet.shape, rate) == (dry.shape, model["sample_rate"])
    for channel in range(dry.shape[1]):
        assert_sounds_as(model, dry[:, channel], wet[:, channel])


def through_the_c_host(folder, dry):
    compiler, host = ROOT / ".env/bin/x86_64-conda-linux-gnu-gcc", folder / "host"
    strict = ["-pedantic", "-Wall", "-Wextra", "-Werror"]
    run(compiler, *strict, ROOT / "examples/amp/host.c", f"-I{folder}", folder / "libamp.a", "-lm", "-o", host)
    played = subprocess.run([host], input=dry.astype(np.float32).tobytes(), capture_output=True, check=True)
    return np.frombuffer(played.stdout, np.float32)


@pytest.mark.parametrize("name", MODELS)
def test_the_program_and_its_library_follow_the_definition(name, tmp_path):
    dry = noise(3001, 2)
    amp(tmp_path, MODELS[name], write_wav(tmp_path / "dry.wav", dry), "--library", tmp_path / "amp")
    check_output(tmp_path, MODELS[name], dry)
    assert_sounds_as(MODELS[name], dry[:, 0], through_the_c_host(tmp_path, dry[:, 0]))


def test_an_lstm_starts_from_the_state_in_its_file(tmp_path):
    # At this rate the silence is one sample, too short to forget that state.
    model, dry = MODELS["lstm"] | {"sample_rate": 2}, noise(20, 1)
    amp(tmp_path, model, write_wav(tmp_path / "dry.wav", dry, rate=2))
    check_output(tmp_path, model, dry)


def test_the_saved_model_starts_prewarmed(tmp_path):
    saved, dry, model = tmp_path / "amp.onnx", noise(1500, 1)[:, 0], json.loads(TINY.read_text())
    example("amp", "--save", saved)
    [wet] = onnxruntime.InferenceSession(saved).run(["y"], {"x": dry.astype(np.float32)})
    assert_sounds_as(model, dry, wet)
    clew("compile", saved, "--state", "next.*=state.*", "--max", "n=512", "-o", tmp_path / "amp")
    assert_sounds_as(model, dry, through_the_c_host(tmp_path, dry))


def test_with_no_arguments_it_plays_a_chord(tmp_path):
    subprocess.run([BUILD / "examples/amp"], cwd=tmp_path, check=True)
    wet, rate = read_wav(tmp_path / "amp.wav")
    assert (wet.shape, rate) == ((96000, 1), 48000)
    assert wet.std() > 0.01
    assert abs(wet).max() < 1


@pytest.mark.parametrize(
    ("bits", "is_float", "is_extensible"), [(16, False, False), (24, False, True), (32, False, False), (32, True, True)]
)
def test_wav_formats(bits, is_float, is_extensible, tmp_path):
    dry = noise(101, 3)
    amp(tmp_path, SMALL, write_wav(tmp_path / "dry.wav", dry, bits, is_float, is_extensible))
    check_output(tmp_path, SMALL, dry)


def test_a_container_from_windows_plays_its_largest_model(tmp_path):
    submodels = [{"max_value": 0.5, "model": MODELS["plain"]}, {"max_value": 1, "model": SMALL}]
    container = {"version": "0.7.0", "architecture": "SlimmableContainer", "config": {"submodels": submodels}}
    text, dry = json.dumps(container, indent=1).replace("\n", "\r\n"), noise(100, 1)
    amp(tmp_path, text.encode("utf-8-sig"), write_wav(tmp_path / "dry.wav", dry))
    check_output(tmp_path, SMALL, dry)


def changed_config(**changes):
    return MODELS["plain"] | {"config": MODELS["plain"]["config"] | changes}


def changed_array(**changes):
    first, second = MODELS["plain"]["config"]["layers"]
    return changed_config(layers=[first, second | changes])


BAD_MODELS = {
    "this is not JSON": json.dumps(SMALL).encode()[:-9],
    "the file must be an object": [],
    'the file has no "weights"': SMALL | {"weights": None},
    'version is "0.8.0"': SMALL | {"version": "0.8.0"},
    'architecture is "ConvNet"': SMALL | {"architecture": "ConvNet"},
    "there are 38 weights, but the config needs more": SMALL | {"weights": SMALL["weights"][1:]},
    "there are 40 weights, but the config needs 39": SMALL | {"weights": [*SMALL["weights"], 0]},
    "weights[1] must be a number": SMALL | {"weights": [0, 1e99]},
    "config.input_size must be 1, not 2": SMALL | {"config": SMALL["config"] | {"input_size": 2}},
    "config.head is not supported": changed_config(head={"channels": 4}),
    "config.condition_dsp is not supported": changed_config(condition_dsp=SMALL),
    "config.layers[1].reverb is not supported": changed_array(reverb=1),
    "config.layers[1].conv_pre_film is not supported": changed_array(conv_pre_film={"active": True}),
    "config.layers[1].groups_input must be 1, not 3": changed_array(groups_input=3),
    'config.layers[1].activation is "GELU"': changed_array(activation="GELU"),
    "config.layers[1].activation.gain is not supported": changed_array(activation={"type": "Tanh", "gain": 2}),
    "config.layers[1].activation has 1 entries for 2 layers": changed_array(activation=["Tanh"]),
    "config.layers[1].channels must be 3, not 4": changed_array(channels=4),
    "config.layers[1].dilations[0] must be a whole number": changed_array(dilations=[0, 1]),
    "config looks back 2000604 samples": changed_array(dilations=[1, 1000000]),
}


@pytest.mark.parametrize("message", BAD_MODELS)
def test_a_bad_model_is_a_clear_error(message, tmp_path):
    assert f"model.nam: {message}" in amp(tmp_path, BAD_MODELS[message], status=1).stderr
    assert not (tmp_path / "wet.wav").exists()


def test_bad_sound_files_are_clear_errors(tmp_path):
    fast = write_wav(tmp_path / "fast.wav", noise(10, 1), rate=44100)
    assert "is at 44100 Hz, but the model is for 8000 Hz" in amp(tmp_path, SMALL, fast, status=1).stderr
    assert f"cannot read {TINY}" in amp(tmp_path, SMALL, TINY, status=1).stderr
    unwritable = ["--model", tmp_path / "model.nam", "--output", tmp_path / "no/wet.wav"]
    assert "cannot write" in example("amp", *unwritable, status=1).stderr
