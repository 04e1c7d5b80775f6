"""Caches are keyed on READER_VERSION, so it must be raised whenever a journal would be read differently.

reader_version.json holds, for that version, a digest of the reader's output on each input below. No set of inputs
covers every reply, so it also holds a digest of the reader's code. To update it, run this file with JB_PIN=1.
That takes new inputs and edited code at the same version, but changed output only at a new one.
"""

import json
import os
import shutil
from pathlib import Path

from pydantic_core import to_jsonable_python

import judgementbench
from judgementbench.core.hashing import digest, uniform
from judgementbench.core.records import Item, Reply, Task
from judgementbench.running.cells import READER_VERSION
from judgementbench.running.reader import CellReader
from judgementbench.store.tasks import EVERY_TASK, load_tasks
from tests.support.playing import LIBRARY, built_in, ladder, play, scores_of
from tests.support.space import Space

TESTS = Path(__file__).parents[1]
PATH = Path(__file__).with_name("reader_version.json")
PACKAGE = Path(judgementbench.__file__).parent
READING_CODE = [
    *sorted(PACKAGE.glob("scaffolds/[a-z]*.py")),
    *(PACKAGE / "cells" / f"{name}.py" for name in ("cell", "controls", "from_journal", "summary", "transcripts")),
    *(PACKAGE / "providers" / f"{name}.py" for name in ("charges", "prices")),
    *(PACKAGE / "stats" / f"{name}.py" for name in ("coupling", "pair_choice")),
    *(PACKAGE / "store" / "journal" / f"{name}.py" for name in ("log", "records")),
]


def stored_workspaces(folder):
    os.environ["JB_IDENTITY"] = str(TESTS / "fixtures" / "identity.txt")
    for fixture in sorted((TESTS / "fixtures").glob("v*/")):
        vault = Space(shutil.copytree(fixture, folder / fixture.name)).vault
        reader, tasks = CellReader(vault), load_tasks(vault, EVERY_TASK)
        entries = sorted({cell.entry for cells in reader.cells(tasks).values() for cell in cells})
        yield f"{fixture.name}: summaries", [summaries for _, summaries in reader.summaries(tasks)]
        yield f"{fixture.name}: transcripts", list(reader.transcripts(tasks, entries, only_done=False).values())


def awkward_replies():
    for file in ("replies", "replies_in_doubt"):
        for case in json.loads((TESTS / "cases" / f"{file}.json").read_text(encoding="utf-8"))["cases"]:
            texts = case.get("shown", ["A", "B", f"C {case.get('an_item_holds', '')}"])
            task = Task("t", "?", items=tuple(Item(str(number), text) for number, text in enumerate(texts)))
            scaffold = built_in("pairwise" if case.get("asks") == "winner" else "plain")
            yield f"{file}: {case['name']}", scaffold.read(task, scaffold.plan(task, 1, [])[0], Reply(case["reply"]))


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
    inputs = [*stored_workspaces(tmp_path), *awkward_replies(), *every_scaffold()]
    outputs = {name: fingerprint(output) for name, output in inputs}
    code = {
        path.relative_to(PACKAGE).as_posix(): fingerprint(path.read_text(encoding="utf-8")) for path in READING_CODE
    }
    present, pinned = {"version": READER_VERSION, "code": code, "outputs": outputs}, json.loads(PATH.read_text())

    if pinned["version"] == READER_VERSION:
        changed = [name for name, output in pinned["outputs"].items() if outputs.get(name, output) != output]
        assert changed == [], "The reader's output has changed. Raise READER_VERSION, then run this with JB_PIN=1."
    if os.environ.get("JB_PIN"):
        PATH.write_text(json.dumps(present, indent=1) + "\n")
    else:
        assert present == pinned, (
            "If any journal could now be read differently, raise READER_VERSION. Run with JB_PIN=1."
        )
