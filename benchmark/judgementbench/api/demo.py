"""The public example in a workspace of its own, with simulated judges ready to run."""

from importlib.resources import files
from pathlib import Path
from statistics import fmean, pstdev

from judgementbench.core.errors import InputError
from judgementbench.core.kinds import CONTROLS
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


def prepare_demo(root: Path) -> CreatedWorkspace:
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
    Simulation.of(JUDGES, quality).save(vault)
    return created


def _standardised(gold: dict[str, float]) -> dict[str, float]:
    mean, spread = fmean(gold.values()), pstdev(gold.values())
    return {item: (value - mean) / spread for item, value in gold.items()}
