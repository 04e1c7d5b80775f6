"""How a judge behaves: its diagnostics, which need no call, and an audit of its biases."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from judgementbench.analysis.contrasts import gap
from judgementbench.analysis.leaderboard import leaderboard
from judgementbench.analysis.names import find_entry
from judgementbench.analysis.results import Results
from judgementbench.api.arguments import (
    EntryNames,
    Names,
    PathLike,
    check_choice,
    check_name,
    entries_in,
    existing_path,
    names_in,
)
from judgementbench.api.choices import ProbeName, SplitChoice
from judgementbench.api.running import PreparedRun, RunResult
from judgementbench.api.scoring import scored
from judgementbench.api.session import Session, open_vault
from judgementbench.audit import diagnostics
from judgementbench.audit.auditor import Auditor
from judgementbench.audit.diagnostics import Diagnosis
from judgementbench.audit.effects import Effect
from judgementbench.core.errors import InputError
from judgementbench.core.phrases import describe_shown_grades
from judgementbench.core.records import Entry, MetricName
from judgementbench.core.result import NOT_IN_JSON, Result
from judgementbench.report.captions import FITTED_ON_LESSON


@dataclass(frozen=True)
class Diagnoses(Result):
    entries: Sequence[Diagnosis]
    shown_grades: Sequence[str] = ()


@dataclass(frozen=True)
class Audit(Result):
    effects: Sequence[Effect]
    simulated: dict[str, bool] = field(metadata=NOT_IN_JSON)
    """For each entry that was audited."""
    gap: float | None = field(metadata=NOT_IN_JSON)
    """The first entry's score minus the second's, if there are two and they share a task."""
    run: RunResult = field(repr=False, metadata=NOT_IN_JSON)
    shown_grades: Sequence[str] = ()


def diagnose(
    session: Session, /, entries: EntryNames = (), *, tasks: Names | None = None, split: SplitChoice = "dev"
) -> Diagnoses:
    """Position bias, consistency, convergence and calibration. By default, of every entry but the controls."""
    names, vault = entries_in("entries", entries), open_vault(session)
    results = scored(session, vault, tasks, split, "compressed", purpose="diagnose")
    chosen = [find_entry(results, name) for name in names]
    every_model = [entry for entry in results.entries if not entry.is_control]
    if shown := results.shown_grades(chosen or every_model):
        session.hooks.notify(f"{describe_shown_grades(shown)} {FITTED_ON_LESSON}")
    return Diagnoses(diagnostics.diagnose(vault, results, chosen or every_model), shown)


def prepare_audit(
    session: Session,
    /,
    entries: EntryNames = (),
    *,
    features: PathLike | None = None,
    rate: Names = (),
    rated_by: str | None = None,
    probes: Names = (),
    tasks: Names | None = None,
    split: SplitChoice = "dev",
    metric: MetricName = "compressed",
) -> PreparedRun[Audit]:
    """What one entry, or each of two, rewards that people do not. Only `rate` and `probes` make calls."""
    names, qualities, probes = entries_in("entries", entries), names_in("rate", rate), names_in("probes", probes)
    check_name("rated_by", rated_by, optional=True)
    for probe in probes:
        check_choice("probes", probe, ProbeName)
    if len(names) > 2:
        raise InputError("Name one entry to audit, or two to explain their gap.")
    if bool(qualities) != bool(rated_by):
        raise InputError("Give --rate and --rated-by together: what to rate, and the model that rates it.")
    features_path = None if features is None else existing_path("features", features)
    vault = open_vault(session)
    results = scored(session, vault, tasks, split, metric, purpose="audit")
    chosen = [find_entry(results, name) for name in names] or [row.entry for row in leaderboard(results).model_rows[:1]]
    if not chosen or len(set(chosen)) < len(chosen):
        raise InputError("An audit needs one entry that has scores, or two different ones. See `jb leaderboard`.")
    if shown := results.shown_grades(chosen):
        session.hooks.notify(describe_shown_grades(shown))
    auditor = Auditor(vault, results, chosen, features_path, dict.fromkeys(qualities, rated_by or ""), probes)
    simulated = {str(entry): results.cards[entry.model].is_simulated for entry in chosen}
    return PreparedRun(
        session, vault, auditor.jobs, lambda run: Audit(auditor.effects(), simulated, _gap(results, chosen), run, shown)
    )


def _gap(results: Results, entries: Sequence[Entry]) -> float | None:
    found = gap(results, *entries) if len(entries) == 2 else None
    return found.measurement.value if found and found.tasks else None
