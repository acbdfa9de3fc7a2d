from edge_cases import CASES
from programs import results


def test_models_that_other_tools_get_wrong_run_natively(tmp_path):
    for case in CASES:
        case.write(tmp_path)
    report = results("test", tmp_path, "--no-fallback")
    assert {name: case["message"] for name, case in report.items()} == {case.name: "" for case in CASES}
