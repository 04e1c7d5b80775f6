"""Writing the private report."""

from dataclasses import dataclass
from pathlib import Path

from judgementbench.analysis.findings import findings
from judgementbench.analysis.names import find_entry
from judgementbench.api.arguments import EntryName, Names, check_flag, entry_name
from judgementbench.api.choices import SplitChoice
from judgementbench.api.scoring import scored
from judgementbench.api.session import Session, as_released, open_vault
from judgementbench.core.errors import InputError
from judgementbench.core.records import MetricName
from judgementbench.core.result import Result
from judgementbench.report.contents import Contents, describe_scaffolds
from judgementbench.report.page import render_page, write_report
from judgementbench.report.reveal import render_revealed
from judgementbench.scaffolds import ScaffoldLibrary


@dataclass(frozen=True)
class Report(Result):
    report: Path


def report(
    session: Session,
    /,
    *,
    reveal: bool = False,
    entry: EntryName | None = None,
    tasks: Names | None = None,
    split: SplitChoice = "dev",
    metric: MetricName = "compressed",
    release: str | None = None,
) -> Report:
    """Write reports/index.html. `reveal` adds items, grades and the replies of `entry` or the best, in plain text."""
    check_flag("reveal", reveal)
    entry = entry_name("entry", entry)
    if entry and not reveal:
        raise InputError("--entry goes with --reveal.")
    vault = as_released(open_vault(session), release)
    results = scored(session, vault, tasks, split, metric, purpose="report")
    judge = find_entry(results, entry) if entry else None
    contents = Contents.of(results, findings(results), describe_scaffolds(results, ScaffoldLibrary.of(vault)))
    page = render_revealed(vault, contents, judge) if reveal else render_page(contents)
    return Report(write_report(vault.workspace, page))
