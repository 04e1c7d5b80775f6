"""What was stored in any format version must open, whole, in every later release."""

import json
import os
import shutil
from pathlib import Path

import pytest

from judgementbench.studies.registry import load_study
from tests.support.space import Space

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.parametrize("version", ["v1"])
def test_a_sealed_workspace_opens_with_its_leaderboard_unchanged_and_no_reply_stale(version, tmp_path):
    os.environ["JB_IDENTITY"] = str(FIXTURES / "identity.txt")
    space = Space(shutil.copytree(FIXTURES / version, tmp_path / version))
    expected = json.loads((FIXTURES / f"{version}.json").read_text())

    board = space.json("leaderboard", "--split", "all")
    found = {f"{row['model']}@{row['scaffold']}": [row["score"], row["low"], row["high"]] for row in board["entries"]}
    assert found == {entry: pytest.approx(numbers) for entry, numbers in expected["entries"].items()}
    assert board["ceiling"]["split_half"] == pytest.approx(expected["ceiling"])
    status = space.json("status", "--split", "all")
    assert (status["unfinished"], sum(entry["requests"] for entry in status["entries"])) == ([], expected["requests"])
    assert len(status["holdout_looks"]) == expected["looks"] + 1
    assert load_study(space.vault, "passes").seal == expected["seal"]
    assert len(space.json("gold", "history")["changes"]) == expected["gold_changes"]
    assert space.json("check")["bundles"] == len(list((FIXTURES / version).rglob("*.age"))) + 1
