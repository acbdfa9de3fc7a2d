"""Libraries for macOS are linked against the names that libSystem exports. They cannot be run here."""

import pytest
from callers import write_caller
from operator_models import OPERATORS, unseeded_random
from portable_models import MODELS
from symbols import defined, needed
from tools import HARNESS, LLVM, STRICT

from programs import run

MATHS = """acos acosh asin asinh atan atan2 atanh ceil cos cosh erf exp exp2 expm1 floor fma fmax fmin fmod log log1p
log2 nearbyint pow rint round sin sinh sqrt tan tanh trunc"""
OTHERS = "aligned_alloc bzero exit free getentropy memcmp memcpy memmove memset memset_pattern16 putchar"
FOR_COMPILERS = """__bzero __chkstk_darwin __extendhfsf2 __sincos_stret __sincosf_stret __stack_chk_fail
__stack_chk_guard __truncdfhf2 __truncsfhf2"""
# The part of libSystem that a library may use.
LIBSYSTEM = {f"_{name}" for name in f"{MATHS} {OTHERS} {FOR_COMPILERS}".split()} | {
    f"_{name}f" for name in MATHS.split()
}

pytestmark = pytest.mark.parametrize("architecture", ["arm64", "x86_64"])


def assert_links(model, architecture, folder):
    caller, library = write_caller(model, folder, f"{architecture}-apple-macos"), folder / "libmodel.a"
    assert needed(library) <= LIBSYSTEM

    (folder / "libSystem.tbd").write_text(f"""--- !tapi-tbd
tbd-version: 4
targets: [{architecture}-macos]
install-name: /usr/lib/libSystem.B.dylib
exports:
  - targets: [{architecture}-macos]
    symbols: [dyld_stub_binder, {", ".join(sorted(LIBSYSTEM))}]
...
""")
    sources = [caller, HARNESS / "hosted.c", HARNESS / "report.c"]
    objects = [folder / f"{source.stem}.o" for source in sources]
    for source, compiled in zip(sources, objects, strict=True):
        run(
            LLVM / "clang",
            f"--target={architecture}-apple-macos11",
            "-nostdlibinc",
            *STRICT,
            "-c",
            source,
            "-o",
            compiled,
        )
    platform = "-arch", architecture, "-platform_version", "macos", "11.0", "11.0"
    inputs = *objects, library, "-L", folder, "-lSystem"
    run(LLVM / "ld64.lld", *platform, "-fatal_warnings", "-dead_strip", *inputs, "-o", folder / "caller")
    assert "_model_run" in defined(folder / "caller")


@pytest.mark.parametrize("name", MODELS)
def test_a_model_links(architecture, models, tmp_path, name):
    assert_links(models[name], architecture, tmp_path)


@pytest.mark.parametrize("name", OPERATORS)
def test_operators_link(architecture, tmp_path, name):
    assert_links(OPERATORS[name](tmp_path), architecture, tmp_path)


def test_a_seed_from_the_system_links(architecture, tmp_path):
    assert_links(unseeded_random(tmp_path), architecture, tmp_path)
