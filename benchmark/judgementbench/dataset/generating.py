"""Having models answer a task's prompt, through the same runner, journal and ledger as judging."""

import json
from collections.abc import Sequence
from dataclasses import replace
from importlib.resources import files
from itertools import count

from judgementbench.core.errors import InputError
from judgementbench.core.kinds import Purpose
from judgementbench.core.records import Call, Draw, Observation, Reply, Task
from judgementbench.dataset.editing import edit_task, store, with_answers
from judgementbench.runner import Job
from judgementbench.scaffolds import Kind, Outcome, Reading, Replay, Scaffold
from judgementbench.scaffolds.prompts import render
from judgementbench.scaffolds.schemas import object_of
from judgementbench.scaffolds.thinking import without_thinking
from judgementbench.store import Vault
from judgementbench.store.journal import Journal
from judgementbench.store.tasks import TASKS

_PROMPT = files(__package__).joinpath("generate.txt").read_text(encoding="utf-8")
_SCHEMA = object_of({"answers": {"type": "array", "items": {"type": "string"}}})


class Brainstorm(Kind):
    """One call that asks for answers. A later batch is a fresh call with the same prompt."""

    kind: str = "brainstorm"
    answers: int
    batch: int

    def plan(self, task: Task, draw: Draw, history: Sequence[Outcome]) -> list[Call]:
        prompt = render(_PROMPT, task, (), wanted=self.answers)
        return [] if history else [Call(replace(draw, repeat=self.batch), prompt, (), _SCHEMA, wanted=self.answers)]

    def read(self, task: Task, call: Call, reply: Reply) -> Reading:
        found = len(answers_in(reply)[: self.answers])
        observations = tuple(Observation(str(position), position, 0) for position in range(1, found + 1))
        if found == self.answers:
            return Reading(observations)
        problem = f'I could read {found} answers. Reply with JSON of the form {{"answers": [...]}}, holding '
        return Reading(observations, f"{problem}{self.answers} strings.")

    def score(self, observations: Sequence[Observation]) -> dict[str, float]:
        return {}


def answers_in(reply: Reply) -> list[str]:
    """The strings in the reply's last list under "answers". Prose is never split, as that is how items get glued."""
    before, key, _ = without_thinking(reply.text).rpartition('"answers"')
    rest = reply.text[len(before + key) :]
    try:
        listed, _ = json.JSONDecoder(strict=False).raw_decode(rest.lstrip().removeprefix(":").lstrip())
    except (ValueError, RecursionError):
        return []
    texts = listed if key and isinstance(listed, list) else []
    return [text.strip().encode(errors="replace").decode() for text in texts if isinstance(text, str) and text.strip()]


def generation_job(vault: Vault, task: Task, generators: Sequence[str], answers: int, *, fresh: bool) -> Job:
    """`fresh` asks for new answers even from a generator whose earlier ones the task has taken."""
    for batch in count(1):
        scaffold = Scaffold(
            Purpose.GENERATION.scaffold_name(), Brainstorm(answers=answers, batch=batch, wording="original")
        )
        job = replace(Job.of(vault, generators, [scaffold], [replace(task, items=())]), retry_failed=True)
        (call,) = scaffold.plan(task, 1, [])
        if not fresh or not any(call.identity(judge.model) in task.generations for judge in job.judges):
            break
    if not all(judge.is_remote for judge in job.judges):
        raise InputError("A control or a simulated judge cannot write answers.")
    return job


def create_task(vault: Vault, task: Task) -> Task:
    """Making the same task again is no error, so that an interrupted `jb task new` can be repeated."""
    with vault.workspace.lock("edit"):
        old = TASKS.get(vault, task.id)
        if old is None:
            store(vault, [(None, task)], {})
        elif (old.prompt, old.split) != (task.prompt, task.split):
            raise InputError(f'There is already a task "{task.id}". See `jb task edit` and `jb task add`.')
    return old or task


def adopt_answers(vault: Vault, job: Job) -> Task:
    """Add to the task the answers that the journal holds for this job, unless it has taken them before."""
    (asked,), (scaffold,) = job.tasks, job.scaffolds

    def adopt(task: Task) -> Task:
        for judge in job.judges:
            replay = Replay(scaffold, asked, 1, Journal.open(vault, asked.id, judge.model).replies_to)
            replay.advance()
            for outcome in replay.history:
                identity, found = outcome.call.identity(judge.model), len(outcome.reading.observations)
                if found and identity not in task.generations:
                    task = with_answers(task, answers_in(outcome.reply)[:found], judge.name)
                    task = replace(task, generations=(*task.generations, identity))
        return task

    return edit_task(vault, asked.id, adopt)
