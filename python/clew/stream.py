"""Models that keep state between calls."""

from collections.abc import Mapping
from typing import Any

from clew import _native
from clew.models import Feed, Source, load
from clew.options import entries_of


class Stream(_native.Stream):
    """A compiled model with its state, for one thread at a time. A call that raises leaves the state as it was."""

    def __init__(self, model: Source, feedback: Mapping[str, str], initial: Feed | None = None, **options: Any) -> None:
        """`feedback` maps outputs to the inputs that they are in the next call. A `*` in both stands for the same text.

        `initial` has first values, by the inputs as `feedback` spells them. Others start as their defaults, or zeros.
        """
        super().__init__(load(model), list(feedback.items()), dict(initial or {}), (entries_of(options), []))

    def copy(self) -> "Stream":
        """Shares the code, and goes its own way from the same state."""
        other = Stream.__new__(Stream)
        _native.Stream.__init__(other, self)
        return other

    __copy__ = copy
