"""Has models write a task's answers, through the same runner, journal and ledger as judging."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.resources import files
from typing import Annotated

from pydantic import Field

from judgementbench.core.arguments import Names, SomeNames, checked
from judgementbench.core.errors import InputError
from judgementbench.core.names import side_job_label
from judgementbench.core.records import Call, CellStatus, Draw, Reply, Split, SplitChoice, State, Task
from judgementbench.core.results import Result
from judgementbench.core.text import encodable
from judgementbench.running.job import Job, as_paid_for
from judgementbench.running.prepared_run import PreparedRun, RunResult
from judgementbench.scaffolds.prompts import object_of, render
from judgementbench.scaffolds.reply_text import last_value_of
from judgementbench.scaffolds.rounds import Reading, Writing
from judgementbench.store.session import Session, one_task, open_vault
from judgementbench.store.tasks import TASKS
from judgementbench.store.transaction import transaction
from judgementbench.store.vault import Vault
from judgementbench.tables.columns import column_value
from judgementbench.tasks.edits import EditedTask, edit_task, edited_task, made_stale, store_tasks, with_answers

_PROMPT = files(__package__).joinpath("generate.txt").read_text(encoding="utf-8")
_SCHEMA = object_of({"answers": {"type": "array", "items": {"type": "string"}}})

_AnswerCount = Annotated[int, Field(ge=1, le=100)]


@dataclass(frozen=True)
class GeneratedAnswers(Result):
    edited: EditedTask
    short: Sequence[CellStatus]
    """A cell for each generator that gave fewer answers than it was asked for."""
    run: RunResult = field(repr=False)


@dataclass(frozen=True)
class AnswerRequest:
    """A call that asks for answers. A later batch is a fresh call with the same prompt."""

    count: int
    batch: int
    template: str

    def call(self, task: Task) -> Call:
        prompt = render(self.template, task, (), wanted=self.count)
        return Call(Draw(task.id, self.batch, 1), prompt, (), _SCHEMA, wanted=self.count)

    def read(self, call: Call, reply: Reply) -> Reading:
        """Reads the reply's last list of "answers". Prose is never split, as that is how items get glued."""
        listed = last_value_of("answers", reply.text)
        texts = (text.strip() for text in listed if isinstance(text, str)) if isinstance(listed, list) else ()
        answers = tuple(map(encodable, filter(None, texts)))[: self.count]
        problem = (
            f'I could read {len(answers)} answers. Reply with JSON of the form {{"answers": [...]}}, holding '
            f"{self.count} strings."
        )
        return Reading(problem=None if len(answers) == self.count else problem, texts=answers)


class Generation:
    """The job that has some models answer a task's prompt."""

    def __init__(self, vault: Vault, task: Task, generators: Collection[str], count: int, *, fresh: bool) -> None:
        """Plans the job. `fresh` asks for new answers even from a generator whose earlier ones the task has taken."""
        self._vault = vault
        models = [vault.workspace.config.model(name) for name in generators]

        def request_for(batch: int) -> AnswerRequest:
            worded = partial(AnswerRequest, count, batch)
            return worded(as_paid_for(vault, models, _PROMPT, lambda template: [worded(template).call(task)]))

        request = request_for(1)
        while fresh and any(request.call(task).identity(model) in task.generations for model in models):
            request = request_for(request.batch + 1)
        writing = Writing(side_job_label("generation"), [request.call(task)], request.read)
        job = Job.of(vault, [(name, writing) for name in generators], [replace(task, items=())])
        self.job = replace(job, retry_failed=True)
        if not all(judge.is_remote for judge in self.job.judges):
            raise InputError("A control or a simulated judge cannot write answers.")

    def add_answers(self, old: Task, run: RunResult) -> GeneratedAnswers:
        """Adds to the stored task the answers that the journal holds, unless it has taken them before."""
        short = [cell for cell in run.all_cells if cell.state != State.DONE or cell.cause]
        new = edit_task(self._vault, old.id, self._with_new_answers)
        return GeneratedAnswers(edited_task(old, new), short, run)

    def _with_new_answers(self, task: Task) -> Task:
        for replay in self.job.as_stored(self._vault):
            judge = self.job.judge(replay.entry.model)
            replay.advance()
            for outcome in replay.history:
                identity, answers = outcome.call.identity(judge.model), outcome.reading.texts
                if answers and identity not in task.generations:
                    task = replace(with_answers(task, answers, judge.name), generations=(*task.generations, identity))
        return task


def create_task(vault: Vault, task: Task) -> Task:
    """Stores a new task. The same task again is no error, so that an interrupted `jb task new` can be repeated."""
    with transaction(vault) as change:
        old = TASKS.get(vault, task.id)
        if old is None:
            store_tasks(change, [(None, task)])
        elif (old.prompt, old.split) != (task.prompt, task.split):
            raise InputError(f'There is already a task "{task.id}". See `jb task edit` and `jb task add`.')
    return old or task


@checked
def prepare_task_new(
    session: Session,
    /,
    task: str,
    prompt: str,
    *,
    generators: Names = (),
    answers: _AnswerCount = 10,
    split: Split = "dev",
) -> PreparedRun[GeneratedAnswers]:
    """Prepares to make a task, with `answers` from each generator. It is not stored until the result is run."""
    prompt = column_value("prompt", prompt)
    new, vault = Task(column_value("task", task), prompt, split=split), open_vault(session)
    generation = Generation(vault, new, generators, answers, fresh=False)
    stored = new

    def create() -> None:
        nonlocal stored
        stored = create_task(vault, new)

    return PreparedRun(
        session, vault, [generation.job], lambda run: generation.add_answers(stored, run), before_calls=create
    )


@checked
def prepare_task_add(
    session: Session, /, task: str, generators: SomeNames, *, answers: _AnswerCount = 10, split: SplitChoice = "dev"
) -> PreparedRun[GeneratedAnswers]:
    """Prepares to add `answers` new answers from each generator to a task."""
    vault = open_vault(session)
    old = one_task(vault, task, split)
    generation = Generation(vault, old, generators, answers, fresh=True)
    stale = partial(made_stale, vault, [(old, with_answers(old, ["Any new answer."], None))])
    return PreparedRun(session, vault, [generation.job], partial(generation.add_answers, old), stale=stale)
