"""Entries whose scores are from several models, as after a merge of two clones' runs."""

from collections import defaultdict
from collections.abc import Iterable

from judgementbench.cells.cell import Cell
from judgementbench.core.records import Entry
from judgementbench.store import Vault


def mixed_entries(vault: Vault, cells: Iterable[Cell]) -> dict[Entry, list[str]]:
    """Each with its models' names. Today's `served_as` accepts names for a release too."""
    served: defaultdict[Entry, set[str]] = defaultdict(set)
    for cell in cells:
        if cell.scores and cell.replies.served_models:
            served[cell.entry] |= cell.replies.served_models
    today, config = vault.live.workspace.config, vault.workspace.config
    return {
        entry: sorted(names)
        for entry, names in sorted(served.items())
        if today.are_several_models(config.model(entry.model).id, names)
    }
