"""Who can open what."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from judgementbench.api.arguments import Names, check_choice, check_name, names_in
from judgementbench.api.session import Session, open_vault
from judgementbench.core.errors import InputError
from judgementbench.core.result import Result
from judgementbench.store.access import Part
from judgementbench.store.sharing import add_key, remove_key, reseal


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
    """Each person's key and access."""
    vault = open_vault(session)
    own = vault.identity.public_keys
    return Keys([ListedKey(key.name, key.public_key, key.access, key.public_key in own) for key in vault.keys.keys])


def key_add(session: Session, /, name: str, public_key: str, *, access: Names = ()) -> AddedKey:
    """Give a person access, or replace what they have. Everyone has "tasks"; `access` may add "gold" and "holdout"."""
    if not isinstance(name, str) or not name or name != name.strip() or not name.isprintable():
        raise InputError("A key's name must be one line of text, with no space around it.")
    parts = names_in("access", access)
    for part in parts:
        check_choice("access", part, Part)
    vault = open_vault(session)
    before = next((key.access for key in vault.keys.keys if key.name == name), ())
    bundles = add_key(vault, name, str(public_key), cast(Sequence[Part], parts))
    after = next(key.access for key in vault.keys.keys if key.name == name)
    return AddedKey(bundles, after, [part for part in before if part not in after])


def key_remove(session: Session, /, name: str) -> Resealed:
    """Remove a person, and seal everything again. Copies that they already have stay readable to them."""
    check_name("name", name)
    return Resealed(remove_key(open_vault(session), name))


def key_reseal(session: Session, /) -> Resealed:
    """Seal everything again to the listed keys, as after an interruption or a merge."""
    return Resealed(reseal(open_vault(session)))
