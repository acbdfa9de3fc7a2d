"""The forms that exporters write, from libraries."""

import pytest
from libraries import check_case

from wild_files import NATIVE


@pytest.mark.parametrize("case", NATIVE, ids=lambda case: case.name)
def test_a_library_gives_the_right_result(tmp_path, case):
    check_case(case.write(tmp_path), tmp_path / "case")
