"""A registered study in words. It names no task."""

from judgementbench.core.records import SIMULATED_PREFIX
from judgementbench.report.page import TEMPLATES
from judgementbench.studies.registry import Study


def describe_study(study: Study) -> str:
    simulated = any(name.startswith(SIMULATED_PREFIX) for name in study.fingerprints.models)
    return TEMPLATES.get_template("study.md").render(study=study, simulated=simulated)
