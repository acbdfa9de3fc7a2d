"""The command line that the reports share: measure, keep the results, and rewrite a part of the page."""

import argparse
import json
import sys
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import page
from programs import BUILD

#: What a report measured, as it is kept in JSON.
Results = dict[str, Any]


@dataclass
class Report:
    #: Names its part of the page, and its file of results.
    marker: str
    #: What `--only` accepts.
    names: Collection[str]
    #: Takes the chosen names, or none for all, and the seconds for each case.
    measure: Callable[[Collection[str], float], Results]
    describe: Callable[[Results], str]
    #: Writes what else shows the results of a full run: the README and its chart.
    publish: Callable[[Results], None] | None = None

    def main(self, description: str | None) -> None:
        parser = argparse.ArgumentParser(description=description)
        parser.add_argument("--seconds", type=float, default=1, metavar="S", help="for each timing (default: 1)")
        source = parser.add_mutually_exclusive_group()
        only = "time only these and print their table, leaving the page as it is"
        source.add_argument("--only", nargs="+", choices=self.names, default=(), metavar="NAME", help=only)
        source.add_argument("--saved", action="store_true", help="rewrite the page from the last full run's results")
        arguments = parser.parse_args()
        if arguments.seconds < 0.001:
            parser.error("--seconds must be at least 0.001")

        file = BUILD / "report" / f"{self.marker}{'-subset' if arguments.only else ''}.json"
        if not arguments.saved:
            file.parent.mkdir(exist_ok=True)
            file.write_text(json.dumps(self.measure(arguments.only, arguments.seconds), indent=1))
        elif not file.exists():
            sys.exit(f"there is no {file}; run without --saved first")
        results = json.loads(file.read_text())
        text = self.describe(results)
        print(text)
        if not arguments.only:
            page.rewrite(self.marker, text)
            if self.publish:
                self.publish(results)


def announce(name: str) -> None:
    print(f"timing {name}", file=sys.stderr)
