"""The cases that are hard to get right, from libraries."""

import pytest
from libraries import check_case

import accuracy
import growth
import wild_files


@pytest.mark.parametrize("case", [*accuracy.CASES, *growth.cases(), *wild_files.NATIVE], ids=lambda case: case.name)
def test_a_library_gives_the_right_result(tmp_path, case):
    check_case(case.write(tmp_path), tmp_path / "case")
