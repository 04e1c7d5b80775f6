"""A registered study in words. It names no task."""

from collections.abc import Sequence

from judgementbench.core.kinds import ModelKind
from judgementbench.core.records import Entry
from judgementbench.report.page import TEMPLATES
from judgementbench.studies.registry import Study


def describe_study(study: Study, shown_grades: Sequence[Entry] = ()) -> str:
    """`shown_grades` are those of its entries that use a lesson."""
    simulated = ModelKind.SIMULATED in map(ModelKind.of, study.fingerprints.models)
    return TEMPLATES.get_template("study.md").render(study=study, simulated=simulated, shown_grades=shown_grades)
