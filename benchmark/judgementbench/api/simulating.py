"""Making a workspace of synthetic tasks, to try a design for free."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from judgementbench.api.arguments import Names, PathLike, check_count, check_range, names_in, path_in
from judgementbench.api.hooks import Hooks, hooks_or_defaults
from judgementbench.api.workspaces import notify_of_key
from judgementbench.core.errors import InputError
from judgementbench.core.result import JSON_INLINE, Result
from judgementbench.dataset.synthetic import JUDGES, SimulationDesign, create_simulation, parse_judges


@dataclass(frozen=True)
class SimulatedWorkspace(Result):
    workspace: Path
    design: SimulationDesign = field(metadata=JSON_INLINE)
    judges: dict[str, dict[str, float]]
    """Each simulated judge's traits."""


def simulate(
    folder: PathLike = "simulation",
    *,
    tasks: int = 12,
    items: int = 20,
    raters: int = 4,
    rater_noise: float = 0.8,
    judges: Names = (),
    seed: int = 1,
    hooks: Hooks | None = None,
) -> SimulatedWorkspace:
    """Each of `judges` is written as "wordy:length=0.4,noise=1". With none, it has four default judges."""
    check_count("tasks", tasks, 1000)
    check_count("items", items, 2000, least=3)
    check_count("raters", raters, 100)
    check_range("rater_noise", rater_noise, 0, 100)
    check_count("seed", seed, least=0)
    if isinstance(judges, Mapping):
        raise InputError('judges must be strings such as "wordy:length=0.4,noise=1".')
    hooks = hooks_or_defaults(hooks)
    root, design = path_in("folder", folder), SimulationDesign(tasks, items, raters, rater_noise, seed)
    traits = parse_judges(names_in("judges", judges)) or JUDGES
    created = create_simulation(root, design, traits)
    if created.made_key:
        notify_of_key(hooks, created)
    return SimulatedWorkspace(root, design, {name: judge.model_dump() for name, judge in traits.items()})
