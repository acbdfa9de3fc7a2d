"""Models that are compiled to WebAssembly, under node."""

import itertools
import json
import math

import onnx
import pytest
from onnx import TensorProto
from portable_models import MODELS, observe
from wasm_modules import Module, assert_same, check_case

import integer_layers
import numpy as np

rng = np.random.default_rng(0)
GATHER = "(float[n,2] x, int64[k] at) => (float[k,2] y) { y = Gather(x, at) }"
GOOD_FEEDS = "{x: {data: new Float32Array([1, 2, 3, 4]), dims: [2, 2]}, at: {data: new BigInt64Array([1n]), dims: [1]}}"


def normal(*shape):
    return np.asarray(rng.standard_normal(shape), np.float32)


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    """Compiles a graph in ONNX's text syntax."""

    def compile_graph(graph, *options, name="model"):
        path = tmp_path_factory.mktemp("wasm") / name
        model = onnx.parser.parse_model('<ir_version: 10, opset_import: ["" : 25, "ai.onnx.ml" : 3]> graph ' + graph)
        onnx.save(model, path.with_suffix(".onnx"))
        return Module(path.with_suffix(".onnx"), path, *options)

    return compile_graph


@pytest.fixture(scope="module")
def gather(build):
    return build(GATHER, name="gather")


@pytest.mark.parametrize("name", MODELS)
def test_whole_models_give_right_outputs(models, tmp_path, name):
    model = models[name]
    model.check(Module(model.path, tmp_path / name, *model.options).replay(model.calls))


def test_the_maze_is_under_30_kb_with_its_module(models, tmp_path):
    module = Module(models["maze"].path, tmp_path / "maze")
    assert module.wasm.stat().st_size + module.script.stat().st_size < 30_000


def test_lenet_takes_batches_of_any_size(models, tmp_path):
    path = models["lenet"].path
    calls = observe(path, *({"images": rng.integers(0, 256, (n, 1, 28, 28), np.uint8)} for n in (2, 100, 1, 17)))
    for actual, call in zip(Module(path, tmp_path / "lenet").replay(calls), calls, strict=True):
        assert_same(actual, call.outputs, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("case", list(integer_layers.cases()), ids=lambda case: case.name)
def test_integer_layers_are_exact(tmp_path, case):
    folder = case.write(tmp_path)
    check_case(folder, Module(folder / "model.onnx", tmp_path / "layer"))


def test_sizes_change_and_memory_grows(build):
    module = build("""(float[n] a, float[m] b) => (float[n,m] outer, float[?] joined) <int64[1] one = {1}> {
        column = Unsqueeze(a, one)  outer = Mul(column, b)  joined = Concat<axis = 0>(b, a) }""")
    sizes = [(3, 2), (0, 5), (700, 1), (1, 1), (300, 900), (2, 200_000), (4, 0), (250_000, 3), (5, 7)]
    feeds = [{"a": normal(n), "b": normal(m)} for n, m in sizes]
    for actual, each in zip(module.calls(*feeds), feeds, strict=True):
        assert_same(actual, {"outer": np.outer(each["a"], each["b"]), "joined": np.concatenate([each["b"], each["a"]])})


def test_memory_that_is_outgrown_is_used_again(build):
    module = build("(float[n] x) => (float[n] y) { y = Neg(x) }")
    megabytes = module.evaluate("""
        const { instantiate } = WebAssembly;
        let memory;
        WebAssembly.instantiate = async (...all) => {
          const instance = await instantiate(...all);
          memory = instance.exports.memory;
          return instance;
        };
        const watched = await create();
        for (let n = 1000; n <= 250000; n += 1000) watched.runSync({x: {data: new Float32Array(n)}});
        return memory.buffer.byteLength / 1e6;""")
    # The last input and output take 2 MB, and all of them together 250 MB.
    assert 2 < megabytes < 10


def test_every_element_type_passes_both_ways(build):
    unsupported = ("UNDEFINED", "STRING", "COMPLEX64", "COMPLEX128")
    kinds = {name.lower(): kind for name, kind in TensorProto.DataType.items() if name not in unsupported}
    ports = [", ".join(f"{name}[?,?] {side}_{name}" for name in kinds) for side in "xy"]
    nodes = " ".join(f"y_{name} = Transpose(x_{name})" for name in kinds)
    module = build(f"({ports[0]}) => ({ports[1]}) {{ {nodes} }}")
    feeds, expected = {}, {}
    for name, kind in kinds.items():
        dtype = onnx.helper.tensor_dtype_to_np_dtype(kind)
        if dtype.kind in "iu":
            values = np.array([np.iinfo(dtype).min, np.iinfo(dtype).max, 1, 2, 3, 4], dtype)
        else:
            values = np.array([1, 0, -2, 0.5, 4, 2] if name != "float8e8m0" else [1, 8, 2, 0.5, 4, 2]).astype(dtype)
        feeds[f"x_{name}"], expected[f"y_{name}"] = values.reshape(2, 3), values.reshape(2, 3).T
    assert_same(*module.calls(feeds), expected)


def test_scalars_empty_tensors_and_mixed_ranks_keep_their_places(build):
    """Members with a shape are aligned more strictly than those without, so every order of the two occurs."""
    shapes = [(), (2, 3), (), (), (0,), (), (), (), (2, 1, 3, 1, 2), (4,), (3, 0, 2), ()]
    types = ["float" + (f"[{','.join('?' * len(shape))}]" if shape else "") for shape in shapes]
    ports = [", ".join(f"{kind} {side}{i}" for i, kind in enumerate(types)) for side in "xy"]
    module = build(f"({ports[0]}) => ({ports[1]}) {{ {' '.join(f'y{i} = Neg(x{i})' for i in range(len(shapes)))} }}")
    feeds = {f"x{i}": normal(*shape) for i, shape in enumerate(shapes)}
    assert_same(*module.calls(feeds), {f"y{i}": np.asarray(-x) for i, x in enumerate(feeds.values())})


def test_a_model_may_have_no_inputs(build):
    module = build("() => (int32[2] y) { y = Constant<value = int32[2] {7, -8}>() }")
    assert_same(*module.calls({}), {"y": np.int32([7, -8])})


def test_a_size_beyond_32_bits_is_refused_and_not_cut_short(build):
    module = build("(float[n,m] x) => (float[m,n] y) { y = Transpose(x) }")
    assert "[0,8589934593]" in module.evaluate(
        "return session.run({x: {data: [], dims: [0, 2 ** 33 + 1]}}).catch(String)"
    )


def test_state_lasts_until_reset_and_belongs_to_one_session(build):
    graph = "(float[1] x, float[1] sum) => (float[1] y, float[1] next) { next = Add(sum, x)  y = Identity(next) }"
    assert build(graph, "--state", "next=sum").evaluate("""
        const add = (to, x) => to.runSync({x: {data: [x]}}).y.data[0];
        const other = await create();
        return [session.inputNames, session.outputNames,
                add(session, 1), add(other, 10), add(session, 2), session.reset() ?? add(session, 4), add(other, 10)];
    """) == [["x"], ["y"], 1, 10, 3, 4, 20]


def test_a_size_beyond_its_limit_is_an_error(build):
    module = build("(float[n] x) => (float[n] y) { y = Neg(x) }", "--max", "n=8")
    x = normal(9)
    refusal, results = module.calls({"x": x}, {"x": x[:8]})
    assert "at most" in refusal
    assert_same(results, {"y": -x[:8]})


def test_strings_go_in_and_come_out(build):
    module = build("""(string[n] city) => (string[n] country, string[n] same) { same = Identity(city)
        country = ai.onnx.ml.LabelEncoder<keys_strings = ["Oslo", "Zürich"], values_strings = ["Norge", "\\"CH\\""],
                                          default_string = "?">(city) }""")
    cities = [np.array(names, object) for names in (["Zürich", "Lima", "", "Oslo", "Lima"], ["東京", "Lima"], [])]
    countries = [np.array(names, object) for names in (['"CH"', "?", "?", "Norge", "?"], ["?", "?"], [])]
    results = module.calls(*({"city": each} for each in cities))
    for actual, city, country in zip(results, cities, countries, strict=True):
        assert_same(actual, {"country": country, "same": city})
    assert module.calls({"city": np.int64([0])}) == ["Error: the input 'city' must be an array of strings"]


@pytest.mark.parametrize(("key", "classes"), [("string", ["sun", 'fög "x"']), ("int64", [9, -4])])
def test_scores_come_with_their_classes(build, key, classes):
    listed = f"classlabels_{key}s = {json.dumps(classes, ensure_ascii=False)}"
    module = build(f"(float[n,2] x) => (seq(map({key}, float)) y) {{ y = ai.onnx.ml.ZipMap<{listed}>(x) }}")
    y = module.evaluate("const {y} = session.runSync({x: {data: [0.25, 0.75]}}); return {...y, data: [...y.data]}")
    assert y == {"data": [0.25, 0.75], "dims": [1, 2], "type": "float32", "classes": classes}


@pytest.mark.parametrize("order", [1, -1])
def test_ports_may_have_any_names(tmp_path, order):
    names = ["__proto__", "a\"b'c`${d}\\", "line\nbreak\u2028*/", "größe 🙂", "constructor", "0"][::order]
    inputs, outputs = names[:3], names[3:]
    nodes = [onnx.helper.make_node("Neg", [x], [y]) for x, y in zip(inputs, outputs, strict=True)]
    ports = [onnx.helper.make_tensor_value_info(name, TensorProto.FLOAT, [2]) for name in names]
    onnx.save(onnx.helper.make_model(onnx.helper.make_graph(nodes, "odd", ports[:3], ports[3:])), tmp_path / "odd.onnx")
    feeds = {name: normal(2) for name in inputs}
    results, refusal = Module(tmp_path / "odd.onnx", tmp_path / "odd").calls(feeds, {})
    assert_same(results, {y: -feeds[x] for x, y in zip(inputs, outputs, strict=True)})
    assert refusal == f"Error: the input '{inputs[0]}' was not given, as {{data, dims}}"


def test_functions_from_javascript_agree_with_the_c_library(build):
    unary = "Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh Exp Log Erf".split()  # noqa: SIM905
    outputs = ", ".join(f"double[n] {name}_" for name in [*unary, "Pow", "Mod"])
    nodes = " ".join(f"{name}_ = {name}(x)" for name in unary) + " Pow_ = Pow(x, y)  Mod_ = Mod<fmod = 1>(x, y)"
    module = build(f"(double[n] x, double[n] y) => ({outputs}) {{ {nodes} }}")
    values = [0, 1e-300, 1e-9, 0.3, 0.99, 1, 2, 2.5, 3, 5.9, 6.1, 700, 1e22, np.inf, np.nan]
    x, y = np.array(list(itertools.product(values + [-value for value in values], repeat=2))).T
    with np.errstate(all="ignore"):
        expected = {f"{name}_": getattr(np, name.lower().replace("a", "arc", name[0] == "A"))(x) for name in unary[:-1]}
        expected |= {"Erf_": np.vectorize(math.erf)(x), "Pow_": np.power(x, y), "Mod_": np.fmod(x, y)}
    assert_same(*module.calls({"x": x, "y": y}), expected, rtol=1e-14)


def test_random_numbers_differ_between_calls_and_sessions(build):
    module = build("() => (float[20000] y) { y = RandomNormal<shape = [20000], mean = 3.0, scale = 2.0>() }")
    draws = np.array([results["y"] for results in module.calls({}, {}) + module.calls({})])
    # Each bound is over six standard errors.
    np.testing.assert_allclose(draws.mean(1), 3, atol=0.1)
    np.testing.assert_allclose(draws.std(1), 2, atol=0.1)
    np.testing.assert_allclose(np.corrcoef(draws), np.eye(3), atol=0.05)


def test_a_seed_fixes_the_random_numbers(build):
    module = build("() => (float[99] y) { y = RandomUniform<shape = [99], seed = 5.0>() }")
    (first,), (second,) = module.calls({}), module.calls({})
    assert len(set(first["y"])) == 99
    assert_same(first, second)


def test_feeds_may_be_plain_arrays_or_views_and_may_leave_out_dims(gather):
    assert gather.evaluate("""
        const x = {data: new Float32Array([9, 1, 2, 3, 4]).subarray(1)};
        const feeds = [{x, at: {data: [1, 0n]}}, {x: {data: [1, 2, 3, 4], dims: [2, 2]}, at: {data: [-1]}}];
        return feeds.map((each) => [...session.runSync(each).y.data]);""") == [[3, 4, 1, 2], [3, 4]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("feeds = undefined", "the input 'x' was not given, as {data, dims}"),
        ("delete feeds.at", "the input 'at' was not given, as {data, dims}"),
        ("feeds.x = feeds.x.data", "the input 'x' was not given, as {data, dims}"),
        ("feeds.z = feeds.x", "the model has no input 'z'"),
        (
            "feeds.x.data = new Float64Array(4)",
            "the input 'x' must be in a Float32Array, but is of type Float64Array",
        ),
        ("feeds.x.data = '1234'", "the input 'x' must be in a Float32Array, but is of type String"),
        ("feeds.x.dims = [4]", "the input 'x' must have the shape [?,2], but has [4]"),
        ("feeds.x.dims = [1, 4]", "the input 'x' must have the shape [?,2], but has [1,4]"),
        ("feeds.x.dims = [-2, 2]", "the input 'x' must have the shape [?,2], but has [-2,2]"),
        ("feeds.x.dims = [1.5, 2]", "the input 'x' must have the shape [?,2], but has [1.5,2]"),
        ("feeds.x.dims = [3, 2]", "the input 'x' has 4 elements, but the shape [3,2] needs 6"),
        ("feeds.x = {data: [1, 2, 3]}", "the input 'x' has 3 elements, but the shape [1,2] needs 2"),
        ("feeds.at.data[0] = 2n", "Gather"),
    ],
)
def test_a_wrong_call_is_a_clear_error_and_the_session_goes_on(gather, change, message):
    error, after = gather.evaluate(f"""
        let feeds = {GOOD_FEEDS};
        {change};
        return [await session.run(feeds).catch(String), [...session.runSync({GOOD_FEEDS}).y.data]];""")
    assert message in error
    assert after == [3, 4]


def test_what_would_be_a_guess_is_refused(build):
    module = build("(float16[n,m] x) => (float[n,m] y) { y = Cast<to = 1>(x) }")
    assert module.evaluate("""
        const tensors = [{data: [1.5], dims: [1, 1]}, {data: new Uint16Array(4)}];
        return Promise.all(tensors.map((x) => session.run({x}).catch((error) => error.message)));""") == [
        "the input 'x' must be the bits of float16 in a Uint16Array, but is of type Array",
        "the input 'x' needs its dims",
    ]


def test_errors_from_the_code_name_the_ports(build):
    module = build('(float[n] "größe", float[n] b) => (float[n] y) { y = Add("größe", b) }', "--max", "n=2")
    (refusal,) = module.calls({"größe": normal(3), "b": normal(3)})
    assert "'größe'" in refusal


@pytest.mark.parametrize("count", [2**30 - 1, 2**30 + 1, 2**32 + 1, 2**40])
def test_a_result_too_large_for_32_bits_is_an_error_and_the_session_goes_on(build, count):
    module = build("(float[1] x, int64[1] n) => (float[?] y) { y = Expand(x, n) }")
    x = normal(1)
    refusal, results = module.calls({"x": x, "n": np.int64([count])}, {"x": x, "n": np.int64([3])})
    assert "memory" in refusal or "too large" in refusal
    assert_same(results, {"y": x.repeat(3)})


def test_a_released_session_says_so(gather):
    errors = gather.evaluate(f"""
        session.reset();
        await session.release();
        const uses = [() => session.run({GOOD_FEEDS}), async () => session.reset()];
        return Promise.all(uses.map((use) => use().catch(String)));""")
    assert errors == ["Error: the session has been released"] * 2


def test_the_code_may_come_from_anywhere(gather):
    results = gather.evaluate(f"""
        const bytes = (await import("node:fs")).readFileSync(wasm);
        const server = (await import("node:http")).createServer((request, response) => {{
          response.writeHead(request.url === "/gather.wasm" ? 200 : 404).end(bytes);
        }});
        await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
        const site = `http://127.0.0.1:${{server.address().port}}`;
        const sources = {{
          bytes, buffer: new Uint8Array(bytes).buffer, module: new WebAssembly.Module(bytes),
          response: new Response(bytes), file: wasm, fileText: wasm.href, path: decodeURIComponent(wasm.pathname),
          web: new URL("/gather.wasm", site), webText: `${{site}}/gather.wasm`, absent: `${{site}}/absent.wasm`,
        }};
        const results = {{}};
        for (const [name, source] of Object.entries(sources))
          results[name] = await create(source).then((made) => [...made.runSync({GOOD_FEEDS}).y.data], String);
        server.close();
        server.closeAllConnections();
        return results;""")
    assert results.pop("absent").endswith("/absent.wasm: 404 Not Found")
    assert results == {name: [3, 4] for name in results}


def test_the_code_of_another_model_is_refused(gather, build):
    other = build(GATHER, name="other").wasm.as_uri()
    assert gather.evaluate(f"return create('{other}').catch(String)") == "Error: this is not gather.wasm"
