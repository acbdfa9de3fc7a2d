import onnx
import onnxruntime
import pytest

import numpy as np
from programs import ROOT, example
from workloads import carve

SMALL = ["#######", "#   # #", "### # #", "#     #", "#######"]
SMALL_PATH = ">>>>^^vv<<^^<<>>vv<<>"
OWN = (ROOT / "examples/maze/maze.txt").read_text().splitlines()


def walk(rows):
    """The same walk in plain Python."""
    moves, left = {">": (0, 1), "^": (-1, 0), "<": (0, -1), "v": (1, 0)}, dict(zip(">^<v", "^<v>", strict=True))
    home = at = (len(rows) - 2, 1)
    path = [">"]
    while at != home or len(path) == 1:
        at = (at[0] + moves[path[-1]][0], at[1] + moves[path[-1]][1])
        heading = left[left[left[path[-1]]]]
        while rows[at[0] + moves[heading][0]][at[1] + moves[heading][1]] == "#":
            heading = left[heading]
        path.append(heading)
    return "".join(path)


def path_of(*arguments):
    printed = example("maze", *arguments).stdout
    assert "All three agree." in printed
    return printed.splitlines()[-1]


def count(graph, op):
    bodies = [attribute.g for node in graph.node for attribute in node.attribute if attribute.HasField("g")]
    return sum(node.op_type == op for node in graph.node) + sum(count(body, op) for body in bodies)


def run_exported(file, **inputs):
    onnx.checker.check_model(file, full_check=True)
    assert count(onnx.load(file).graph, "Loop") == 3
    (path,) = onnxruntime.InferenceSession(file).run(["path"], inputs)
    return path.tobytes().decode()


@pytest.fixture
def maze_file(tmp_path):
    def write(text):
        (tmp_path / "maze.txt").write_bytes(text.encode())
        return tmp_path / "maze.txt"

    return write


def test_the_export_walks_any_maze_in_stock_onnxruntime(tmp_path):
    assert path_of("--save", tmp_path / "maze.onnx") == walk(OWN)
    for rows in (OWN, SMALL):
        grid = np.uint8([list(row.encode()) for row in rows])
        assert run_exported(tmp_path / "maze.onnx", maze=grid) == walk(rows)


def test_with_no_arguments_the_export_still_holds_the_loops(tmp_path):
    assert path_of("--built-in", "--save", tmp_path / "maze.onnx") == walk(OWN)
    assert not onnx.load(tmp_path / "maze.onnx").graph.input
    assert run_exported(tmp_path / "maze.onnx") == walk(OWN)


def test_a_maze_of_201_by_201(maze_file):
    rows = [row.tobytes().decode() for row in carve(np.random.default_rng(1), 201, 201)]
    assert len(walk(rows)) > 39_000
    assert path_of(maze_file("\n".join(rows))) == walk(rows)


@pytest.mark.parametrize(
    ("start", "between", "end"), [("", "\n", ""), ("\ufeff", "\r\n", "\r\n"), ("\n", " \n", "\n\n")]
)
def test_files_as_editors_save_them(maze_file, start, between, end):
    assert path_of(maze_file(start + between.join(SMALL) + end)) == SMALL_PATH


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["### ###", *SMALL[1:]], "the walker did not get home"),
        ([*SMALL[:3], "# #   #", SMALL[4]], "the walker cannot leave home"),
        ([*SMALL[:2], "###", *SMALL[3:]], "line 3 is 3 wide, but the first is 7 wide"),
        (["##+####", *SMALL[1:]], "line 1, column 3: '+' is neither a wall"),
        ([], "a maze needs at least 3 rows and 4 columns"),
    ],
)
def test_a_bad_maze_is_an_error(maze_file, rows, message):
    result = example("maze", maze_file("\n".join(rows)), status=1)
    assert message in result.stderr
    assert result.stdout == ""


def test_a_missing_file_is_named(tmp_path):
    assert "absent.txt: No such file" in example("maze", tmp_path / "absent.txt", status=1).stderr
