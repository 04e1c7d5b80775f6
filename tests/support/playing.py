"""Scaffolds played in memory, against a judge that is a function from a call to its reply."""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path

from judgementbench.core.config import Config
from judgementbench.core.records import Item, Reply, State, Task
from judgementbench.core.workspace import Workspace
from judgementbench.running.cell_reader import AnsweredCall, Transcript
from judgementbench.scaffolds.guidance import Guidance
from judgementbench.scaffolds.library import ScaffoldLibrary
from judgementbench.scaffolds.replay import Replay
from judgementbench.scaffolds.stages import Compound
from judgementbench.store.journal_records import now
from judgementbench.store.lessons import DraftedRubric, Example, ExampleSet, Lesson

_EXAMPLES = ExampleSet(
    "other", "Another question?", 2, (Example("a", "Good.", 9, (1, 1)), Example("b", "Bad.", 1, (2, 2)))
)
LESSON = Lesson("id", "main", now(), "", 30, (_EXAMPLES,), "drafter", (DraftedRubric((), (_EXAMPLES,), "Be good."),))
LIBRARY = ScaffoldLibrary(Workspace(Path(__file__).parent, Config(rubric="Grade the ideas.")))
"""Of a folder with no scaffolds of its own."""


def built_in(name, library=LIBRARY, **settings):
    scaffold = library.get(name)
    if isinstance(scaffold, Compound):
        return scaffold
    guidance = Guidance(scaffold.kind.guidance_names, scaffold.kind.bound_guidance.rubric, LESSON)
    return replace(scaffold, kind=scaffold.kind.model_copy(update=settings).with_guidance(guidance))


def ladder(size):
    """A task whose items are named 0, 1, 2 and so on, from the worst to the best."""
    return Task("t", "Original?", "Corrected?", items=tuple(Item(str(n), f"Idea {n}.") for n in range(size)))


def scoring(score):
    return lambda call: json.dumps({"scores": {place: score(int(item)) for place, item in enumerate(call.shown, 1)}})


def picks_the_better(call):
    return json.dumps({"winner": 1 if int(call.shown[0]) > int(call.shown[1]) else 2})


def picks_the_first(call):
    return '{"winner": "1"}'


def first_calls(scaffold, task, repeat=1):
    return next(scaffold.rounds(task, repeat, "a/judge")).calls


def play(scaffold, task, judge):
    """The judge gives the same reply to every re-ask."""
    replay = Replay(scaffold, task, 1, "a/judge", cache(lambda call: [(3, Reply(judge(call)))]))
    assert replay.advance() == []
    return replay


def transcript(entry, replay):
    calls = (AnsweredCall(done.call.draw, done.call.shown, done.reading.observations) for done in replay.history)
    return Transcript(entry, 1, State.DONE, tuple(calls), tuple(replay.round_ends))


def scores_of(replay):
    return replay.scaffold.score(replay.history) if replay.judged.has_failed else replay.judged.scores


def shown_in(replay):
    return [each.call.shown for each in replay.history]
