import platform
import re
from xml.etree import ElementTree

import onnx
import pytest
from onnx import helper

import generate
from programs import ROOT, clew

SVG = "{http://www.w3.org/2000/svg}"


def drawing(model):
    result = clew("show", model, "--svg")
    assert result.stderr == ""
    return ElementTree.fromstring(result.stdout)


def texts(element):
    return [text.text.strip() for text in element.iter(f"{SVG}text") if text.text]


def boxes(svg):
    """The left, top, right and bottom of each body's box."""
    for group in svg.iterfind(f".//{SVG}g[@class='cluster']"):
        points = group.find(f"{SVG}path").get("d").translate(str.maketrans("MC", "  ")).split()
        xs, ys = zip(*(map(float, point.split(",")) for point in points), strict=True)
        yield min(xs), min(ys), max(xs), max(ys)


@pytest.fixture(scope="module")
def maze(tmp_path_factory):
    return generate.write(tmp_path_factory.mktemp("show"), only=["maze"])[0] / "model.onnx"


def test_text_has_every_loop(maze):
    text = clew("show", maze).stdout
    assert "%maze: uint8[21,47]" in text
    assert text.count("= Loop(") == 3


def test_bodies_are_nested_boxes_and_edges_carry_shapes(maze):
    assert clew("show", maze, "--dot").stdout.startswith("digraph")
    svg = drawing(maze)
    assert (texts(svg).count("Loop"), texts(svg).count("If")) == (3, 15)
    outer, *inner = boxes(svg)
    assert len(inner) >= 17
    assert all(outer[0] < box[0] and outer[1] < box[1] and box[2] < outer[2] and box[3] < outer[3] for box in inner)
    assert any("uint8[21,47]" in text for edge in svg.iterfind(f".//{SVG}g[@class='edge']") for text in texts(edge))


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ('"]; evil [label="', '"]; evil [label="'),
        ("</b><script>&amp;", "</b><script>&amp;"),
        ("a\\N\\", r'"a\\N\\"'),
        ("two\nlines\x01", r'"two\nlines\x01"'),
        ("]", "]"),
        ("重み", "重み"),
    ],
)
def test_names_stay_text(tmp_path, name, shown):
    x, y = (helper.make_tensor_value_info(each, onnx.TensorProto.FLOAT, [name]) for each in (name, "y"))
    graph = helper.make_graph([helper.make_node("Neg", [name], ["y"])], name, [x], [y])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]), tmp_path / "model.onnx")
    svg = drawing(tmp_path / "model.onnx")
    assert sorted(texts(node) for node in svg.iterfind(f".//{SVG}g[@class='node']")) == sorted(
        [[shown], ["Neg"], ["y"]]
    )


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the page shows the code for AVX2")
def test_explain_prints_the_passes_that_the_manual_shows(tmp_path, monkeypatch):
    page = (ROOT / "docs/architecture.md").read_text()
    (tmp_path / "layer.onnxtxt").write_text(re.findall(r"```onnx\n(.*?)```", page, re.DOTALL)[0])
    monkeypatch.setenv("CLEW_CPU", "x86-64-v3")
    printed = clew("explain", "--passes", tmp_path / "layer.onnxtxt").stdout
    passes = dict(part.split("\n", 1) for part in printed.split("== ")[1:])
    assert "select dots: no change" in passes
    excerpts = re.findall(r"^\*\*([\w ]+)\*\*.*?```passes\n(.*?)```", page, re.DOTALL | re.MULTILINE)
    assert len(excerpts) == 6
    for name, excerpt in excerpts:
        assert set(excerpt.splitlines()) <= set(passes[name.lower()].splitlines()), name
