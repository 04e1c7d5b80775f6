"""Changing who can open what."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from judgementbench.core.errors import InputError, suggestion
from judgementbench.core.files import write_files
from judgementbench.store import Vault
from judgementbench.store.access import CACHE, PARTS, Part, bundle_paths
from judgementbench.store.keys import KeyList, Member, read_public_key
from judgementbench.store.tasks import EVERY_TASK, load_tasks, mark_split


def add_key(vault: Vault, name: str, public_key: str, access: Collection[Part]) -> int:
    """Give a person access, or change what they have. Returns the number of bundles sealed again."""
    parts = tuple(part for part in PARTS if part in access or part == "tasks")
    key = Member(name=name, public_key=read_public_key(public_key), access=parts)
    with vault.workspace.lock("edit"):
        for other in vault.keys.keys:
            if (other.name == name) != (other.public_key == key.public_key):
                raise InputError(f'"{other.name}" already has that name or that key. Each person has one of each.')
        return _replace_keys(vault, [*(other for other in vault.keys.keys if other.name != name), key])


def remove_key(vault: Vault, name: str) -> int:
    """Repeating an interrupted removal finishes it."""
    with vault.workspace.lock("edit"):
        names = [key.name for key in vault.keys.keys]
        if name not in names and not is_unfinished(vault):
            raise InputError(f'There is no key "{name}".{suggestion(name, names)} See `jb key list`.')
        if names == [name]:
            raise InputError("The last key cannot be removed: nobody could open the workspace again.")
        return _replace_keys(vault, [key for key in vault.keys.keys if key.name != name])


def reseal(vault: Vault) -> int:
    """Seal everything to the keys now listed, as after an interruption or a merge."""
    with vault.workspace.lock("edit"):
        return _replace_keys(vault, list(vault.keys.keys))


def is_unfinished(vault: Vault) -> bool:
    """Whether a change of access was interrupted, so that some bundles may still open to the old keys."""
    return _flag(vault).exists()


@contextmanager
def changing_access(vault: Vault) -> Iterator[None]:
    """Leave a flag on the disk unless the block finishes, or if an earlier one is there."""
    was_unfinished = is_unfinished(vault)
    write_files({_flag(vault): b"A change of access is unfinished. Run `jb key reseal`.\n"})
    for cached in (vault.workspace.root / CACHE).rglob("*.age"):
        cached.unlink(missing_ok=True)
    yield
    if not was_unfinished:
        _flag(vault).unlink()


def _replace_keys(vault: Vault, keys: list[Member]) -> int:
    vault.require(PARTS, "change who has access")
    if not any(key.public_key in vault.identity.public_keys and set(key.access) == set(PARTS) for key in keys):
        raise InputError("You cannot remove or narrow your own key. Ask someone else who has full access to do it.")
    paths = bundle_paths(vault.workspace.root)
    # A damaged bundle is better found now than half-way through.
    for path in paths:
        vault.decrypt(path)
    tasks = load_tasks(vault, EVERY_TASK)
    with changing_access(vault):
        KeyList(keys=tuple(keys)).save(vault.workspace.root)
        for task in tasks:
            mark_split(vault, task)
        vault.reseal(bundle_paths(vault.workspace.root))
    _flag(vault).unlink(missing_ok=True)
    return len(paths)


def _flag(vault: Vault) -> Path:
    return vault.workspace.root / "keys.unfinished"
