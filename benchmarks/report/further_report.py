"""Times the models that `make test-models` checks against ONNX Runtime. `make bench-models` runs it."""

from collections.abc import Collection

from published import MODELS

import against_ort
from clew_bench import empty_cache, on_one_and_two_threads
from page import table
from programs import BUILD
from report import Report, Results, announce

# The light models have equal weights, which Clew folds away. Their twins with random weights are timed instead.
TIMED = {name: model for name, model in MODELS.items() if not name.startswith("light_")}


def measure(only: Collection[str], seconds: float) -> Results:
    # All are written first, so that a download that fails wastes no timing.
    folders = [model.write(BUILD / "further" / name) for name, model in TIMED.items() if not only or name in only]
    rows = []
    for folder in folders:
        announce(folder.name)
        with empty_cache() as cache:
            rows.append({"model": folder.name, **on_one_and_two_threads(folder, seconds, cache)})
    return {"setting": against_ort.setting(seconds), "rows": rows}


def describe(results: Results) -> str:
    lines = [[f"`{row['model']}`", *against_ort.cells(row)] for row in results["rows"]]
    lines.append(["*geometric mean*", *against_ort.mean_cells(results["rows"])])
    return "\n\n".join([against_ort.heading(results["setting"]), table(["Model"], against_ort.COLUMNS, lines)])


if __name__ == "__main__":
    Report("further", TIMED, measure, describe).main(__doc__)
