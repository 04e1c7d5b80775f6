"""The workflows of `jb study`, and a study's record in Markdown and JSON, which names no task."""

import json
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydantic_core import to_jsonable_python

from judgementbench.core.arguments import ExistingPath, NameOrPath, Names, PathLike, checked
from judgementbench.core.errors import InputError
from judgementbench.core.files import write_files
from judgementbench.core.names import ModelKind
from judgementbench.core.phrases import describe_shown_grades, listed
from judgementbench.core.records import Entry
from judgementbench.core.results import JsonObject, Result
from judgementbench.core.workspace import file_stem
from judgementbench.report.page import TEMPLATES
from judgementbench.report.publication import no_suite_error
from judgementbench.research.studies import Study, entries_to_run, evaluate, load_studies, load_study, register
from judgementbench.running.served_models import refuse_mixed_entries
from judgementbench.scaffolds.library import ScaffoldLibrary
from judgementbench.store.leaks import refuse_leaks
from judgementbench.store.session import Session, open_vault
from judgementbench.store.tasks import Selection, load_tasks
from judgementbench.store.vault import Vault

FORMAT, VERSION = "judgementbench/study-record", 1


@dataclass(frozen=True)
class StudyRecord(Result):
    study: Study = field(repr=False)
    name: str = field(init=False)
    verdict: str | None = field(init=False)
    """The verdict of the last evaluation."""

    def __post_init__(self) -> None:
        # These are fields, and not properties, so that a printed result shows them.
        object.__setattr__(self, "name", self.study.name)
        object.__setattr__(self, "verdict", self.study.verdict)

    @property
    def description(self) -> str:
        """The record in Markdown. It names no task."""
        study = self.study
        simulated = ModelKind.SIMULATED in map(ModelKind.of, study.fingerprints.models)
        shown_grades = describe_shown_grades(study.shown_grades)
        return TEMPLATES.get_template("study.md").render(study=study, simulated=simulated, shown_grades=shown_grades)

    def as_json(self) -> JsonObject:
        return {
            "format": FORMAT,
            "version": VERSION,
            "name": self.name,
            "registration": self.study.registration,
            "seal": self.study.seal,
            "shown_grades": list(map(str, self.study.shown_grades)),
            "verdict": self.verdict,
            "evaluations": to_jsonable_python(self.study.evaluations),
        }


@dataclass(frozen=True)
class RegisteredStudy(StudyRecord):
    to_run: Sequence[Entry]
    """The study's entries, less any whose scores are imported, and with a blend's members in its place."""


@dataclass(frozen=True)
class Studies(Result):
    studies: Sequence[StudyRecord]


@dataclass(frozen=True)
class PublishedStudy(Result):
    files: Sequence[Path]


@checked
def study_register(session: Session, /, file: ExistingPath) -> RegisteredStudy:
    """Freezes the study in a TOML file, under that file's name."""
    path, vault = Path(file), open_vault(session)
    study, library = register(vault, path), ScaffoldLibrary.of(vault)
    to_run = [entry for entry in entries_to_run(vault, study.plan) if entry.scaffold in library]
    return RegisteredStudy(study, to_run)


@checked
def study_evaluate(session: Session, /, name: NameOrPath) -> StudyRecord:
    """Says whether a study's claim is supported, refuted or undecided. Each evaluation is recorded."""
    return StudyRecord(evaluate(open_vault(session), _study_name(name)))


def study_list(session: Session, /) -> Studies:
    """Returns the registered studies."""
    return Studies([StudyRecord(study) for study in load_studies(open_vault(session))])


@checked
def study_publish(
    session: Session, /, name: NameOrPath, folder: PathLike, *, models: Names = (), allow: Names = ()
) -> PublishedStudy:
    """Writes a study's record, without its tasks, as Markdown and JSON.

    Each entry that it names must be in the suite, or have its model among `models`.
    """
    vault = open_vault(session)
    study, config = load_study(vault, _study_name(name)), vault.workspace.config
    unchosen = [entry for entry in study.plan.members if not set(config.models_of(entry)) <= set(models)]
    if unchosen and not config.suite:
        raise no_suite_error(study.plan.members)
    if drafts := [entry for entry in unchosen if not config.includes(entry)]:
        to_name = dict.fromkeys([*models, *(model for entry in drafts for model in config.models_of(entry))])
        options = (word for model in to_name for word in ("--model", model))
        command = shlex.join(["jb", "study", "publish", study.name, str(folder), *options])
        raise InputError(
            f"Nothing was published, as this study names drafts: {listed(drafts)}. Add them to the suite, or publish "
            f"them in this record alone: {command}"
        )
    refuse_mixed_entries(vault, load_tasks(vault, Selection(split="all")), study.plan.members.__contains__)
    return PublishedStudy(publish_study(vault, study, Path(folder), allow))


def publish_study(vault: Vault, study: Study, folder: Path, allowed_names: Collection[str]) -> list[Path]:
    record = StudyRecord(study)
    stem, plan = f"study-{file_stem(study.name)}", study.plan
    texts = {
        f"{stem}.md": record.description,
        f"{stem}.json": json.dumps(record.as_json(), indent=2, allow_nan=False),
    }
    typed = (study.name, plan.claim, plan.changes, plan.held_fixed, *plan.entries, *plan.versus, plan.gain_over or "")
    refuse_leaks(vault, texts, dict.fromkeys(typed, "the study's file"), folder, allowed_names)
    write_files({folder / name: text.encode() for name, text in texts.items()})
    return [folder / name for name in texts]


def _study_name(name: NameOrPath) -> str:
    return str(name).removesuffix(".toml")
