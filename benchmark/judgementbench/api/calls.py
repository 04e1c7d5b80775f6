"""The two ends of an export: writing the missing calls to a file, and answering such a file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from judgementbench.api.arguments import Names, PathLike, check_flag, check_name, existing_path, path_in, selection_of
from judgementbench.api.choices import SplitChoice
from judgementbench.api.hooks import Hooks, hooks_or_defaults
from judgementbench.api.running import tell_of_unmet_needs
from judgementbench.api.session import Session, open_vault
from judgementbench.api.suite import choose
from judgementbench.core.errors import InputError
from judgementbench.core.kinds import ModelKind
from judgementbench.core.phrases import counted, listed
from judgementbench.core.result import Result
from judgementbench.runner import Job
from judgementbench.runner.request_options import describe_omission
from judgementbench.scaffolds import ScaffoldLibrary
from judgementbench.store import Vault
from judgementbench.store.keys import read_public_key

if TYPE_CHECKING:
    from judgementbench.api.answering import PreparedAnswers


@dataclass(frozen=True)
class ExportedCalls(Result):
    file: Path
    calls: int
    re_asks: int
    repeated: int
    """The calls that an earlier export holds too, as their results have not been imported."""
    tasks: int
    rejected: int
    """The calls that were left out, as their requests were rejected. `retry_failed` takes them in."""
    failed_cells: int
    """Only `retry_failed` gives these further calls."""
    scaffolds: Sequence[str]
    sealed: bool


def calls_export(
    session: Session,
    /,
    file: PathLike,
    model: str,
    scaffolds: Names | None = None,
    *,
    to: PathLike | None = None,
    tasks: Names | None = None,
    split: SplitChoice = "dev",
    repeats: int | None = None,
    retry_failed: bool = False,
    with_grades: bool = False,
) -> ExportedCalls:
    """Write the calls that a model named `offline/NAME` lacks, in OpenAI's batch format. `import_` takes the results.

    The file is plain text, unless `to` gives a lab's public key, or a file that holds it. A scaffold that uses a
    lesson is refused without `with_grades`.
    """
    check_name("model", model)
    check_flag("retry_failed", retry_failed)
    path, vault = path_in("file", file), open_vault(session)
    lab = None if to is None else read_public_key(to if isinstance(to, str) else str(path_in("to", to)))
    if path.suffix.lower() == ".age" and not lab:
        raise InputError(f"{path} would be plain text, though its name says sealed. Add --to KEY, or rename it.")
    require_offline(vault, model)
    chosen = choose(session, vault, model, scaffolds, repeats)
    job = Job.for_judging(vault, chosen.models, chosen.scaffolds, selection_of(tasks, split), chosen.repeats)
    return export_job(session, vault, replace(job, retry_failed=retry_failed), path, lab, with_grades=with_grades)


def require_offline(vault: Vault, model: str) -> None:
    if vault.workspace.config.model(model).kind is not ModelKind.OFFLINE:
        raise InputError(
            f"Replies from elsewhere are kept apart from those obtained here. Name the model offline/{model}, with the "
            "name that its server knows it by."
        )


def export_job(
    session: Session, vault: Vault, job: Job, path: Path, lab: str | None, *, with_grades: bool
) -> ExportedCalls:
    """For a job with one model."""
    check_flag("with_grades", with_grades)
    if job.shows_grades and not with_grades:
        raise InputError(
            f"{job.calls_showing_grades} reveal dev tasks' grades to whoever reads them, so nothing was written. To "
            "allow that, add --with-grades."
        )
    tell_of_unmet_needs(job, session.hooks)
    # inspect-ai is slow to load.
    from judgementbench.runner.deferred.exporting import Exporter

    model, exporter = job.judges[0].name, Exporter(vault, job, job.judges[0], lab)
    if dropped := exporter.writer.dropped_settings:
        session.hooks.notify(
            f"Warning: the file's format has no place for {listed(dropped, len(dropped))}. Give it in extra_body."
        )
    ScaffoldLibrary.of(vault).pin(job.scaffolds)
    counts = exporter.write(path)
    job.keep_versions(vault)
    for option in sorted(exporter.omitted):
        session.hooks.notify(f"{model} {describe_omission(option)}")
    if counts.repeated:
        session.hooks.notify(
            f"Exported before, with no result imported yet: {counted(counts.repeated, 'call')}. If those are being "
            "answered now, import their results and export again, so that they are not paid for twice."
        )
    if counts.rejected:
        session.hooks.notify(
            f"Left out, as rejected before: {counted(counts.rejected, 'call')}. To export them too, add --retry-failed."
        )
    if counts.failed_cells:
        session.hooks.notify(
            f"Failed cells: {counts.failed_cells:,}. `jb status` says why, and --retry-failed asks again."
        )
    if lab and vault.workspace.config.suite and model in vault.workspace.config.suite.models:
        session.hooks.notify(f"Warning: {model} is in the suite, so it is no draft, and will be published.")
    if counts.calls and not lab:
        held = f"the prompts and items of {counted(counts.tasks, 'task')}" if job.scaffolds else "prompts and items"
        grades = ", and grades" if job.shows_grades else ""
        session.hooks.notify(f"{path} is plain text, and holds {held}{grades}. Delete it and its results when done.")
    return ExportedCalls(path, **asdict(counts), scaffolds=job.scaffolds, sealed=lab is not None)


def prepare_calls_answer(file: PathLike, model: str, out: PathLike, *, hooks: Hooks | None = None) -> PreparedAnswers:
    """The calls of an export that `out` has no reply to yet. If the export is sealed, `out` is too, to its sender.

    It needs no workspace. A judgementbench.toml in or above the current folder gives the model's prices and settings.
    """
    check_name("model", model)
    if not (path := existing_path("file", file)).is_file():
        raise InputError(f"{path} is not a file.")
    # inspect-ai is slow to load.
    from judgementbench.api.answering import PreparedAnswers

    return PreparedAnswers(path, model, path_in("out", out), hooks_or_defaults(hooks))
