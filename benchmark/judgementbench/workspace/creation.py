"""`jb init`: makes a workspace. Doing so again adds a missing key or folder, and overwrites nothing."""

from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from judgementbench.core.arguments import PathLike, checked
from judgementbench.core.errors import InputError
from judgementbench.core.files import write_files
from judgementbench.core.hooks import Hooks, hooks_or_defaults
from judgementbench.core.results import Result
from judgementbench.core.workspace import CONFIG_FILE, FOLDERS, Workspace
from judgementbench.scaffolds.library import ScaffoldLibrary
from judgementbench.store.git import protect_workspace
from judgementbench.store.keys import KEYS_FILE, Identity, KeyList, Member, create_identity, identity_path
from judgementbench.store.vault import Vault


@dataclass(frozen=True)
class CreatedWorkspace:
    vault: Vault
    is_new: bool
    made_key: bool


def create_workspace(root: Path, config: str | None = None) -> CreatedWorkspace:
    """Makes whatever a workspace lacks. `config` is the text of `judgementbench.toml`, if not the usual one."""
    key_file = identity_path()
    if key_file.resolve().is_relative_to(root.resolve()):
        raise InputError(
            f"The key, {key_file}, would lie inside the workspace and could be shared along with it. "
            "Choose another folder, or set JB_IDENTITY to a file elsewhere."
        )
    is_new = not (root / CONFIG_FILE).exists()
    made_key = create_identity(key_file)
    identity = Identity.load(key_file)
    for folder in FOLDERS:
        (root / folder).mkdir(parents=True, exist_ok=True)
    protect_workspace(root)
    if not (root / KEYS_FILE).exists():
        owner = Member(name="owner", public_key=identity.public_keys[0])
        write_files({root / KEYS_FILE: KeyList(keys=(owner,)).encode()})
    if is_new:
        template = files(__package__).joinpath("template.toml").read_bytes()
        write_files({root / CONFIG_FILE: config.encode() if config else template})
    workspace = Workspace.at(root)
    if is_new:
        library = ScaffoldLibrary(workspace)
        library.pin(library.names)
    return CreatedWorkspace(Vault(workspace, identity), is_new, made_key)


@dataclass(frozen=True)
class Initialised(Result):
    folder: Path
    is_new: bool
    public_key: str
    has_access: bool
    """False if the workspace was there already, and does not list the user's key."""


@checked
def init(folder: PathLike = ".", *, hooks: Hooks | None = None) -> Initialised:
    """Makes a workspace, and a key outside it if there is none. Nothing that exists is overwritten."""
    root, hooks = Path(folder), hooks_or_defaults(hooks)
    created = create_workspace(root)
    notify_of_key(hooks, created)
    return Initialised(root.resolve(), created.is_new, created.vault.identity.public_keys[0], bool(created.vault.user))


def notify_of_key(hooks: Hooks, created: CreatedWorkspace) -> None:
    opening = "Made a new key in" if created.made_key else "Your key is in"
    hooks.notify(f"{opening} {created.vault.identity.path}. Back it up: nothing sealed can be opened without it.")
