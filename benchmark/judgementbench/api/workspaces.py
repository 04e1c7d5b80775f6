"""Making a workspace: an empty one, or one of synthetic tasks."""

from dataclasses import dataclass
from pathlib import Path

from judgementbench.api.arguments import PathLike, path_in
from judgementbench.api.hooks import Hooks, hooks_or_defaults
from judgementbench.core.result import Result
from judgementbench.dataset.creating import CreatedWorkspace, create_workspace


@dataclass(frozen=True)
class Initialised(Result):
    folder: Path
    is_new: bool
    public_key: str
    has_access: bool
    """False if the workspace was there already, and does not list the user's key."""


def init(folder: PathLike = ".", *, hooks: Hooks | None = None) -> Initialised:
    """Make a workspace, and a key outside it if there is none. Nothing that exists is overwritten."""
    root, hooks = path_in("folder", folder), hooks_or_defaults(hooks)
    created = create_workspace(root)
    notify_of_key(hooks, created)
    return Initialised(root.resolve(), created.is_new, created.vault.identity.public_keys[0], bool(created.vault.user))


def notify_of_key(hooks: Hooks, created: CreatedWorkspace) -> None:
    opening = "Made a new key in" if created.made_key else "Your key is in"
    hooks.notify(f"{opening} {created.vault.identity.path}. Back it up: nothing sealed can be opened without it.")
