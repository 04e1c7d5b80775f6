"""`make bench`: the speed and memory targets, each as a ratio within this one run."""

import platform
import sys
import tempfile
from pathlib import Path

from bench import running
from bench.measuring import Figure

SUITES = {"running": running.figures}


def main(names):
    print(f"Python {platform.python_version()} on {platform.system()} {platform.machine()}\n")
    figures: list[Figure] = []
    for name in names or SUITES:
        with tempfile.TemporaryDirectory() as scratch:
            for figure in SUITES[name](Path(scratch)):
                print(figure, flush=True)
                figures.append(figure)
    return 0 if all(figure.is_met for figure in figures) else 1


sys.exit(main(sys.argv[1:]))
