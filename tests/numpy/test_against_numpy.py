"""`np` and `linalg` give what NumPy gives: eagerly, compiled, and from saved files on stock ONNX Runtime."""

import itertools
import re

import onnx
import onnxruntime
import pytest
from safetensors.numpy import load_file, save_file

import numpy as np
from programs import BUILD, run

REALS = [np.float32, np.float64]
NUMBERS = [*REALS, np.int32]
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def in_python(call):
    """Braced lists become tuples, and named options keywords."""
    call = re.sub(r"\{(\.(?:[^{}]|\{[^{}]*\})*)\}", lambda found: re.sub(r"\.(\w+) =", r"\1=", found[1]), call)
    for old, new in {"::": ".", "{": "(", "}": ",)", "none": "None", "true": "True", "false": "False"}.items():
        call = call.replace(old, new)
    return call


def added(x, index, values):
    total = x.copy()
    np.add.at(total, index, values)
    return total


def ask_numpy(call, inputs):
    return np.asarray(eval(in_python(call), {"np": np, "linalg": np.linalg, "inf": np.inf, "added": added, **inputs}))


@pytest.fixture
def results(tmp_path):
    """For a group and its inputs, a list of each way, call and result."""

    def of(group, on_ort=True, **inputs):
        inputs = {name: np.array(value, order="C") for name, value in inputs.items()}
        save_file(inputs, tmp_path / "inputs.safetensors")
        calls = run(BUILD / "bin/numpy_cases", group, tmp_path).stdout.splitlines()
        ways = {}
        for way in ("eager", "fixed", "open"):
            saved = load_file(tmp_path / f"{way}.safetensors")
            ways[way] = [saved[str(i)] for i in range(len(calls))]
        for way in ("fixed", "open") if on_ort else ():
            onnx.checker.check_model(tmp_path / f"{way}.onnx", full_check=True)
            ways[f"{way}, on ORT"] = onnxruntime.InferenceSession(tmp_path / f"{way}.onnx").run(None, inputs)
        assert calls
        return [(way, call, got) for way, each in ways.items() for call, got in zip(calls, each, strict=True)]

    return of


@pytest.fixture
def check(results):
    """An error may be `ulps` of each element, or with `of_largest`, of the largest in its result."""

    def against_numpy(group, ulps=16, of_largest=False, on_ort=True, **inputs):
        faults = []
        for way, call, got in results(group, on_ort, **inputs):
            wanted = ask_numpy(call, inputs)
            rtol = ulps * np.finfo(wanted.dtype).eps if wanted.dtype.kind == "f" else 0
            atol = rtol * np.abs(wanted[np.isfinite(wanted)]).max(initial=0) if of_largest and rtol else 0
            if call == "np::sin(x)" and "ORT" in way and got.dtype == np.float64:
                atol = 1e-15  # Its own kernel takes π to be a double.
            try:
                np.testing.assert_allclose(got, wanted, rtol, atol, strict=True)
            except AssertionError as error:
                faults.append(f"{call}, {way}: {error}")
        assert not faults, "\n".join(faults)

    return against_numpy


def noise(shape, dtype, seed=0):
    numbers = np.random.default_rng(seed).normal(size=shape)
    return (numbers * 3).round().astype(dtype) if dtype == np.int32 else numbers.astype(dtype)


def awkward(dtype):
    if dtype == np.int32:
        return np.arange(-7, 8, dtype=dtype)
    sizes = np.array([0, 1e-12, 1e-5, 0.3, 0.5, 0.999, 1, 1.001, 1.5, 2.5, 20, 1e12, np.inf])
    return np.concatenate([sizes, -sizes, [np.nan]]).astype(dtype)


@pytest.mark.parametrize("dtype", NUMBERS)
def test_functions_of_one_element(dtype, check):
    check("unary", x=np.concatenate([awkward(dtype), noise(200, dtype)]))


def test_functions_of_doubles_keep_their_digits_everywhere(check):
    sizes = np.concatenate([10.0 ** np.linspace(-150, 150, 601), np.arange(1, 50) * np.pi / 2, [709.9, 710.4, 1e300]])
    near_one = 1 + np.outer([-1, 1], 2.0 ** -np.arange(1, 53)).ravel()
    check("unary", x=np.concatenate([sizes, -sizes, near_one, -near_one]))


@pytest.mark.parametrize("dtype", NUMBERS)
def test_functions_of_two_elements(dtype, check):
    check("binary", x=awkward(dtype)[:, None], y=awkward(dtype))


@pytest.mark.parametrize("dtype", REALS)
def test_angles_have_the_signs_of_their_zeros_and_lengths_do_not_overflow(dtype, results):
    limits = np.finfo(dtype)
    sizes = np.array([0, limits.tiny, 1, limits.max / 2, np.inf], dtype)
    x, y = np.concatenate([sizes, -sizes])[:, None], np.concatenate([sizes, -sizes])
    for way, call, got in results("binary", x=x, y=y):
        if call in ("np::arctan2(x, y)", "np::hypot(x, y)"):
            wanted = ask_numpy(call, {"x": x, "y": y})
            np.testing.assert_allclose(got, wanted, 4 * limits.eps, err_msg=f"{call}, {way}")
            np.testing.assert_array_equal(np.signbit(got), np.signbit(wanted), f"{call}, {way}")


@pytest.mark.parametrize(("dtype", "length"), [*itertools.product(NUMBERS, [4]), (np.float32, 0)])
def test_totals_and_shapes(dtype, length, check):
    x = noise((2, length, 3), dtype)
    check("totals", of_largest=True, x=x)
    check("shapes", ulps=0, x=x, k=np.int64(2))


@pytest.mark.parametrize("dtype", NUMBERS)
def test_the_other_functions(dtype, check):
    x = noise((2, 4, 3), dtype)
    check("order", ulps=0, x=x.round())
    check("borders", ulps=0, x=x)
    check("creation", of_largest=True, x=x, k=np.int64(3))
    check("matrices", of_largest=True, x=x, m=noise((3, 5), dtype, 1), v=noise(3, dtype, 2))
    check("norms", x=x)


def test_nan_is_extreme_and_sorts_last(check):
    x = noise((2, 4, 3), np.float32)
    x[0, 1, 1] = x[1, 2] = np.nan
    check("order", ulps=0, on_ort=False, x=x)
    check("norms", x=x)


@pytest.mark.parametrize(("dtype", "power"), [(np.float32, 120), (np.float64, 1000)])
@pytest.mark.parametrize("sign", [1, -1])
def test_norms_neither_overflow_nor_vanish(dtype, power, sign, results):
    x, scale = noise((2, 4, 3), dtype), dtype(2.0 ** (sign * power))
    for way, call, got in results("norms", x=x * scale):
        wanted = ask_numpy(call, {"x": x}) * (1 if ".ord = 0" in call else scale)
        np.testing.assert_allclose(got, wanted, 16 * np.finfo(dtype).eps, err_msg=f"{call}, {way}")


def orthogonal(shape, seed):
    return np.linalg.qr(noise(shape, np.float64, seed)).Q


def conditioned(shape, condition, dtype, is_symmetric=False):
    left = orthogonal(shape, 1)
    right = left if is_symmetric else orthogonal(shape, 2)
    return (left * np.geomspace(1, 1 / condition, shape[-1]) @ right.mT).astype(dtype)


# Steps that are written out and steps in a loop, alone and in batches that broadcast.
SYSTEMS = [
    ((1, 1), (1,), np.float64),
    ((3, 3), (3,), np.float32),
    ((37, 3, 3), (3,), np.float64),
    ((6, 6), (6, 12), np.float64),
    ((2, 1, 5, 5), (3, 5, 2), np.float32),
    ((14, 14), (2, 14, 3), np.float64),
    ((2, 70, 70), (70,), np.float32),
    ((2, 14, 14), (14, 2), np.float64),
    ((0, 0), (0, 2), np.float64),
    ((0, 2, 2), (2, 1), np.float64),
]


@pytest.mark.parametrize(("of_a", "of_b", "dtype"), SYSTEMS, ids=str)
def test_systems(of_a, of_b, dtype, check):
    b, n = noise(of_b, dtype), of_a[-1]
    check("solving", ulps=64, of_largest=True, a=conditioned(of_a, 4, dtype), b=b)
    dominant = (noise(of_a, np.float64) / max(n, 1) + 2 * np.eye(n)).astype(dtype)
    check("substituting", of_largest=True, a=dominant, b=b)
    unread = np.triu(np.full(of_a, np.nan, dtype), 1)
    check("cholesky", of_largest=True, a=conditioned(of_a, 4, dtype, is_symmetric=True) + unread)


@pytest.mark.parametrize("shape", [(1, 1), (3, 3), (5, 6, 2), (2, 5), (20, 14), (2, 14, 17), (3, 0), (0, 3)], ids=str)
def test_qr_has_lapacks_signs(shape, check):
    check("qr", ulps=128, of_largest=True, a=noise(shape, np.float64))


def test_qr_of_triangles_zeros_and_extreme_entries(check):
    a = noise((3, 3), np.float32)
    for each in (np.stack([np.triu(a), 0 * a, np.eye(3, dtype=a.dtype)[::-1]]), a * 1e30, a * 1e-30):
        check("qr", of_largest=True, a=each)


@pytest.mark.parametrize(("n", "dtype"), [(6, np.float64), (70, np.float64), (70, np.float32)])
def test_ill_conditioned_systems_have_residuals_as_small_as_lapacks(n, dtype, results):
    eps = np.finfo(dtype).eps
    a, positive = (conditioned((n, n), 0.001 / eps, dtype, is_symmetric) for is_symmetric in (False, True))
    a[0, 0] = 0
    b = a @ noise((n, 4), dtype)

    def size(x):
        return np.linalg.norm(np.float64(x))

    for way, call, x in results("solving", a=a, b=b):
        wanted = b if "solve" in call else np.eye(n)
        assert size(np.longdouble(a) @ x - wanted) < eps * size(a) * size(x), (way, call)
    for way, _, factor in results("cholesky", a=positive):
        assert size(np.longdouble(factor) @ factor.T - positive) < 2 * eps * size(positive), way
    found = results("qr", a=a)
    for (way, _, q), (_, _, r) in zip(found[::2], found[1::2], strict=True):
        assert size(np.longdouble(q) @ r - a) < 8 * eps * size(a), way
        assert size(np.longdouble(q).T @ q - np.eye(n)) < 8 * eps * size(q), way


@pytest.mark.parametrize("n", [3, 14])
def test_a_singular_matrix_spoils_only_its_own_results(n, results):
    a, b = conditioned((5, n, n), 4, np.float64, is_symmetric=True), noise((n, 1), np.float64)
    a[1, -1] = a[1, 0]
    a[2, :, 0] = 0
    a[3, -1] = a[3, :, -1] = 0
    for way, call, got in results("solving", a=a, b=b):
        assert not np.isfinite(got[1:4]).any(), (way, call)
        np.testing.assert_allclose(got[::4], ask_numpy(call, {"a": a[::4], "b": b}), atol=1e-13, err_msg=way)
    a[1, -1, -1] = -1
    for way, _, got in results("cholesky", a=a):
        np.testing.assert_array_equal(got[1:4], np.tril(np.full((3, n, n), np.nan)), way)
        np.testing.assert_allclose(got[::4], np.linalg.cholesky(a[::4]), atol=1e-13, err_msg=way)
