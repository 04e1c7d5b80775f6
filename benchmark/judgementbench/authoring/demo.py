"""The public example in a workspace of its own, with simulated judges ready to run."""

from importlib.resources import files
from pathlib import Path
from statistics import fmean, pstdev

from judgementbench.authoring.creating import Created, create_workspace
from judgementbench.authoring.importing import import_sheets
from judgementbench.errors import InputError
from judgementbench.gold import load_gold
from judgementbench.records import CONTROLS
from judgementbench.simulation import Traits, save_world
from judgementbench.tables import read_paths
from judgementbench.tasks import Selection, load_tasks
from judgementbench.workspace import shipped

JUDGES = {
    "sim/careful": Traits(noise=0.45, lasting=0.4, position=0.1),
    "sim/noisy": Traits(noise=1.3, lasting=0.45, position=0.1),
    "sim/hasty": Traits(noise=0.5, lasting=0.7, position=0.9),
    "sim/stubborn": Traits(noise=0.25, lasting=1.2, position=0.1),
}
MODELS = (*JUDGES, *CONTROLS)
SCAFFOLDS = ("plain", "engineered", "engineered-x4")

_MARKER = ".jb-demo"


def prepare_demo(root: Path) -> Created:
    """Refuses any folder but an empty one or an earlier demo, lest the example mix with real tasks."""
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
    save_world(vault, JUDGES, quality)
    return created


def _standardised(gold: dict[str, float]) -> dict[str, float]:
    mean, spread = fmean(gold.values()), pstdev(gold.values())
    return {item: (value - mean) / spread for item, value in gold.items()}
