"""What a run is asked to do: its judges, scaffolds and tasks, checked before anything is sent or stored.

A job either judges the benchmark's tasks, or is a side job, such as a probe or a ranking, whose cells are on no
leaderboard.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import groupby, product

from judgementbench.core.arguments import Names
from judgementbench.core.config import Config, ModelConfig
from judgementbench.core.errors import InputError, suggestion
from judgementbench.core.names import CONTROLS, ModelKind
from judgementbench.core.phrases import listed
from judgementbench.core.records import Call, CellStatus, Entry, Model, SplitChoice, State, Stop, Task, Usage
from judgementbench.core.workspace import CONFIG_FILE
from judgementbench.providers.batches import has_batch_service
from judgementbench.providers.prices import Prices
from judgementbench.running.cells import BROKEN_SCAFFOLD, Cell, not_run, with_replies
from judgementbench.scaffolds.guidance import LOCKED
from judgementbench.scaffolds.kind import Planner, Scaffold
from judgementbench.scaffolds.library import ScaffoldLibrary
from judgementbench.scaffolds.prompts import earlier_wording
from judgementbench.scaffolds.replay import Replay
from judgementbench.scaffolds.versions import earlier_version_fault, keep_version
from judgementbench.store.journal import Journal
from judgementbench.store.session import Session, selection_of
from judgementbench.store.tasks import IMPORTED_SCORES, Selection, load_tasks
from judgementbench.store.vault import Vault


@dataclass(frozen=True)
class Judge:
    """A model to run. It has several names if the configuration gives them the same settings."""

    names: tuple[str, ...]
    model: Model
    about: ModelConfig
    prices: Prices

    @property
    def name(self) -> str:
        return self.names[0]

    @property
    def is_control(self) -> bool:
        return self.model.kind is ModelKind.CONTROL

    @property
    def is_offline(self) -> bool:
        return self.model.kind is ModelKind.OFFLINE

    @property
    def is_remote(self) -> bool:
        return self.model.kind not in (ModelKind.CONTROL, ModelKind.SIMULATED)

    @property
    def is_called_from_here(self) -> bool:
        """Whether it is a real model that this machine sends requests to."""
        return self.is_remote and not self.is_offline

    @property
    def has_batch_service(self) -> bool:
        return has_batch_service(self.model.provider)

    def require_price(self) -> None:
        if self.prices.cost(Usage()) is None:
            raise InputError(
                f"--max-cost needs a price for {self.name}, and none is known. In judgementbench.toml, under "
                f'[models."{self.name}"], give dollars per million tokens: prices = {{ input = 3, output = 15 }}'
            )


@dataclass(frozen=True)
class Job:
    judges: tuple[Judge, ...]
    planners: tuple[Planner, ...]
    tasks: tuple[Task, ...]
    repeats: int = 1
    retry_failed: bool = False
    scaffolds: tuple[str, ...] = ()
    """The names of the scaffolds whose files its planners come from."""
    library: ScaffoldLibrary | None = field(default=None, compare=False)
    """Where its planners come from, if it judges the benchmark's tasks."""
    batch: bool = False
    """Whether real models' calls go to their providers' batch services."""
    wait: bool = False
    """Whether to stay until those batches have ended."""

    @classmethod
    def of(cls, vault: Vault, models: Sequence[str], planners: Sequence[Planner], tasks: Sequence[Task]) -> Job:
        job = cls(judges_named(vault.workspace.config, models), tuple(planners), tuple(tasks))
        if job.unmet_needs and all(_unmet_need(planner, task) for planner in planners for task in tasks):
            raise InputError(" ".join(job.unmet_needs))
        return job

    @property
    def unmet_needs(self) -> list[str]:
        """A sentence for each reason why a scaffold is left out on some tasks."""
        by_reason = defaultdict(list)
        for planner, task in product(self.planners, self.tasks):
            if need := _unmet_need(planner, task):
                by_reason[planner.name, need].append(task.id)
        sentences = []
        for (name, need), tasks in by_reason.items():
            where = "" if len(tasks) == len(self.tasks) else f" on {listed(tasks)}"
            sentences.append(f'"{name}" cannot be run{where}, as {need}.')
        return sentences

    @property
    def shows_grades(self) -> bool:
        return bool(self._planners_showing_grades)

    @property
    def calls_showing_grades(self) -> str:
        """The calls that show grades, as a sentence's subject. A side job's planner has no name that users know."""
        named = [planner.name for planner in self._planners_showing_grades if planner.name in self.scaffolds]
        return f"The calls of {listed(named)}" if named else "These calls"

    @property
    def _planners_showing_grades(self) -> list[Planner]:
        return [
            planner
            for planner in self.planners
            if planner.shows_grades and not all(_unmet_need(planner, task) for task in self.tasks)
        ]

    def keep_versions(self, vault: Vault) -> None:
        """Stores the versions of the job's scaffolds, so that the wording of its calls outlasts an edit."""
        if self.library is None or vault.release or all(judge.is_control for judge in self.judges):
            return
        for planner in self.planners:
            if tasks := [task.id for task in self.tasks if not _unmet_need(planner, task)]:
                keep_version(vault, self.library, planner.name, tasks)

    def is_batched(self, judge: Judge) -> bool:
        return self.batch and judge.has_batch_service

    def require_prices(self) -> None:
        """Raises InputError if a model that is called from here has no price, which a cap needs."""
        for judge in self.judges:
            if judge.is_called_from_here:
                judge.require_price()

    @property
    def entries(self) -> list[Entry]:
        return [entry for judge in self.judges for entry in self.entries_of(judge)]

    def entries_of(self, judge: Judge) -> dict[Entry, Planner]:
        return {Entry(name, planner.name): planner for name in judge.names for planner in self.planners}

    def planners_for(self, task: Task) -> list[Planner]:
        """Returns the planners that can be run on a task."""
        return [planner for planner in self.planners if not _unmet_need(planner, task)]

    def not_run(self, known: Sequence[CellStatus]) -> list[CellStatus]:
        """Returns the job's cells that are not among those `known`, each with any need that left it out."""
        needs = {
            (planner.name, task.id): _unmet_need(planner, task) for planner in self.planners for task in self.tasks
        }
        return [
            replace(cell, cause=needs[cell.entry.scaffold, cell.task] or cell.cause)
            for cell in not_run(known, self.entries, self.tasks, self.repeats)
        ]

    def replays(
        self, judge: Judge, task: Task, journal: Journal, tried: Container[str] = ()
    ) -> dict[tuple[Entry, int], Replay]:
        """Returns a judge's cells on one task, by entry and repeat. No call whose identity is in `tried` is retried."""

        def retry(call: Call) -> bool:
            return self.retry_failed and call.identity(judge.model) not in tried

        def replay(entry: Entry, planner: Planner, repeat: int) -> Replay:
            # Later rounds were planned from the earlier ones as they stand, so a retry would orphan their replies.
            if self.retry_failed:
                as_it_is = Replay(planner, task, repeat, journal.replies_to, pending=journal.pending)
                is_done = with_replies(Cell(entry, task.id, repeat), as_it_is, journal).state == State.DONE
                if is_done and len(as_it_is.round_ends) > 1:
                    return as_it_is
            return Replay(planner, task, repeat, journal.replies_to, retry, pending=journal.pending)

        return {
            (entry, repeat): replay(entry, planner, repeat)
            for entry, planner in self.entries_of(judge).items()
            if not _unmet_need(planner, task)
            for repeat in range(1, self.repeats + 1)
        }


def _unmet_need(planner: Planner, task: Task) -> str | None:
    return planner.kind.unmet_need(task) if isinstance(planner, Scaffold) else None


def judges_named(config: Config, names: Sequence[str]) -> tuple[Judge, ...]:
    by_model = defaultdict(list)
    for name in dict.fromkeys(names):
        by_model[config.model(name).fingerprint].append(name)
    judges = []
    for aliases in by_model.values():
        model, about = config.model(aliases[0]), config.about(aliases[0])
        judges.append(Judge(tuple(aliases), model, about, Prices(model, about.prices)))
        _check(judges[-1], config)
    return tuple(judges)


def _check(judge: Judge, config: Config) -> None:
    model = judge.model
    if retired := next((name for name in judge.names if config.about(name).retired), None):
        raise InputError(f"{retired} is retired in judgementbench.toml, so it is never called.")
    if ModelKind.of(judge.name) is ModelKind.BLEND:
        raise InputError(
            f"{judge.name} makes no calls of its own. Run its members, and it appears with them, though not in a "
            "release that was made without it."
        )
    if not model.id.partition("/")[2] or (model.provider == "control" and not judge.is_control):
        raise InputError(
            f'"{model.id}" is not a model.{suggestion(model.id, [*CONTROLS, *config.models])} Name one as '
            "PROVIDER/NAME, such as anthropic/NAME, openai/NAME, google/NAME or ollama/NAME."
        )
    aliases = [name for name in (*judge.names, *config.models) if config.model(name) == model]
    if len({config.about(name).base_url for name in aliases}) > 1:
        raise InputError(
            f"{' and '.join(dict.fromkeys(aliases))} differ only in base_url, so they would share replies. If they are "
            "different models, give each an id of its own, such as openai-api/first/NAME and openai-api/second/NAME."
        )
    # Whoever reads a leaderboard must be able to tell these from real models.
    if not judge.is_remote and judge.names != (model.id,):
        raise InputError(f"{model.id} cannot be given another name. Remove its id from judgementbench.toml.")
    allowed = config.allowed_providers
    if judge.is_remote and allowed is not None and model.provider not in allowed:
        raise InputError(
            f'"{model.provider}" may not see this workspace\'s tasks, so nothing was sent. To allow it, add it '
            "to allowed_providers in judgementbench.toml."
        )


def judging_job(
    session: Session,
    vault: Vault,
    models: Names | None,
    scaffolds: Names | None,
    tasks: Names | None,
    split: SplitChoice,
    repeats: int | None,
) -> tuple[Job, list[CellStatus]]:
    """Returns the job of judging the benchmark's tasks, and the cells left out as their scaffolds cannot be loaded.

    `models`, `scaffolds` and `repeats` default to the suite's. With no suite, a run is `plain`, once.
    """
    config = vault.workspace.config
    if repeats is None:
        repeats = config.suite.repeats if config.suite else 1
    models = _models(session, config, models)
    if config.suite and scaffolds is None:
        scaffolds, broken = _usable(session, vault, config.suite.scaffolds)
    else:
        scaffolds, broken = scaffolds or ["plain"], []
    selection, library = selection_of(tasks, split), ScaffoldLibrary.of(vault)
    planners = [library.get(name) for name in dict.fromkeys(scaffolds)]
    job = Job.of(vault, models, planners, _tasks(vault, selection))
    left_out = [Entry(model, scaffold) for model in models for scaffold in broken]
    skipped = [replace(cell, cause=BROKEN_SCAFFOLD) for cell in not_run((), left_out, job.tasks, repeats)]
    return replace(job, repeats=repeats, scaffolds=tuple(scaffolds), library=library), skipped


def _tasks(vault: Vault, selection: Selection) -> list[Task]:
    tasks = [task for task in load_tasks(vault, selection) if task.items]
    if retired := next((task.id for task in tasks if task.retired), None):
        raise InputError(f'Task "{retired}" is retired. To put it back: jb task retire {retired} --undo')
    if not tasks:
        raise InputError("There is no task with items to judge. See `jb task list` and `jb import --help`.")
    return tasks


def _models(session: Session, config: Config, models: Names | None) -> list[str]:
    if models is not None:
        names = list(models)
    elif config.suite:
        names = [name for name in config.suite.models if ModelKind.of(name) is not ModelKind.BLEND]
    else:
        raise InputError(f"A model must be named with --model, unless {CONFIG_FILE} has a [suite].")
    if not names:
        raise InputError("Name at least one model and one scaffold.")
    if retired := [name for name in names if config.about(name).retired]:
        if retired == names:
            raise InputError(f"There is no model to run. Retired in {CONFIG_FILE}: {listed(retired)}.")
        session.hooks.notify(f"Retired, and so not called: {listed(retired)}.")
    return [name for name in names if name not in retired]


def _usable(session: Session, vault: Vault, scaffolds: Sequence[str]) -> tuple[list[str], list[str]]:
    """Returns the suite's scaffolds that can be run, and those that are broken. An imported one is neither."""
    library, imported = ScaffoldLibrary.of(vault), cache(partial(_imported_scaffolds, vault))
    usable, faults = [], {}
    for name in scaffolds:
        fault = library.fault(name) or earlier_version_fault(library, [name], "the suite")
        # The built-ins that take a rubric or a lesson are newer than some imported scores of the same names.
        is_foreign = name not in library or (library.guidance(name).names and not library.is_pinned(name))
        if is_foreign and name in imported():
            continue
        if fault:
            faults[name] = fault
        elif library.is_locked(name):
            session.hooks.notify(f'The suite\'s scaffold "{name}" is left out, as {LOCKED.reason}.')
        else:
            usable.append(name)
    if not usable:
        raise InputError(" ".join(faults.values()) or "None of the suite's scaffolds can be run here.")
    for name, fault in faults.items():
        session.hooks.notify(f'Warning: the suite\'s scaffold "{name}" is left out. {fault}')
    return usable, list(faults)


def _imported_scaffolds(vault: Vault) -> set[str]:
    paths = IMPORTED_SCORES.paths(vault)
    return {cell.entry.scaffold for path in paths for cell in IMPORTED_SCORES.open(vault, path).cells}


def side_job_cells(vault: Vault, job: Job) -> Iterator[tuple[Cell, Replay, Journal]]:
    """Yields a side job's cells from its own models' journals. Only the job knows its plan, so none is cached."""
    for judge in job.judges:
        for task in job.tasks:
            journal = Journal.open(vault, task.id, judge.model)
            for (entry, repeat), replay in job.replays(judge, task, journal).items():
                yield with_replies(Cell(entry, task.id, repeat), replay, journal), replay, journal


def as_paid_for(vault: Vault, models: Sequence[Model], template: str, calls: Callable[[str], Iterable[Call]]) -> str:
    """Returns one of the package's prompts, in its earlier wording if one of the `calls` of that has a reply."""
    earlier = earlier_wording(template)
    for model in models:
        for task, of_task in groupby(calls(earlier), key=lambda call: call.draw.task):
            journal = Journal.open(vault, task, model)
            if any(reply.stop == Stop.FINISHED for call in of_task for _, reply in journal.replies_to(call)):
                return earlier
    return template
