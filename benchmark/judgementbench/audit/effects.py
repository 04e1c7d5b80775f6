"""What an audit may conclude. Finding nothing is worth something only if something could have been found."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from judgementbench.stats.intervals import Interval, Measurement
from judgementbench.stats.metrics import Array

MIN_TASKS = 3
PILED = 0.4
"""The share of a judge's scores at one end of its range beyond which no effect is estimated."""
ONE_GRADE = "with one grade an item, it cannot be told from quality that the grades missed"
_END, _STRAY = 0.05, 0.01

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


def concluded(probes: Sequence[tuple[str, Probe]]) -> list[Effect]:
    """Each probe comes with its subject. Every interval is widened for the number of probes that had data."""
    among, effects = sum(isinstance(each.result, Measurement) for _, each in probes), []
    for subject, probe in probes:
        if isinstance(found := probe.result, str):
            effects.append(Effect(subject, probe.name, probe.unit, "cannot tell", reason=found))
            continue
        estimate, detectable = found.interval(among), found.detectable(among)
        reason, other = None, probe.at_worst
        is_found = estimate.sign > 0 if probe.is_one_sided else bool(estimate.sign)
        if not is_found and detectable > probe.large:
            reason = "too little data to see even a large effect"
        elif other and (isinstance(other, str) or other.interval(among).sign != estimate.sign):
            reason = ONE_GRADE
        verdict: ProbeVerdict = "cannot tell" if reason else "found" if is_found else "none found"
        effects.append(Effect(subject, probe.name, probe.unit, verdict, estimate, detectable, found.tasks, reason))
    return effects


def measured(
    statistic: Callable[[Array], float], by_task: Sequence[Array] | Sequence[float], needs: str
) -> Measurement | str:
    """`needs` says what a task must have to be in `by_task`."""
    if len(by_task) < MIN_TASKS:
        return f"it takes {MIN_TASKS} tasks with {needs}, and has {len(by_task) or 'none'}"
    found = Measurement.jackknife(statistic, np.array(by_task))
    return found if np.isfinite(found.value + found.error) else "the grades cannot separate it from quality"


def scores_at_one_end(scores: Sequence[Array]) -> str | None:
    """Why no effect can be read from these scores, if so: at an end of the scale, few items can show a liking."""
    values = np.concatenate([[], *scores])
    values = values[~np.isnan(values)]
    if not values.size:
        return "the judge has no scores on tasks with gold"
    if all(np.ptp(known) == 0 for row in scores if (known := row[~np.isnan(row)]).size):
        return "the judge gave every item of a task the same score"
    # Not the extremes, or one score far off the scale would make a pile or hide one.
    low, high = np.quantile(values, [_STRAY, 1 - _STRAY])
    reach = _END * (high - low)
    share, end = max((np.mean(values <= low + reach), "bottom"), (np.mean(values >= high - reach), "top"))
    return f"{share:.0%} of the judge's scores are piled at the {end} of its scale" if share > PILED else None
