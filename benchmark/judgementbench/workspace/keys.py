"""`jb key`: lists and changes who can open what."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Annotated

from judgementbench.core.arguments import NameOrPath, checked, one_or_more
from judgementbench.core.errors import InputError, suggestion
from judgementbench.core.files import PARTIAL_SUFFIX
from judgementbench.core.records import Part
from judgementbench.core.results import Result
from judgementbench.store.git import conflicted_copies, stray_bundles
from judgementbench.store.keys import (
    BUNDLE_FOLDERS,
    PARTS,
    UNFINISHED_FLAG,
    KeyList,
    Member,
    bundle_paths,
    cache_paths,
    read_public_key,
)
from judgementbench.store.session import Session, open_vault
from judgementbench.store.task_names import holdout_marker
from judgementbench.store.tasks import EVERY_TASK, load_tasks
from judgementbench.store.transaction import transaction
from judgementbench.store.vault import Vault


@dataclass(frozen=True)
class ListedKey:
    name: str
    public_key: str
    access: Sequence[Part]
    you: bool


@dataclass(frozen=True)
class Keys(Result):
    keys: Sequence[ListedKey]


@dataclass(frozen=True)
class Resealed(Result):
    bundles: int


@dataclass(frozen=True)
class AddedKey(Resealed):
    access: Sequence[Part]
    lost: Sequence[Part]
    """What the person had before, and no longer has."""


def key_list(session: Session, /) -> Keys:
    """Returns each person's key and access."""
    vault = open_vault(session)
    own = vault.identity.public_keys
    return Keys([ListedKey(key.name, key.public_key, key.access, key.public_key in own) for key in vault.keys.keys])


@checked
def key_add(
    session: Session,
    /,
    name: str,
    public_key: NameOrPath,
    *,
    access: Annotated[Collection[str], one_or_more(Part)] = (),
) -> AddedKey:
    """Gives a person access, or replaces theirs. Everyone has "tasks"; `access` may add "gold" and "holdout"."""
    if not name or name != name.strip() or not name.isprintable():
        raise InputError("A key's name must be one line of text, with no space around it.")
    vault = open_vault(session)
    before = next((key.access for key in vault.keys.keys if key.name == name), ())
    after = tuple(part for part in PARTS if part in access or part == "tasks")
    added = Member(name=name, public_key=read_public_key(str(public_key)), access=after)

    def with_key(keys: Sequence[Member]) -> list[Member]:
        for other in keys:
            if (other.name == name) != (other.public_key == added.public_key):
                raise InputError(f'"{other.name}" already has that name or that key. Each person has one of each.')
        return [*(other for other in keys if other.name != name), added]

    return AddedKey(_change_keys(vault, with_key), after, [part for part in before if part not in after])


@checked
def key_remove(session: Session, /, name: str) -> Resealed:
    """Removes a person, and seals everything again. Copies that they already have stay readable to them."""

    def without_key(keys: Sequence[Member]) -> list[Member]:
        names = [key.name for key in keys]
        if name not in names:
            raise InputError(f'There is no key "{name}".{suggestion(name, names)} See `jb key list`.')
        if names == [name]:
            raise InputError("The last key cannot be removed: nobody could open the workspace again.")
        return [key for key in keys if key.name != name]

    return Resealed(_change_keys(open_vault(session), without_key))


def key_reseal(session: Session, /) -> Resealed:
    """Seals everything again to the listed keys, as after an interruption or a merge."""
    return Resealed(_change_keys(open_vault(session), list))


def _change_keys(vault: Vault, changed: Callable[[Sequence[Member]], list[Member]]) -> int:
    """Changes the list of keys, and seals every bundle to the new list. Returns the number of bundles."""
    root = vault.workspace.root
    with transaction(vault) as change:
        keys = changed(vault.keys.keys)
        vault.require(PARTS, "change who has access")
        if not any(key.public_key in vault.identity.public_keys and set(key.access) == set(PARTS) for key in keys):
            raise InputError("You cannot remove or narrow your own key. Ask someone else who has full access to do it.")
        if stray_bundles(root):
            raise InputError("\n".join(["No key was changed.", *conflicted_copies(root)]))
        paths = bundle_paths(root)
        # The old keys can still decrypt a partial file that a killed write left behind.
        leftovers = [path for folder in BUNDLE_FOLDERS for path in (root / folder).rglob(f"*{PARTIAL_SUFFIX}")]
        change.set_keys(KeyList(keys=tuple(keys)))
        # A stray holdout marker on a dev task would seal its files to too few keys, so it is removed.
        for task in load_tasks(vault, EVERY_TASK):
            if task.split == "dev" and holdout_marker(vault, task.id).exists():
                change.set_split(task)
        change.reseal(paths)
        change.delete([*leftovers, root / UNFINISHED_FLAG])
    # A run does not wait for the edit lock, so it may have sealed files to the old keys meanwhile.
    with transaction(vault) as catching_up:
        catching_up.reseal(path for path in bundle_paths(root) if path not in change)
        catching_up.delete(cache_paths(root))
    return len(paths)
