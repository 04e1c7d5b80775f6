"""Scores against gold, for the workflows that show or use them."""

from judgementbench.analysis.graded_task import EntryFilter
from judgementbench.analysis.results import Results, load_results
from judgementbench.api.arguments import Names, check_choice, selection_of
from judgementbench.api.choices import SplitChoice
from judgementbench.api.scaffolds import warn_of_broken_scaffolds
from judgementbench.api.session import Session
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
    purpose: str,
    include: EntryFilter | None = None,
) -> Results:
    """Taking in the holdout is logged as a look, under `purpose`."""
    check_choice("metric", metric, MetricName)
    results = load_results(vault, selection_of(tasks, split), metric, purpose=purpose, include=include)
    with_gaps = (entry.scaffold for entry, notes in results.notes.items() if notes.gaps)
    warn_of_broken_scaffolds(session, ScaffoldLibrary.of(vault), with_gaps)
    if results.looks:
        session.hooks.notify(f"Looks at the holdout so far: {results.looks}. `jb status` lists them.")
    return results
