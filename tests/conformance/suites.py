"""Runs the test suites that ship with the onnx package, and lists the cases that do not pass natively."""

from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from programs import CONFORMANCE, results

SUITES = ("node", "simple", "pytorch-converted", "pytorch-operator")


@dataclass
class Known:
    reason: str
    #: What `clew test --no-fallback` must say.
    message: str
    #: With fallback.
    passes: bool = False


DRAWS = "They expect particular random draws. The operators are tested by their distributions."
NOISE = "They expect 1.9e-7, which is rounding noise, where the exact result is 0. The tolerance is 1e-7."
UNPOOL = "It counts indices in a smaller tensor than the result. MaxPool, ONNX Runtime and PyTorch do not."
STRINGS = Known("Strings have no native type.", "an input is a string", passes=True)
UNLOWERED = "the operator has no native lowering"

EXCEPTIONS = {
    "test_equal_string*": STRINGS,
    "test_regex_*": STRINGS,
    "test_string_*": STRINGS,
    "test_strnorm*": STRINGS,
    "test_tfidfvectorizer_*": Known("Text is left to ONNX Runtime.", UNLOWERED, passes=True),
    "test_image_decoder_*": Known("Neither back end decodes images.", UNLOWERED),
    "test_gradient_*": Known("The preview operator Gradient has no back end; `clew grad` does its job.", UNLOWERED),
    "test_bernoulli*": Known(DRAWS, "elements differ"),
    "test_training_dropout*": Known(DRAWS, "elements differ"),
    "test_dft_inverse*": Known(NOISE, "got -0, expected 1.9073487e-07"),
    "test_maxunpool_export_with_output_shape": Known(UNPOOL, "elements differ"),
}


@dataclass
class Outcome:
    folder: Path
    #: As `clew test --json` gives them.
    native: dict[str, Any]
    with_fallback: dict[str, Any]

    @property
    def is_native(self) -> bool:
        return bool(self.native["status"] == "pass")

    @property
    def passes(self) -> bool:
        return bool(self.with_fallback["status"] == "pass")

    @property
    def exception(self) -> str | None:
        matches = (name for name in EXCEPTIONS if fnmatch(self.folder.name, name))
        return None if self.is_native else next(matches, None)


def outcomes() -> list[Outcome]:
    """Fallback changes nothing for a case that needs none, so only the others run twice."""
    found = []
    for suite in SUITES:
        native = results("test", CONFORMANCE / suite, "--no-fallback")
        rest = [case["path"] for case in native.values() if case["status"] != "pass"]
        again = native | (results("test", *rest) if rest else {})
        found += [Outcome(Path(case["path"]), case, again[name]) for name, case in native.items()]
    return found
