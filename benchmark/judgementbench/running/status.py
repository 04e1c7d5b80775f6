"""Reports what has been used, the cells that are not done, and who has seen which tasks and grades."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import filterfalse

from judgementbench.core.arguments import Names, checked
from judgementbench.core.config import Config
from judgementbench.core.names import ModelKind, is_side_job_id
from judgementbench.core.phrases import listed
from judgementbench.core.records import CellStatus, Entry, SplitChoice, StagePart, State, Task
from judgementbench.core.results import Result
from judgementbench.providers.prices import Charge
from judgementbench.running.cell_reader import CellReader, side_jobs
from judgementbench.running.cells import Cell, CellCost, not_run, still_dropped
from judgementbench.running.job import takes_part
from judgementbench.running.usage import (
    EntryUsage,
    GradesSeen,
    GradesSent,
    PartUsage,
    TaskSeen,
    first_and_last,
    grades_seen,
)
from judgementbench.scaffolds.versions import warn_of_broken_scaffolds
from judgementbench.store.holdout_looks import HoldoutLook, load_looks
from judgementbench.store.lessons import lesson_paths
from judgementbench.store.races import dropped_entries, load_races
from judgementbench.store.session import Session, open_vault, selection_of
from judgementbench.store.tasks import EVERY_TASK, Selection, load_tasks
from judgementbench.store.vault import Vault


@dataclass(frozen=True)
class PartStatus(PartUsage):
    cost_per_task: float | None = None
    """What the part takes for one finished cell, whichever entry paid for its calls."""


@dataclass(frozen=True)
class EntryStatus(EntryUsage):
    cells: dict[State, int] = field(default_factory=dict)
    draft: bool = False
    retired: bool = False
    stages: tuple[PartStatus, ...] = ()

    @property
    def by_model(self) -> list[tuple[str, int, Charge]]:
        """The entry's requests and their charge, by the model that they went to."""
        by_part = [(used.part.model, used.requests, used.charge) for used in self.stages if used.requests]
        # An entry has other requests if its file was once no compound.
        rest = self.requests - sum(requests for _, requests, _ in by_part)
        return by_part if by_part and not rest else [(self.entry.model, self.requests, self.charge)]

    @property
    def has_failures(self) -> bool:
        """Whether a request failed, or a cell is not done."""
        return bool(self.failures) or sum(self.cells.values()) > self.cells[State.DONE]


@dataclass(frozen=True)
class WorkspaceStatus(Result):
    entries: Sequence[EntryStatus]
    unfinished: Sequence[CellStatus]
    seen: Sequence[TaskSeen]
    holdout_looks: Sequence[HoldoutLook]
    grades_seen: Sequence[GradesSeen] = ()
    """The grades that providers have been shown. It is empty for a key without gold access."""
    dropped: Sequence[str] = ()
    """The entries that a race dropped. The tasks that they never reached do not count as missing."""

    @property
    def charge(self) -> Charge:
        """The charge for all entries together."""
        return sum((entry.charge for entry in self.entries), Charge())

    @property
    def failure_charge(self) -> Charge:
        """The part of `charge` that went on requests that failed."""
        return sum((entry.failure_charge for entry in self.entries), Charge())

    @property
    def priced_charge(self) -> Charge:
        """The charge for the entries whose price is known."""
        return sum((entry.charge for entry in self.entries if entry.charge.cost), Charge())

    @property
    def has_invented_cost(self) -> bool:
        """Whether `charge` takes in a simulated judge that was given prices."""
        charges = (pair for row in self.entries for pair in row.by_model)
        return any(ModelKind.of(model) is ModelKind.SIMULATED and charge.cost for model, _, charge in charges)


@checked
def status(session: Session, /, *, tasks: Names | None = None, split: SplitChoice = "dev") -> WorkspaceStatus:
    """Returns what each entry has used, which cells are not done, and who has seen what. It needs no gold.

    An entry that is in the suite, or has run some of the tasks, counts as missing on the rest.
    """
    selection, vault = selection_of(tasks, split), open_vault(session)
    every_task = load_tasks(vault, EVERY_TASK)
    selected = selection.apply(every_task)
    whole_split = replace(selection, with_retired=True).apply(every_task)
    paid_for = every_task if selection.is_default else whole_split
    if len(paid_for) > len(whole_split):
        session.hooks.notify("Holdout tasks count in what was spent and seen. For their cells too, add --split all.")

    reader, selected_ids = CellReader(vault), {task.id for task in selected}
    usage = defaultdict(list)
    cells: list[CellStatus] = []
    seen: list[TaskSeen] = []
    grades_sent: list[GradesSent] = []
    stored = {task.id for task in every_task}
    run_here: set[Entry] = set()
    saw_grades: set[Entry] = set()
    cells_by_task: dict[str, list[Cell]] = {}
    for task, summaries in reader.summaries([*paid_for, *side_jobs(vault, paid_for)]):
        for summary in summaries:
            for entry_usage in summary.usage:
                usage[entry_usage.entry].append(entry_usage)
            saw_grades.update(used.entry for used in summary.usage if used.saw_grades)
            seen += (record for record in summary.seen if not is_side_job_id(record.task) or record.task in stored)
            grades_sent += summary.grades_sent
        if task.id in selected_ids:
            task_cells = cells_by_task[task.id] = reader.cells_in(task, summaries)
            cells += (cell.status(task) for cell in task_cells)
            saw_grades.update(cell.entry for cell in task_cells if cell.saw_grades)
            run_here.update(cell.entry for cell in task_cells if not cell.is_imported)
    config = vault.workspace.config
    dropped = still_dropped(dropped_entries(vault), cells_by_task)
    cells = _with_gaps(reader, config, cells, run_here, [task for task in selected if task.items and not task.retired])
    cells = [cell for cell in cells if cell.state == State.DONE or cell.entry not in dropped]
    warn_of_broken_scaffolds(session, reader.library, (entry.scaffold for entry in run_here))

    paid = {entry.scaffold for entry in usage if not entry.is_side_job}
    if deleted := sorted(filterfalse(reader.library.is_pinned, paid)):
        session.hooks.notify(
            f"Deleted from scaffolds/, and so on no leaderboard: {listed(deleted)}. Their replies are kept."
        )

    if any(not race.is_finished for race in list(load_races(vault).values())[-1:]):
        session.hooks.notify("A race is unfinished. Repeat its `jb run --race`, as a plain run would buy every cell.")

    if lesson_paths(vault) and not vault.has("gold"):
        session.hooks.notify("Left out, as your key has no gold access: the calls that use a lesson, and their cost.")

    return WorkspaceStatus(
        _entries(config, usage, cells, saw_grades, _part_costs(cells_by_task)),
        sorted((cell for cell in cells if cell.state != State.DONE), key=lambda cell: (cell.entry, cell.task)),
        sorted(first_and_last(seen), key=lambda record: record.provider),
        load_looks(vault),
        grades_seen(grades_sent),
        list(map(str, dropped)),
    )


def _with_gaps(
    reader: CellReader, config: Config, cells: list[CellStatus], run_here: set[Entry], tasks: Sequence[Task]
) -> list[CellStatus]:
    """Returns the cells, with a missing one for each that should be run. A retired model has nothing to run."""
    cells = cells + not_run(cells, run_here, tasks, repeats=1)
    if config.suite:
        cells += not_run(cells, config.suite_entries, tasks, config.suite.repeats)
    library, entries = reader.library, {cell.entry for cell in cells}
    locked = {entry for entry in entries if library.is_locked(entry.scaffold)}
    idle = {
        each
        for each in entries
        if not library.fault(each.scaffold) and not takes_part(each, library.get(each.scaffold))
    }
    closed = idle.union(filter(config.is_retired, entries))
    return [
        cell for cell in cells if cell.entry not in locked and (cell.state == State.DONE or cell.entry not in closed)
    ]


def _part_costs(cells_by_task: Mapping[str, Sequence[Cell]]) -> dict[Entry, dict[StagePart, CellCost]]:
    costs: dict[Entry, dict[StagePart, CellCost]] = defaultdict(lambda: defaultdict(CellCost))
    for cell in (cell for cells in cells_by_task.values() for cell in cells if cell.state == State.DONE):
        for each in cell.parts:
            costs[cell.entry][each.part] += each.spent
    return costs


def _entries(
    config: Config,
    usage: Mapping[Entry, Sequence[EntryUsage]],
    cells: Sequence[CellStatus],
    saw_grades: set[Entry],
    part_costs: Mapping[Entry, Mapping[StagePart, CellCost]],
) -> list[EntryStatus]:
    counts = Counter((cell.entry, cell.state) for cell in cells)
    totals = (
        EntryStatus.total(entry, usage.get(entry, ())) for entry in sorted({*usage, *(entry for entry, _ in counts)})
    )
    return [
        replace(
            total,
            cells={state: counts[total.entry, state] for state in State},
            draft=not total.entry.is_side_job and not config.includes(total.entry),
            retired=config.is_retired(total.entry),
            saw_grades=total.entry in saw_grades,
            stages=_parts(total.stages, part_costs.get(total.entry, {})),
        )
        for total in totals
    ]


def _parts(paid: Sequence[PartUsage], costs: Mapping[StagePart, CellCost]) -> tuple[PartStatus, ...]:
    by_part = {part: PartUsage(part, 0, Charge()) for part in costs} | {used.part: used for used in paid}
    return tuple(
        PartStatus(part, used.requests, used.charge, costs.get(part, CellCost()).cost_per_cell)
        for part, used in sorted(by_part.items())
    )


def unfinished_in_suite(vault: Vault) -> list[Entry]:
    """Returns the entries of the suite that have gaps on the dev tasks."""
    config = vault.workspace.config
    if config.suite is None:
        return []
    tasks = [task for task in load_tasks(vault, Selection()) if task.items]
    reader = CellReader(vault)
    by_task = reader.cells(tasks)
    cells = _with_gaps(reader, config, [cell.status(task) for task in tasks for cell in by_task[task.id]], set(), tasks)
    return sorted(filter(config.includes, {cell.entry for cell in cells if cell.state != State.DONE}))
