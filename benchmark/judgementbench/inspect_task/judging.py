"""A cell as an Inspect sample. A task is a sample, a repeat is an epoch, and no grade enters the log."""

from collections import defaultdict
from urllib.parse import urlsplit

import inspect_ai
from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.model import get_model
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer, stderr
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.util import collect

from judgementbench.analysis.results import metric_named
from judgementbench.cells.cell import Cell
from judgementbench.cells.from_journal import settled
from judgementbench.core.errors import InputError, JudgementBenchError
from judgementbench.core.records import Entry, Fault, Model, Reply, Task
from judgementbench.inspect_task.sources import Source
from judgementbench.providers.internals import address_of
from judgementbench.providers.outputs import result_of
from judgementbench.providers.settings import generate_config, messages_of, with_options
from judgementbench.scaffolds import Replay, Scaffold, ScaffoldLibrary
from judgementbench.scaffolds.protocol import shows_grades
from judgementbench.scaffolds.replay import Ask

_ITEM_SCORES, _CAUSE = "item_scores", "cause"


def judging_task(source: Source, scaffold_name: str) -> inspect_ai.Task:
    scaffold = ScaffoldLibrary(source.workspace).get(scaffold_name)
    if scaffold.kind.is_fitted:
        raise InputError(
            f'"{scaffold_name}" fits its weights across tasks, and Inspect scores each alone. Use `jb run`.'
        )
    if shows_grades(scaffold):
        raise InputError(f'"{scaffold_name}" shows grades, which Inspect would write to its log. Use `jb run`.')
    if need := next(filter(None, (scaffold.kind.unmet_need(graded.task) for graded in source.tasks)), None):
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
                return Score.unscored(explanation=state.store.get(_CAUSE) or "too few items scored")
            return Score(value=float(gold.score(metric, gold.align([scores]))[0]))

        return score

    samples = [Sample(graded.task.prompt, id=name) for name, graded in by_id.items()]
    return inspect_ai.Task(MemoryDataset(samples, name=source.name), solver=judge_items(), scorer=agreement())


async def _run_cell(source: Source, scaffold: Scaffold, task: Task, state: TaskState) -> Cell:
    judge = get_model()
    model = Model(str(judge))
    source.before_sending(task, model, urlsplit(address_of(judge.api)).hostname)
    # Such as that providers keep no prompt. What the user gave Inspect comes first.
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

    replay = Replay(scaffold, task, state.epoch, lambda call: replies[call.content])
    while due := replay.advance():
        await collect(*map(answer, {ask.request.call.content: ask for ask in due}.values()))
    return settled(Cell(Entry(model.id, scaffold.name), task.id, state.epoch), replay)
