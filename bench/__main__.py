"""`make bench`: each module in SUITES gives figures. Speed and memory are ratios within this one run."""

import platform
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from bench.measuring import Figure

SUITES = (
    "replies",
    "running",
    "scale",
    "exports",
    "raters",
    "scaffolds",
    "findings",
    "verdicts",
    "racing",
    "moving_target",
)


def main(names):
    print(f"Python {platform.python_version()} on {platform.system()} {platform.machine()}\n")
    figures: list[Figure] = []
    for name in names or SUITES:
        with tempfile.TemporaryDirectory() as scratch:
            for figure in import_module(f"bench.{name}").figures(Path(scratch)):
                print(figure, flush=True)
                figures.append(figure)
    return 0 if all(figure.is_met for figure in figures) else 1


sys.exit(main(sys.argv[1:]))
