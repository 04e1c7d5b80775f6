"""A registered study in words. It names no task."""

from judgementbench.core.kinds import ModelKind
from judgementbench.core.phrases import describe_shown_grades
from judgementbench.report.page import TEMPLATES
from judgementbench.studies.registry import Study


def describe_study(study: Study) -> str:
    simulated = ModelKind.SIMULATED in map(ModelKind.of, study.fingerprints.models)
    shown_grades = describe_shown_grades(study.shown_grades)
    return TEMPLATES.get_template("study.md").render(study=study, simulated=simulated, shown_grades=shown_grades)
