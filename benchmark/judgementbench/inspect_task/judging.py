"""Builds the Inspect eval that judges and scores the dev tasks of the public example or of a workspace.

Each of our tasks is one of its samples, each repeat is an epoch, and no grade enters the log.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import inspect_ai
from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.model import get_model
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer, stderr
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.util import collect

from judgementbench.core.config import Config
from judgementbench.core.errors import InputError, JudgementBenchError
from judgementbench.core.hooks import Hooks
from judgementbench.core.records import Entry, Fault, Model, Reply, Task
from judgementbench.core.workspace import Workspace, shipped
from judgementbench.providers.client import result_of
from judgementbench.providers.internals import address_of
from judgementbench.providers.requests import generate_config, messages_of, with_options
from judgementbench.running.cells import TOO_FEW_ITEMS, Cell, settled
from judgementbench.running.job import called_models
from judgementbench.running.task_run import before_sending_elsewhere
from judgementbench.scaffolds.library import ScaffoldLibrary
from judgementbench.scaffolds.replay import Ask, Replay
from judgementbench.scaffolds.rounds import ANY_MODEL, Scaffold
from judgementbench.scoring.graded_task import GoldVector, GradedTask
from judgementbench.scoring.results import metric_named
from judgementbench.store.gold import Gold
from judgementbench.store.gold_log import load_gold
from judgementbench.store.session import Session, open_vault
from judgementbench.store.tasks import Selection, load_tasks
from judgementbench.store.vault import Vault
from judgementbench.tables.sheets import read_paths
from judgementbench.tasks.table_merge import graded_tasks_in

_ITEM_SCORES, _CAUSE = "item_scores", "cause"


@dataclass(frozen=True)
class Source:
    name: str
    workspace: Workspace
    tasks: Sequence[GradedTask]
    vault: Vault | None = None


def example() -> Source:
    graded = graded_tasks_in(read_paths([shipped("tasks/example"), shipped("gold/example")]))
    # This folder has no scaffolds of its own, which leaves the built-in ones.
    workspace = Workspace(shipped("tasks/example"), Config())
    return Source("the public example, with model-labelled grades", workspace, _scorable(graded))


def private(folder: str, *, plain_text_logs: bool) -> Source:
    if plain_text_logs is not True:
        raise InputError(
            "Inspect writes every prompt and reply to the disk in plain text: in its log, and in its own cache and "
            "trace folders. To accept that for this workspace's tasks, add -T plain_text_logs=true."
        )
    vault = open_vault(Session(Path(folder), Hooks()))
    vault.require(["gold"], "score a model")
    graded = [(task, load_gold(vault, task.id)) for task in load_tasks(vault, Selection())]
    return Source("a private workspace", vault.workspace, _scorable(graded), vault)


def _scorable(graded: Sequence[tuple[Task, Gold]]) -> list[GradedTask]:
    tasks = (GradedTask(task, gold, GoldVector.of(task, gold), ()) for task, gold in graded if task.split == "dev")
    if not (scorable := [task for task in tasks if not task.gold.problem]):
        raise InputError("There is no dev task with gold to score against. See `jb gold status`.")
    return scorable


def judging_task(source: Source, scaffold_name: str) -> inspect_ai.Task:
    scaffold = ScaffoldLibrary(source.workspace).get(scaffold_name)
    if others := called_models(Entry(ANY_MODEL, scaffold_name), scaffold)[1:]:
        raise InputError(f'"{scaffold_name}" calls {others[0]} too, and Inspect is given one model. Use `jb run`.')
    if any(leaf.kind.is_fitted for leaf in scaffold.leaves):
        raise InputError(
            f'"{scaffold_name}" fits its weights across tasks, and Inspect scores each alone. Use `jb run`.'
        )
    if scaffold.shows_grades:
        raise InputError(f'"{scaffold_name}" shows grades, which Inspect would write to its log. Use `jb run`.')
    if need := next(filter(None, (scaffold.unmet_need(graded.task) for graded in source.tasks)), None):
        raise InputError(f'"{scaffold_name}" cannot be run, as {need}.')
    by_id = {graded.task.id: graded for graded in source.tasks}
    metric = metric_named("compressed", source.workspace.config)

    # These take no arguments, since Inspect would write those to its log.
    @solver
    def judge_items() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            cell = await _run_cell(source, scaffold, by_id[str(state.sample_id)].task, state)
            state.store.set(_ITEM_SCORES, dict(cell.scores))
            state.store.set(_CAUSE, cell.cause)
            return state

        return solve

    @scorer(metrics=[mean(), stderr()])
    def agreement() -> Scorer:
        async def score(state: TaskState, target: Target) -> Score:
            gold = by_id[str(state.sample_id)].gold
            scores: dict[str, float] = state.store.get(_ITEM_SCORES, {})
            if not gold.is_covered_by(scores):
                return Score.unscored(explanation=state.store.get(_CAUSE) or TOO_FEW_ITEMS)
            return Score(value=float(gold.score(metric, gold.align([scores]))[0]))

        return score

    samples = [Sample(graded.task.prompt, id=name) for name, graded in by_id.items()]
    return inspect_ai.Task(MemoryDataset(samples, name=source.name), solver=judge_items(), scorer=agreement())


async def _run_cell(source: Source, scaffold: Scaffold, task: Task, state: TaskState) -> Cell:
    judge = get_model()
    model = Model(str(judge))
    if source.vault:
        before_sending_elsewhere(source.vault, task, model, urlsplit(address_of(judge.api)).hostname)
    # Our settings ask, for example, that providers keep no prompt. What the user gave Inspect comes first.
    config = generate_config(model, source.workspace.config.about(model.id)).merge(judge.config)
    replies: defaultdict[str, list[tuple[int, Reply]]] = defaultdict(list)

    async def answer(ask: Ask) -> None:
        state.output = await judge.generate(
            messages_of(ask.request), config=with_options(config, ask.request, judge.api)
        )
        result = result_of(state.output, None, ask.request)
        if isinstance(result, Fault):
            raise JudgementBenchError(f"{model.id} gave no reply: {result}.")
        replies[ask.request.call.content].append((ask.number, result))

    replay = Replay(scaffold, task, state.epoch, model.id, lambda call: replies[call.content])
    while due := replay.advance():
        await collect(*map(answer, {ask.request.call.content: ask for ask in due}.values()))
    return settled(Cell(Entry(model.id, scaffold.name), task.id, state.epoch), replay)
