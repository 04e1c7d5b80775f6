"""Scores against gold, for the workflows that show or use them."""

from collections.abc import Iterable

from judgementbench.analysis.graded_task import EntryFilter
from judgementbench.analysis.results import Results, load_results
from judgementbench.api.arguments import Names, check_choice, selection_of
from judgementbench.api.choices import SplitChoice
from judgementbench.api.scaffolds import settings_fault, warn_of_broken_scaffolds
from judgementbench.api.session import Session
from judgementbench.core.errors import InputError
from judgementbench.core.records import MetricName
from judgementbench.scaffolds import ScaffoldLibrary
from judgementbench.store import Vault


def scored(
    session: Session,
    vault: Vault,
    tasks: Names | None,
    split: SplitChoice,
    metric: MetricName,
    *,
    purpose: str | None,
    include: EntryFilter | None = None,
    named: Iterable[str] = (),
) -> Results:
    """Taking in the holdout is logged as a look, under `purpose`, which is None if the caller has logged it.

    `named` are the entries or scaffolds that the user asks about. An earlier version is scored only if it is named.
    """
    check_choice("metric", metric, MetricName)
    library, selection = ScaffoldLibrary.of(vault), selection_of(tasks, split)
    earlier = {name for name in (name.rpartition("@")[2] for name in named) if library.is_earlier(name)}
    faults = {name: fault for name in earlier if (fault := library.fault(name))}
    results = load_results(vault, selection, metric, purpose=purpose, include=include, versions=earlier - faults.keys())
    # Imported scores may carry such a name too.
    if name := min(earlier - {entry.scaffold for entry in results.entries}, default=None):
        command = f"jb run --model NAME --scaffold {name}" + ("" if split == "dev" else f" --split {split}")
        raise InputError(faults.get(name) or f"{name} has no scores on these tasks. `{command}` gets them.")
    if fault := settings_fault(library, vault.workspace.config):
        session.hooks.notify(f"Warning: {fault}")
    with_gaps = (entry.scaffold for entry, notes in results.notes.items() if notes.gaps)
    warn_of_broken_scaffolds(session, library, with_gaps)
    if results.looks:
        session.hooks.notify(f"Looks at the holdout so far: {results.looks}. `jb status` lists them.")
    return results
