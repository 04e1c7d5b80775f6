"""What an audit may conclude. Finding nothing is worth something only if something could have been found."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from judgementbench.stats.intervals import Interval, Measurement
from judgementbench.stats.metrics import Array

MIN_TASKS = 3
MAX_SHARE_AT_ONE_END = 0.4
"""The share of a judge's scores at one end of its range beyond which no effect is estimated."""
SINGLE_GRADE_REASON = "with one grade an item, it cannot be told from quality that the grades missed"
_END_WIDTH, _OUTLIER_QUANTILE = 0.05, 0.01

ProbeVerdict = Literal["found", "none found", "cannot tell"]


@dataclass(frozen=True)
class Probe:
    """One question put to the data."""

    name: str
    unit: str
    result: Measurement | str
    """Or the reason that there is none."""
    large: float = 0.5
    """An effect that any useful probe would detect."""
    at_worst: Measurement | str | None = None
    """The result under the opposite assumption about the grades' noise, where that cannot be measured."""
    is_one_sided: bool = False
    """Whether a result below zero can only be chance."""


@dataclass(frozen=True)
class Effect:
    subject: str
    """An entry, or the gap between two."""
    name: str
    unit: str
    verdict: ProbeVerdict
    estimate: Interval | None = None
    detectable: float | None = None
    tasks: int = 0
    reason: str | None = None


def effects_of(probes: Sequence[tuple[str, Probe]]) -> list[Effect]:
    """Each probe comes with its subject. Verdicts are corrected for the number of probes that had data."""
    among = sum(isinstance(probe.result, Measurement) for _, probe in probes)
    return [_effect(subject, probe, among) for subject, probe in probes]


def _effect(subject: str, probe: Probe, among: int) -> Effect:
    result, worst = probe.result, probe.at_worst
    if isinstance(result, str):
        return Effect(subject, probe.name, probe.unit, "cannot tell", reason=result)
    test, detectable = result.test(among), result.detectable(among)
    is_found = test.sign > 0 if probe.is_one_sided else bool(test.sign)
    verdict: ProbeVerdict = "found" if is_found else "none found"
    reason = None
    if not is_found and detectable > probe.large:
        verdict, reason = "cannot tell", "too little data to see even a large effect"
    elif worst and (isinstance(worst, str) or worst.test(among).sign != test.sign):
        verdict, reason = "cannot tell", SINGLE_GRADE_REASON
    return Effect(subject, probe.name, probe.unit, verdict, test.interval, detectable, result.tasks, reason)


def jackknife_or_reason(
    statistic: Callable[[Array], float], by_task: Sequence[Array] | Sequence[float], needs: str
) -> Measurement | str:
    """`needs` says what a task must have to be in `by_task`."""
    if len(by_task) < MIN_TASKS:
        return f"it takes {MIN_TASKS} tasks with {needs}, and has {len(by_task) or 'none'}"
    result = Measurement.jackknife(statistic, np.array(by_task))
    return result if np.isfinite(result.value + result.error) else "the grades cannot separate it from quality"


def why_scores_are_unusable(scores: Sequence[Array]) -> str | None:
    """Why no effect can be read from these scores, if so: at an end of the scale, few items can show a bias."""
    values = np.concatenate([[], *scores])
    values = values[~np.isnan(values)]
    if not values.size:
        return "the judge has no scores on tasks with gold"
    if all(np.ptp(present) == 0 for row in scores if (present := row[~np.isnan(row)]).size):
        return "the judge gave every item of a task the same score"
    # Not the extremes, or one score far off the scale would change where its ends seem to be.
    low, high = np.quantile(values, [_OUTLIER_QUANTILE, 1 - _OUTLIER_QUANTILE])
    margin = _END_WIDTH * (high - low)
    share, end = max((np.mean(values <= low + margin), "bottom"), (np.mean(values >= high - margin), "top"))
    return (
        f"{share:.0%} of the judge's scores are piled at the {end} of its scale"
        if share > MAX_SHARE_AT_ONE_END
        else None
    )
