"""The workflow of `jb plan`, which says what to spend on next: tasks, items or raters."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import Field

from judgementbench.core.arguments import EntryNames, checked, entry_names
from judgementbench.core.errors import InputError
from judgementbench.core.phrases import counted, describe_shown_grades, listed
from judgementbench.core.records import Entry, MetricName
from judgementbench.core.results import JSON_INLINE, NOT_IN_JSON, Result
from judgementbench.scoring.comparison import scaffold_pairs
from judgementbench.scoring.entry_sets import (
    CompleteSet,
    complete_models,
    complete_set,
    find_entry,
    is_scaffold,
    two_scaffolds,
)
from judgementbench.scoring.forecast import Design, Forecast, Forecaster
from judgementbench.scoring.results import Results, scored
from judgementbench.scoring.view import view_of
from judgementbench.stats.intervals import Interval
from judgementbench.stats.metrics import MIN_ITEMS
from judgementbench.stats.power import MAX_TASKS
from judgementbench.store.session import Session, open_vault

_UNEQUAL_SIZES = 1.5
_FAR = 4
_MAX_ITEMS = _MAX_RATERS = 100_000


@dataclass(frozen=True)
class Plan(Result):
    gap: float
    metric: str
    chosen: Forecast = field(metadata=JSON_INLINE)
    now: Forecast
    doubled: Mapping[str, Forecast]
    """The chosen design with twice the tasks, items or raters."""
    share_from_items: Interval | None
    """The share of a difference's variance that comes from which items the tasks now have."""
    entries: Sequence[str]
    """The entries whose noise the plan is fitted on."""
    set_aside: Mapping[Entry, int]
    simulated: bool
    basis: str = field(metadata=NOT_IN_JSON)
    """A sentence on what the plan is fitted on."""
    remarks: Sequence[str]
    shown_grades: Sequence[str] = ()


@dataclass(frozen=True)
class _Subject:
    description: str
    sides: Sequence[Sequence[Entry]]
    complete: CompleteSet


@checked
def plan(
    session: Session,
    /,
    entries: EntryNames = (),
    *,
    gap: Annotated[float, Field(ge=0.001, le=2)] = 0.05,
    tasks: Annotated[int, Field(ge=2, le=MAX_TASKS)] | None = None,
    items: Annotated[int, Field(ge=MIN_ITEMS, le=_MAX_ITEMS)] | None = None,
    raters: Annotated[int, Field(ge=1, le=_MAX_RATERS)] | None = None,
    metric: MetricName = "compressed",
) -> Plan:
    """Forecasts the tasks needed to show `gap`, and the smallest gap that so many `tasks`, `items` and `raters` show.

    It is fitted on the dev tasks: for `entries`, or two scaffolds, or else the models under their common scaffold.
    """
    names = entry_names(entries)
    results = scored(session, open_vault(session), None, "dev", metric, purpose="plan", named=names)
    subject = _subject(results, names)
    forecaster = Forecaster.fit(results, subject.sides)
    if isinstance(forecaster, str):
        raise InputError(forecaster)
    design = forecaster.design(tasks, items, raters)
    is_simulated = any(results.card_of(entry).is_simulated for entry in subject.complete.entries)
    shown = results.shown_grades(subject.complete.entries)
    return Plan(
        gap,
        metric,
        forecaster.forecast(design, gap),
        forecaster.forecast(forecaster.now, gap),
        forecaster.doubled(design, gap),
        forecaster.noise.share_from_items,
        list(map(str, subject.complete.entries)),
        subject.complete.set_aside,
        is_simulated,
        f"Fitted on {counted(forecaster.now.tasks, 'dev task')}, for a gap between {subject.description}"
        f"{' (simulated)' if is_simulated else ''}.",
        [*subject.complete.remarks, *_about_task_sizes(results, forecaster, design)]
        + ([describe_shown_grades(shown)] if shown else []),
        shown,
    )


def _about_task_sizes(results: Results, forecaster: Forecaster, design: Design) -> Iterator[str]:
    fewest, most = min(results.item_counts.values()), max(results.item_counts.values())
    if most > _UNEQUAL_SIZES * fewest:
        yield (
            f"Tasks have {fewest:,} to {most:,} items, which is as noisy as {forecaster.now.items:,.0f} in each, since "
            "the small ones count most."
        )
    if design.items > _FAR * forecaster.now.items:
        yield f"The design has over {_FAR} times the items that it is fitted on, so trust the range and not the figure."
    if forecaster.small_task_remark:
        yield forecaster.small_task_remark


def _subject(results: Results, names: Sequence[str]) -> _Subject:
    if any(is_scaffold(results, name) for name in names):
        a, b = two_scaffolds(results, names)
        complete = complete_set(results, scaffold_pairs(results, a, b), least=1)
        sides = [[entry for entry in complete.entries if entry.scaffold == scaffold] for scaffold in (a, b)]
        return _Subject(f"{a} and {b}, averaged over {counted(len(sides[0]), 'model')}", sides, complete)
    if names:
        entries = list(dict.fromkeys(find_entry(results, name) for name in names))
        if len(entries) < 2:
            raise InputError("Name two entries or more, or two scaffolds, or none.")
        complete = complete_set(results, [[entry] for entry in entries], least=2)
        description = ("two of " if len(complete.entries) > 2 else "") + listed(complete.entries)
    else:
        complete = complete_models(results, view_of(results).by_entry, with_efforts=False)
        if len(complete.entries) < 2:
            raise InputError("A plan needs two models that were run under one scaffold. Or name two entries.")
        description = f"two of the {len(complete.entries)} models under {complete.entries[0].scaffold}"
    return _Subject(description, [[entry] for entry in complete.entries], complete)
