"""Claims that are stated before the calls are made."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from judgementbench.api.arguments import Names, PathLike, existing_path, names_in, path_in
from judgementbench.api.session import Session, open_vault
from judgementbench.api.suite import no_suite_error
from judgementbench.core.errors import InputError
from judgementbench.core.phrases import listed
from judgementbench.core.records import Entry
from judgementbench.core.result import JsonObject, Result
from judgementbench.publish.study import publish_study, study_json
from judgementbench.report.study import describe_study
from judgementbench.runner.served_models import refuse_mixed_entries
from judgementbench.scaffolds import ScaffoldLibrary
from judgementbench.store.tasks import Selection, load_tasks
from judgementbench.studies.evaluation import evaluate
from judgementbench.studies.registry import Study, entries_to_run, load_studies, load_study, register


@dataclass(frozen=True, repr=False)
class StudyRecord(Result):
    study: Study

    def __repr__(self) -> str:
        return f"<Study {self.study.name!r}: {self.verdict or 'not yet evaluated'}>"

    @property
    def verdict(self) -> str | None:
        """That of the last evaluation."""
        return self.study.verdict

    @property
    def description(self) -> str:
        """In Markdown. It names no task."""
        return describe_study(self.study)

    def as_json(self) -> JsonObject:
        return study_json(self.study)


@dataclass(frozen=True, repr=False)
class RegisteredStudy(StudyRecord):
    to_run: Sequence[Entry]
    """Its entries, less any whose scores are imported, and with a blend's members in its place."""


@dataclass(frozen=True)
class Studies(Result):
    studies: Sequence[StudyRecord]


@dataclass(frozen=True)
class PublishedStudy(Result):
    files: Sequence[Path]


def study_register(session: Session, /, file: PathLike) -> RegisteredStudy:
    """Freeze the study in a TOML file, under that file's name."""
    path, vault = existing_path("file", file), open_vault(session)
    study, library = register(vault, path), ScaffoldLibrary.of(vault)
    return RegisteredStudy(study, [entry for entry in entries_to_run(vault, study.plan) if entry.scaffold in library])


def study_evaluate(session: Session, /, name: str) -> StudyRecord:
    """Say supported, refuted or undecided. Each evaluation is recorded."""
    return StudyRecord(evaluate(open_vault(session), _study_name(name)))


def study_list(session: Session, /) -> Studies:
    """The registered studies."""
    return Studies([StudyRecord(study) for study in load_studies(open_vault(session))])


def study_publish(
    session: Session, /, name: str, folder: PathLike, *, models: Names = (), allow: Names = ()
) -> PublishedStudy:
    """Write a study's record, without its tasks, as Markdown and JSON.

    Each entry that it names must be in the suite, or have its model among `models`.
    """
    vault, named = open_vault(session), names_in("models", models)
    study, config = load_study(vault, _study_name(name)), vault.workspace.config
    unchosen = [entry for entry in study.plan.members if entry.model not in named]
    if unchosen and not config.suite:
        raise no_suite_error(study.plan.members)
    if drafts := [entry for entry in unchosen if not config.includes(entry)]:
        to_name = dict.fromkeys([*named, *(entry.model for entry in drafts)])
        options = (word for model in to_name for word in ("--model", model))
        command = shlex.join(["jb", "study", "publish", study.name, str(folder), *options])
        raise InputError(
            f"Nothing was published, as this study names drafts: {listed(drafts)}. Add them to the suite, or publish "
            f"them in this record alone: {command}"
        )
    refuse_mixed_entries(vault, load_tasks(vault, Selection(split="all")), study.plan.members.__contains__)
    return PublishedStudy(publish_study(vault, study, path_in("folder", folder), names_in("allow", allow)))


def _study_name(name: str) -> str:
    return str(name).removesuffix(".toml")
