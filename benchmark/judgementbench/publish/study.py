"""A study's record, published without its tasks."""

import json
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from judgementbench.core.files import write_files
from judgementbench.core.workspace import file_stem
from judgementbench.publish.scan import refuse_leaks
from judgementbench.report.study import describe_study
from judgementbench.store import Vault
from judgementbench.studies.registry import Study

FORMAT, VERSION = "judgementbench/study-record", 1


def study_json(study: Study) -> dict[str, Any]:
    """`verdict` is that of the last evaluation, which ends the list."""
    return {
        "format": FORMAT,
        "version": VERSION,
        "name": study.name,
        "registration": study.registration,
        "seal": study.seal,
        "shown_grades": list(map(str, study.shown_grades)),
        "verdict": study.verdict,
        "evaluations": to_jsonable_python(study.evaluations),
    }


def publish_study(vault: Vault, study: Study, folder: Path, allowed_names: tuple[str, ...]) -> list[Path]:
    stem, plan = f"study-{file_stem(study.name)}", study.plan
    texts = {
        f"{stem}.md": describe_study(study),
        f"{stem}.json": json.dumps(study_json(study), indent=2, allow_nan=False),
    }
    typed = (study.name, plan.claim, plan.changes, plan.held_fixed, *plan.entries, *plan.versus, plan.gain_over or "")
    refuse_leaks(vault, texts, dict.fromkeys(typed, "the study's file"), folder, allowed_names)
    write_files({folder / name: text.encode() for name, text in texts.items()})
    return [folder / name for name in texts]
