"""Caches are keyed on READER_VERSION, so it must be raised whenever a journal would be read differently.

reader_version.json holds, for that version, a digest of the reader's output on each input below. To update it, run this
file with JB_PIN=1. That takes new inputs at the same version, but changed output only at a new one. When a change
affects replies of a shape that is not here, add one to tests/cases.
"""

import json
import os
import shutil
from pathlib import Path

from pydantic_core import to_jsonable_python

from judgementbench.core.hashing import digest, uniform
from judgementbench.core.records import Item, Reply, Task
from judgementbench.running.cell_reader import CellReader
from judgementbench.running.cells import READER_VERSION
from judgementbench.store.tasks import EVERY_TASK, load_tasks
from tests.support.playing import LIBRARY, built_in, first_calls, ladder, play, scores_of
from tests.support.space import Space

TESTS = Path(__file__).parents[1]
PATH = Path(__file__).with_name("reader_version.json")

VERDICTS = {
    "plain": [
        '{"scores": {"1": 8, "2": 3.5}}',
        "{'scores': {1: '8/10', 2: null}}",
        '{"scores": [8, 3]}',
        '[{"id": 2, "score": 3}, {"id": 1, "score": 8}]',
        "Answer 1: 8\nAnswer 2: 3",
        "1. 8/10\n2. 3/5",
        "| 1 | 8 |\n| 2 | 3 |",
    ],
    "pairwise": ['{"winner": "2"}', '{"winner": "tie"}', "**Winner:** Answer 1", "2"],
}
BEFORE = ["", "Both have merit.\n", "```json\n", "> ", "<think>Winner: 1</think>", "<think>", "Answer 1: 2\nFinal:\n"]
AFTER = ["", "\n```", "</think>", "\nI hope that helps.", "\nActually, swap those.", "\nAnswer 2 deserves a 9."]


def stored_workspaces(folder):
    os.environ["JB_IDENTITY"] = str(TESTS / "fixtures" / "identity.txt")
    for fixture in sorted((TESTS / "fixtures").glob("v*/")):
        vault = Space(shutil.copytree(fixture, folder / fixture.name)).vault
        reader, tasks = CellReader(vault), load_tasks(vault, EVERY_TASK)
        entries = sorted({cell.entry for cells in reader.cells(tasks).values() for cell in cells})
        yield f"{fixture.name}: summaries", [summaries for _, summaries in reader.summaries(tasks)]
        yield f"{fixture.name}: transcripts", list(reader.transcripts(tasks, entries, only_done=False).values())


def read(scaffold, reply, texts=("A", "B")):
    task = Task("t", "?", items=tuple(Item(str(number), text) for number, text in enumerate(texts)))
    return scaffold.kind.read(task, first_calls(scaffold, task)[0], Reply(reply))


def awkward_replies():
    for file in ("replies", "replies_in_doubt"):
        for case in json.loads((TESTS / "cases" / f"{file}.json").read_text(encoding="utf-8"))["cases"]:
            texts = case.get("shown", ["A", "B", f"C {case.get('an_item_holds', '')}"])
            scaffold = built_in("pairwise" if case.get("asks") == "winner" else "plain")
            yield f"{file}: {case['name']}", read(scaffold, case["reply"], texts)


def verdicts_in_every_setting():
    for name, verdicts in VERDICTS.items():
        scaffold = built_in(name)
        for verdict in verdicts:
            yield f"{name}: {verdict}", [read(scaffold, f"{head}{verdict}{tail}") for head in BEFORE for tail in AFTER]


def every_scaffold():
    for name in LIBRARY.names:
        yield f"scaffold: {name}", scores_of(play(built_in(f"{name}-x2"), ladder(6), arbitrary_judge))


def arbitrary_judge(call):
    def answer(schema, place):
        if "properties" in schema:
            return {key: answer(part, (*place, key)) for key, part in schema["properties"].items()}
        choices = schema.get("enum") or range(schema["minimum"], schema["maximum"] + 1)
        return choices[int(uniform(call.shown, place) * len(choices))]

    return json.dumps(answer(call.schema, ())) if call.schema else "A critique."


def fingerprint(output):
    """With numbers rounded, since their last digits vary between machines."""
    rounded = json.loads(json.dumps(to_jsonable_python(output)), parse_float=lambda text: round(float(text), 5) + 0.0)
    return digest(rounded)[:8]


def test_the_version_is_raised_whenever_the_readers_output_changes(tmp_path):
    inputs = [*stored_workspaces(tmp_path), *awkward_replies(), *verdicts_in_every_setting(), *every_scaffold()]
    outputs = {name: fingerprint(output) for name, output in inputs}
    present, pinned = {"version": READER_VERSION, "outputs": outputs}, json.loads(PATH.read_text())

    if pinned["version"] == READER_VERSION:
        changed = [name for name, output in pinned["outputs"].items() if outputs.get(name, output) != output]
        assert changed == [], "The reader's output has changed. Raise READER_VERSION, then run this with JB_PIN=1."
    if os.environ.get("JB_PIN"):
        PATH.write_text(json.dumps(present, indent=1) + "\n")
    else:
        assert present == pinned, "The version or the inputs have changed. Run this with JB_PIN=1."
