"""The public example in a workspace of its own, run by simulated judges and reported."""

from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from statistics import fmean, pstdev

from judgementbench.api.arguments import PathLike, path_in
from judgementbench.api.hooks import Hooks, hooks_or_defaults
from judgementbench.api.leaderboard import LeaderboardResult, leaderboard
from judgementbench.api.reporting import report
from judgementbench.api.running import prepare_run
from judgementbench.api.session import Session
from judgementbench.api.workspaces import notify_of_key
from judgementbench.core.errors import InputError
from judgementbench.core.kinds import CONTROLS
from judgementbench.core.result import JSON_INLINE, Result
from judgementbench.core.workspace import shipped
from judgementbench.dataset.creating import CreatedWorkspace, create_workspace
from judgementbench.dataset.importing import import_sheets
from judgementbench.dataset.synthetic import JUDGES
from judgementbench.providers.simulated import Simulation
from judgementbench.store.gold import load_gold
from judgementbench.store.tasks import Selection, load_tasks
from judgementbench.tables import read_paths

RUNS = (
    ((*JUDGES, *CONTROLS), ("plain", "engineered", "engineered-x4")),
    (
        ("sim/hasty",),
        ("pointwise", "batches", "paired", "audience", "critique", "facets", "facets-fitted", "pairwise", "tournament"),
    ),
)
"""Models with their scaffolds. The judge that is most swayed by position tries every other way of asking."""

_MARKER = ".jb-demo"


@dataclass(frozen=True)
class Demo(Result):
    leaderboard: LeaderboardResult = field(metadata=JSON_INLINE)
    report: Path


def demo(folder: PathLike = "demo", *, hooks: Hooks | None = None) -> Demo:
    """Do the whole job on the public example, offline. `folder` must be new, empty or an earlier demo."""
    root, hooks = path_in("folder", folder), hooks_or_defaults(hooks)
    created = _create_demo(root)
    if created.made_key:
        notify_of_key(hooks, created)
    session = Session(root, hooks)
    for models, scaffolds in RUNS:
        prepare_run(session, models, scaffolds).run()
    return Demo(leaderboard(session), report(session).report)


def _create_demo(root: Path) -> CreatedWorkspace:
    # The example must not mix with real tasks.
    if root.exists() and any(root.iterdir()) and not (root / _MARKER).exists():
        raise InputError(f"{root} is not empty. The demo needs a folder of its own: `jb demo DIR`.")
    root.mkdir(parents=True, exist_ok=True)
    (root / _MARKER).touch()
    created = create_workspace(root, files(__package__).joinpath("demo.toml").read_text(encoding="utf-8"))
    vault = created.vault
    sheets = read_paths([shipped("tasks/example"), shipped("gold/example")])
    import_sheets(vault, sheets)
    example = Selection(tuple({row["task"] for sheet in sheets for row in sheet.rows}), split="all")
    quality = {task: _standardised(load_gold(vault, task.id).by_item()) for task in load_tasks(vault, example)}
    Simulation.of(JUDGES, quality).save(vault)
    return created


def _standardised(gold: dict[str, float]) -> dict[str, float]:
    mean, spread = fmean(gold.values()), pstdev(gold.values())
    return {item: (value - mean) / spread for item, value in gold.items()}
