"""Changing who can open what."""

from collections.abc import Callable, Collection, Sequence

from judgementbench.core.errors import InputError, suggestion
from judgementbench.core.files import PARTIAL_SUFFIX
from judgementbench.store import Vault
from judgementbench.store.access import (
    BUNDLE_FOLDERS,
    PARTS,
    UNFINISHED_FLAG,
    Part,
    bundle_paths,
    cache_paths,
)
from judgementbench.store.conflicts import conflicted_copies, stray_bundles
from judgementbench.store.keys import KeyList, Member, read_public_key
from judgementbench.store.task_names import holdout_marker
from judgementbench.store.tasks import EVERY_TASK, load_tasks
from judgementbench.store.transaction import transaction


def add_key(vault: Vault, name: str, public_key: str, access: Collection[Part]) -> int:
    """Give a person access, or change what they have. Returns the number of bundles sealed again."""
    parts = tuple(part for part in PARTS if part in access or part == "tasks")
    key = Member(name=name, public_key=read_public_key(public_key), access=parts)

    def with_key(keys: Sequence[Member]) -> list[Member]:
        for other in keys:
            if (other.name == name) != (other.public_key == key.public_key):
                raise InputError(f'"{other.name}" already has that name or that key. Each person has one of each.')
        return [*(other for other in keys if other.name != name), key]

    return _change_keys(vault, with_key)


def remove_key(vault: Vault, name: str) -> int:
    def without_key(keys: Sequence[Member]) -> list[Member]:
        names = [key.name for key in keys]
        if name not in names:
            raise InputError(f'There is no key "{name}".{suggestion(name, names)} See `jb key list`.')
        if names == [name]:
            raise InputError("The last key cannot be removed: nobody could open the workspace again.")
        return [key for key in keys if key.name != name]

    return _change_keys(vault, without_key)


def reseal(vault: Vault) -> int:
    """Seal everything to the keys now listed, as after a merge."""
    return _change_keys(vault, list)


def _change_keys(vault: Vault, changed: Callable[[Sequence[Member]], list[Member]]) -> int:
    root = vault.workspace.root
    with transaction(vault) as change:
        keys = changed(vault.keys.keys)
        vault.require(PARTS, "change who has access")
        if not any(key.public_key in vault.identity.public_keys and set(key.access) == set(PARTS) for key in keys):
            raise InputError("You cannot remove or narrow your own key. Ask someone else who has full access to do it.")
        if stray_bundles(root):
            raise InputError("\n".join(["No key was changed.", *conflicted_copies(root)]))
        paths = bundle_paths(root)
        # What a killed write left behind opens to the old keys.
        leftovers = [path for folder in BUNDLE_FOLDERS for path in (root / folder).rglob(f"*{PARTIAL_SUFFIX}")]
        change.set_keys(KeyList(keys=tuple(keys)))
        for task in load_tasks(vault, EVERY_TASK):
            if task.split == "dev" and holdout_marker(vault, task.id).exists():
                change.set_split(task)
        change.reseal(paths)
        change.delete([*leftovers, root / UNFINISHED_FLAG])
    # A run takes no turn with transactions, and sealed to the old keys until this one was committed.
    with transaction(vault) as catching_up:
        catching_up.reseal(path for path in bundle_paths(root) if path not in change)
        catching_up.delete(cache_paths(root))
    return len(paths)
