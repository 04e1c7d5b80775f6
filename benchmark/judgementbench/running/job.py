"""What a run is asked to do: its entries, their models and its tasks, checked before anything is sent or stored.

A job either judges the benchmark's tasks, or is a side job, such as a probe or a ranking, whose cells are on no
leaderboard.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from itertools import groupby, product

from judgementbench.core.config import Config, ModelConfig
from judgementbench.core.errors import InputError, suggestion
from judgementbench.core.names import CONTROLS, EffortName, ModelKind
from judgementbench.core.phrases import listed
from judgementbench.core.records import Call, CellStatus, Entry, Model, StagePart, State, Stop, Task, Usage
from judgementbench.providers.batches import has_batch_service
from judgementbench.providers.prices import Prices
from judgementbench.running.cell_replay import CellReplay, TaskJournals, calls_built_on
from judgementbench.running.cells import not_run
from judgementbench.scaffolds.library import ScaffoldLibrary
from judgementbench.scaffolds.prompts import earlier_wording
from judgementbench.scaffolds.rounds import Scaffold
from judgementbench.scaffolds.versions import keep_version
from judgementbench.store.journal import Journal
from judgementbench.store.vault import Vault


@dataclass(frozen=True)
class Judge:
    """A model to run. It has several names if the configuration gives them the same settings."""

    names: tuple[str, ...]
    model: Model
    about: ModelConfig
    prices: Prices
    named_effort: EffortName
    """The parts of its first name."""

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
            # One price serves every effort.
            raise InputError(
                f"--max-cost needs a price for {self.name}, and none is known. In judgementbench.toml, under "
                f'[models."{self.named_effort.base}"], give dollars per million tokens: '
                "prices = { input = 3, output = 15 }"
            )


@dataclass(frozen=True)
class Job:
    entries: Mapping[Entry, Scaffold]
    judges: tuple[Judge, ...]
    """Every model that the entries use."""
    tasks: tuple[Task, ...]
    repeats: int = 1
    retry_failed: bool = False
    scaffolds: tuple[str, ...] = ()
    """The names of the scaffolds whose files it uses."""
    library: ScaffoldLibrary | None = field(default=None, compare=False)
    """Where its scaffolds come from, if it judges the benchmark's tasks."""
    batch: bool = False
    """Whether real models' calls go to their providers' batch services."""
    wait: bool = False
    """Whether to stay until those batches have ended."""

    @classmethod
    def of(cls, vault: Vault, entries: Iterable[tuple[str, Scaffold]], tasks: Sequence[Task]) -> Job:
        """Returns the job of running some models, each with a scaffold."""
        scaffolds = {Entry(model, scaffold.name): scaffold for model, scaffold in entries}
        if idle := next((entry for entry, scaffold in scaffolds.items() if not takes_part(entry, scaffold)), None):
            raise InputError(describe_idle(idle, scaffolds[idle]))
        models = [model for entry, scaffold in scaffolds.items() for model in called_models(entry, scaffold)]
        job = cls(scaffolds, judges_named(vault.workspace.config, models), tuple(tasks))
        if job.unmet_needs and not any(map(job.tasks_of, scaffolds)):
            raise InputError(" ".join(job.unmet_needs))
        return job

    def only(self, entries: Container[Entry]) -> Job:
        """Returns the part of the job that is for these entries."""
        chosen = {entry: scaffold for entry, scaffold in self.entries.items() if entry in entries}
        used = {judge.name for entry in chosen for judge in self.judges_of(entry)}
        return replace(self, entries=chosen, judges=tuple(judge for judge in self.judges if judge.name in used))

    def judge(self, name: str) -> Judge:
        return self._judges_by_name[name]

    def judges_of(self, entry: Entry) -> list[Judge]:
        """Returns an entry's models, its own first."""
        return self._judges_by_entry[entry]

    def entries_of(self, judge: Judge) -> list[Entry]:
        """Returns the entries that use a model, in any stage."""
        return [entry for entry in self.entries if any(used.name == judge.name for used in self.judges_of(entry))]

    def tasks_of(self, entry: Entry) -> list[Task]:
        """Returns the tasks that an entry can be run on."""
        return [task for task in self.tasks if not self.entries[entry].unmet_need(task)]

    @cached_property
    def _judges_by_name(self) -> dict[str, Judge]:
        return {name: judge for judge in self.judges for name in judge.names}

    @cached_property
    def _judges_by_entry(self) -> dict[Entry, list[Judge]]:
        return {
            entry: list({judge.name: judge for judge in map(self.judge, called_models(entry, scaffold))}.values())
            for entry, scaffold in self.entries.items()
        }

    @property
    def distinct_scaffolds(self) -> list[Scaffold]:
        return list({scaffold.name: scaffold for scaffold in self.entries.values()}.values())

    @property
    def unmet_needs(self) -> list[str]:
        """A sentence for each reason why a scaffold is left out on some tasks."""
        by_reason = defaultdict(list)
        for scaffold, task in product(self.distinct_scaffolds, self.tasks):
            if need := scaffold.unmet_need(task):
                by_reason[scaffold.name, need].append(task.id)
        sentences = []
        for (name, need), tasks in by_reason.items():
            where = "" if len(tasks) == len(self.tasks) else f" on {listed(tasks)}"
            sentences.append(f'"{name}" cannot be run{where}, as {need}.')
        return sentences

    @property
    def showing_grades(self) -> Job:
        """The part of the job whose calls show grades."""
        showing = (entry for entry, scaffold in self.entries.items() if scaffold.shows_grades)
        return self.only(set(filter(self.tasks_of, showing)))

    @property
    def shows_grades(self) -> bool:
        return bool(self.showing_grades.entries)

    @property
    def calls_showing_grades(self) -> str:
        """The calls that show grades, as a sentence's subject. A side job's scaffold has no name that users know."""
        named = [each.name for each in self.showing_grades.distinct_scaffolds if each.name in self.scaffolds]
        return f"The calls of {listed(named)}" if named else "These calls"

    def keep_versions(self, vault: Vault) -> None:
        """Stores the versions of the job's scaffolds, so that the wording of its calls outlasts an edit."""
        if self.library and not vault.release:
            for name, entry in {entry.scaffold: entry for entry in self.entries if not entry.is_control}.items():
                if tasks := self.tasks_of(entry):
                    keep_version(vault, self.library, name, [task.id for task in tasks])

    def is_batched(self, judge: Judge) -> bool:
        return self.batch and judge.has_batch_service

    def require_prices(self) -> None:
        """Raises InputError if a model that is called from here has no price, which a cap needs."""
        for judge in self.judges:
            if judge.is_called_from_here:
                judge.require_price()

    def not_run(self, known: Iterable[CellStatus]) -> list[CellStatus]:
        """Returns the job's cells that are not among those `known`, each with any need that left it out."""
        tasks = {task.id: task for task in self.tasks}
        return [
            replace(cell, cause=self.entries[cell.entry].unmet_need(tasks[cell.task]) or cell.cause)
            for cell in not_run(known, self.entries, self.tasks, self.repeats)
        ]

    def replays(
        self, task: Task, journals: TaskJournals, judge: Judge | None = None, tried: Container[str] = ()
    ) -> list[CellReplay]:
        """Returns the job's cells on one task, or only those that use `judge`.

        With a judge, only its own calls are retried, and none whose identity is in `tried`.
        """

        built_on = cache(partial(calls_built_on, journals.vault, task))

        def replay(entry: Entry, repeat: int) -> CellReplay:
            as_it_is = CellReplay(entry, self.entries[entry], task, repeat, journals)
            if not self.retry_failed:
                return as_it_is
            # Later rounds were planned from the earlier ones as they stand, so a retry would orphan their replies.
            cell = as_it_is.cell()
            if cell.state == State.DONE and len(as_it_is.round_ends) > 1:
                return as_it_is

            def retry(call: Call) -> bool:
                asked = self.judge(entry.at(call.part).model)
                identity = call.identity(asked.model)
                is_own = asked.name == (judge or asked).name
                # That goes for other entries' rounds too, unless this cell has no score without the retry.
                is_spared = cell.status(task).state == State.DONE and identity in built_on()
                return is_own and identity not in tried and not is_spared

            return CellReplay(entry, self.entries[entry], task, repeat, journals, retry)

        return [
            replay(entry, repeat)
            for entry in (self.entries_of(judge) if judge else self.entries)
            if not self.entries[entry].unmet_need(task)
            for repeat in range(1, self.repeats + 1)
        ]

    def as_stored(self, vault: Vault) -> Iterator[CellReplay]:
        """Yields every cell as the journals have it now, with nothing retried and nothing cached."""
        as_it_is = replace(self, retry_failed=False)
        for task in self.tasks:
            yield from as_it_is.replays(task, TaskJournals(vault, task.id))


def calling_parts(entry: Entry, scaffold: Scaffold) -> list[StagePart]:
    """Returns the parts of a compound's entry that call a model. A control calls none, whatever its scaffold."""
    return [] if entry.is_control else [part for part in scaffold.parts(entry.model) if not part.entry.is_control]


def called_models(entry: Entry, scaffold: Scaffold) -> list[str]:
    """Returns the entry's model, and the others that its stages call."""
    return list(dict.fromkeys([entry.model, *(part.model for part in calling_parts(entry, scaffold))]))


def takes_part(entry: Entry, scaffold: Scaffold) -> bool:
    """Returns whether an entry's model has a say in its scores, without which they must not bear its name."""
    return entry.is_control or scaffold.uses(entry.model)


def describe_idle(entry: Entry, scaffold: Scaffold) -> str:
    options = " or ".join(f"--model {model}" for model in called_models(entry, scaffold)[1:])
    return (
        f"{entry.model} is in no stage of {scaffold.name}, as each names its own model. Run it under one of those"
        + (f", with {options}." if options else ".")
    )


def judges_named(config: Config, names: Sequence[str]) -> tuple[Judge, ...]:
    by_model = defaultdict(list)
    for name in dict.fromkeys(names):
        by_model[config.model(name).fingerprint].append(name)
    judges = []
    for aliases in by_model.values():
        model, about = config.model(aliases[0]), config.about(aliases[0])
        judges.append(Judge(tuple(aliases), model, about, Prices(model, about.prices), config.effort_name(aliases[0])))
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
    if not judge.is_remote and {config.effort_name(name).base for name in judge.names} != {model.id}:
        raise InputError(f"{model.id} cannot be given another name. Remove its id from judgementbench.toml.")
    allowed = config.allowed_providers
    if judge.is_remote and allowed is not None and model.provider not in allowed:
        raise InputError(
            f'"{model.provider}" may not see this workspace\'s tasks, so nothing was sent. To allow it, add it '
            "to allowed_providers in judgementbench.toml."
        )


def as_paid_for(vault: Vault, models: Sequence[Model], template: str, calls: Callable[[str], Iterable[Call]]) -> str:
    """Returns one of the package's prompts, in its earlier wording if one of the `calls` of that has a reply."""
    earlier = earlier_wording(template)
    for model in models:
        for task, of_task in groupby(calls(earlier), key=lambda call: call.draw.task):
            journal = Journal.open(vault, task, model)
            if any(reply.stop == Stop.FINISHED for call in of_task for _, reply in journal.replies_to(call)):
                return earlier
    return template
