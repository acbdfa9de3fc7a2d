"""A compilation that cannot be done says why, and changes no file."""

import pytest

from programs import clew

NEG = "(float[n] x) => (float[n] y) { y = Neg(x) }"
TEXT = """(float[n] x) => (bool[n] y) {
  [first] s = Cast<to = 8>(x)
  [second] y = RegexFullMatch<pattern = "1.*">(s) }"""


@pytest.mark.parametrize(
    ("graph", "options", "messages"),
    [
        (TEXT, [], ["a library cannot use ONNX Runtime", "Cast 'first'", "RegexFullMatch 'second'"]),
        ("(string[2] x) => (string[2] y) { y = Identity(x) }", [], ["the input 'x' is string[2], but a library takes"]),
        ("(float[2] x) => (seq(float[2]) y) { y = SequenceConstruct(x) }", [], ["the output 'y' is seq(float"]),
        ("(float[] x) => (float[] y) { y = Neg(x) }", [], ["the input 'x' has no declared rank"]),
        ("(float[a,b] x) => (float[] y) { y = Squeeze(x) }", [], ["give samples", "Squeeze: which sizes are 1"]),
        (NEG, ["--cpu", "z80"], ['there is no processor named "z80" for x86_64']),
        (NEG, ["--cpu", "i386"], ['"i386" is not a 64-bit processor']),
        (
            NEG,
            ["--target", "x86_64-linux-musl"],
            ["the targets are x86_64-linux-gnu, aarch64-linux-gnu, x86_64-windows"],
        ),
        (NEG, ["--target", "aarch64-linux-gnu", "--cpu", "native"], ['cannot be "native"']),
        (NEG, ["--pin", "n=two"], ['"n=two" is not of the form SIZE=N']),
    ],
)
def test_a_refusal_says_why_and_writes_nothing(model_file, tmp_path, graph, options, messages):
    error = clew("compile", model_file(graph), "-o", tmp_path / "out/model", *options, status=1).stderr
    assert [message for message in messages if message not in error] == [], error
    assert [file.name for file in tmp_path.iterdir()] == ["model.onnx"]


def test_a_name_must_suit_c(model_file, tmp_path):
    assert 'but it is "libm.a"' in clew("compile", model_file(NEG), "-o", tmp_path / "libm.a", status=1).stderr


def test_only_a_generated_header_is_replaced(model_file, tmp_path):
    model = model_file(NEG)
    (tmp_path / "own.h").write_text("// By hand.\n")
    assert "is not the header of a compiled model" in clew("compile", model, "-o", tmp_path / "own", status=1).stderr
    assert (tmp_path / "own.h").read_text() == "// By hand.\n"
    built = []
    for _ in range(2):
        assert clew("compile", model, "-o", tmp_path / "neg").stdout == f"{tmp_path}/neg.h\n{tmp_path}/libneg.a\n"
        built.append((tmp_path / "libneg.a").read_bytes())
    assert built[0] == built[1]


def test_a_header_that_cannot_be_written_leaves_no_library(model_file, tmp_path):
    (tmp_path / "neg.h").mkdir()
    assert "neg.h': Is a directory" in clew("compile", model_file(NEG), "-o", tmp_path / "neg", status=1).stderr
    assert sorted(file.name for file in tmp_path.iterdir()) == ["model.onnx", "neg.h"]
