"""`jb demo`: the public example in a workspace of its own, run by simulated judges and reported."""

import tomllib
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from statistics import fmean, pstdev

from judgementbench.core.arguments import PathLike, checked
from judgementbench.core.config import read_toml
from judgementbench.core.errors import InputError
from judgementbench.core.hooks import Hooks, hooks_or_defaults
from judgementbench.core.names import CONTROLS
from judgementbench.core.results import JSON_INLINE, Result
from judgementbench.core.workspace import CONFIG_FILE, shipped
from judgementbench.providers.simulated import Simulation, Traits
from judgementbench.report.private_report import report
from judgementbench.running.prepared_run import prepare_run
from judgementbench.scoring.leaderboard import LeaderboardResult, leaderboard
from judgementbench.store.gold_log import load_gold
from judgementbench.store.session import Session
from judgementbench.store.tasks import Selection, load_tasks
from judgementbench.tables.sheets import read_paths
from judgementbench.tasks.table_merge import import_sheets
from judgementbench.workspace.creation import CreatedWorkspace, create_workspace, notify_of_key
from judgementbench.workspace.simulation import JUDGES

MODELS = {
    # Dear and strong. Most of its error lasts, so more passes add little.
    "sim/alder-1": Traits(noise=0.5, lasting=0.75, pair=0.3, position=0.1, overconfidence=2),
    "sim/alder-2": Traits(noise=0.4, lasting=0.55, pair=0.3, position=0.1, overconfidence=2),
    "sim/alder-3": Traits(noise=0.3, lasting=0.35, pair=0.3, position=0.1, overconfidence=2),
    # Cheap and noisy, which more passes mend.
    "sim/birch-1": Traits(noise=1.6, lasting=0.9, pair=0.3, position=0.1),
    "sim/birch-2": Traits(noise=1.3, lasting=0.7, pair=0.3, position=0.1),
    "sim/birch-3": Traits(noise=1.0, lasting=0.5, pair=0.3, position=0.1),
    # In between, and swayed by position, which shuffled passes mend.
    "sim/cedar-1": Traits(noise=0.6, lasting=0.7, pair=0.6, position=0.8, overconfidence=2),
    "sim/cedar-2": Traits(noise=0.5, lasting=0.5, pair=0.6, position=0.5, overconfidence=2),
}
"""Three lines of simulated judges, of which the last is highlighted. demo.toml has their invented dates and prices."""
NEWCOMER = {"sim/cedar-3": Traits(noise=0.5, lasting=0.5, pair=0.6, position=0.3, overconfidence=2)}
"""It is not run, so that a user can try a release day."""
SCAFFOLDS = ("plain", "engineered", "engineered-x4")

_MARKER = ".jb-demo"


@dataclass(frozen=True)
class Demo(Result):
    leaderboard: LeaderboardResult = field(metadata=JSON_INLINE)
    report: Path


@checked
def demo(folder: PathLike = "demo", *, hooks: Hooks | None = None) -> Demo:
    """Does the whole job on the public example, offline. `folder` must be new, empty or an earlier demo."""
    root, hooks = Path(folder), hooks_or_defaults(hooks)
    settings = files(__package__).joinpath("demo.toml").read_text(encoding="utf-8")
    created = _create_demo(root, settings)
    if created.made_key:
        notify_of_key(hooks, created)
    if read_toml(root / CONFIG_FILE) != tomllib.loads(settings):
        hooks.notify(
            f"{root / CONFIG_FILE} is kept as it is, though its settings are not the demo's present ones. "
            "A new folder gets those: `jb demo DIR`."
        )
    session = Session(root, hooks)
    prepare_run(session, (*MODELS, *CONTROLS), SCAFFOLDS).run()
    *_, highlighted = MODELS
    return Demo(leaderboard(session), report(session, highlight=highlighted).report)


def _create_demo(root: Path, settings: str) -> CreatedWorkspace:
    # The example must not mix with real tasks.
    if root.exists() and any(root.iterdir()) and not (root / _MARKER).exists():
        raise InputError(f"{root} is not empty. The demo needs a folder of its own: `jb demo DIR`.")
    root.mkdir(parents=True, exist_ok=True)
    (root / _MARKER).touch()
    created = create_workspace(root, settings)
    vault = created.vault
    sheets = read_paths([shipped("tasks/example"), shipped("gold/example")])
    import_sheets(vault, sheets)
    example = Selection(tuple({row["task"] for sheet in sheets for row in sheet.rows}), split="all")
    quality = {task: _standardised(load_gold(vault, task.id).by_item(task)) for task in load_tasks(vault, example)}
    # The default judges of `jb simulate` are not run, but can be by name.
    Simulation.of(MODELS | NEWCOMER | JUDGES, quality).save(vault)
    return created


def _standardised(gold: dict[str, float]) -> dict[str, float]:
    mean, spread = fmean(gold.values()), pstdev(gold.values())
    return {item: (value - mean) / spread for item, value in gold.items()}
