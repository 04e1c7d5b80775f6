"""Worked examples with their right results."""

import json
from pathlib import Path

import pytest


def each_case(file, section):
    cases = json.loads((Path(__file__).parents[1] / "cases" / f"{file}.json").read_text(encoding="utf-8"))[section]
    return pytest.mark.parametrize("case", cases, ids=[case.get("name") for case in cases])
