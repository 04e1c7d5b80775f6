"""What a run takes from the suite, when it is not told."""

from collections.abc import Sequence
from dataclasses import dataclass

from judgementbench.api.arguments import ArgumentError, Names, check_count, names_in
from judgementbench.api.session import Session
from judgementbench.core.config import Config
from judgementbench.core.errors import InputError
from judgementbench.core.kinds import ModelKind
from judgementbench.core.phrases import listed
from judgementbench.core.workspace import CONFIG_FILE
from judgementbench.scaffolds import ScaffoldLibrary
from judgementbench.store import Vault
from judgementbench.store.imported_scores import IMPORTED_SCORES

_EARLIER_VERSION = "An earlier version cannot be in the suite, as its name shifts with each edit. Restore it first."


class _DefaultName(str):
    """Equal to the name, but told from it by identity."""


class _DefaultCount(int):
    """Equal to the count, but told from it by identity."""


# These are the defaults that callers have always seen. With a suite, they stand for what it says.
DEFAULT_SCAFFOLDS: str = _DefaultName("plain")
DEFAULT_REPEATS: int = _DefaultCount(1)


@dataclass(frozen=True)
class RunChoice:
    models: Sequence[str]
    scaffolds: Sequence[str]
    repeats: int
    unusable_scaffolds: Sequence[str] = ()
    """Those of the suite that cannot be loaded. The rest are run without them."""


def choose(session: Session, vault: Vault, models: Names | None, scaffolds: Names, repeats: int) -> RunChoice:
    check_count("repeats", repeats, 1000)
    config = vault.workspace.config
    if config.suite and repeats is DEFAULT_REPEATS:
        repeats = config.suite.repeats
    chosen = _models(session, config, models)
    if config.suite and scaffolds is DEFAULT_SCAFFOLDS:
        usable, unusable = _usable(session, vault, config.suite.scaffolds)
        return RunChoice(chosen, usable, repeats, unusable)
    if not (named := names_in("scaffolds", scaffolds)):
        raise InputError("Name at least one model and one scaffold.")
    return RunChoice(chosen, named, int(repeats))


def _models(session: Session, config: Config, models: Names | None) -> list[str]:
    if models is not None:
        names = list(names_in("models", models))
    elif config.suite:
        names = [name for name in config.suite.models if ModelKind.of(name) is not ModelKind.BLEND]
    else:
        raise ArgumentError(f"A model must be named with --model, unless {CONFIG_FILE} has a [suite].")
    if not names:
        raise InputError("Name at least one model and one scaffold.")
    if retired := [name for name in names if config.about(name).retired]:
        if retired == names:
            raise InputError(f"There is no model to run. Retired in {CONFIG_FILE}: {listed(retired)}.")
        session.hooks.notify(f"Retired, and so not called: {listed(retired)}.")
    return [name for name in names if name not in retired]


def _usable(session: Session, vault: Vault, scaffolds: Sequence[str]) -> tuple[list[str], list[str]]:
    """Those that can be run, and those that should be but cannot. One whose scores were imported is neither."""
    library = ScaffoldLibrary.of(vault)
    faults = {name: fault for name in scaffolds if (fault := library.fault(name))}
    faults |= {name: _EARLIER_VERSION for name in scaffolds if library.is_earlier(name)}
    usable = [name for name in scaffolds if name not in faults]
    if not usable:
        raise InputError(" ".join(faults.values()))
    imported = _imported_scaffolds(vault) if faults else set()
    unusable = [name for name in faults if name in library or name not in imported]
    for name in unusable:
        session.hooks.notify(f'Warning: the suite\'s scaffold "{name}" is left out. {faults[name]}')
    return usable, unusable


def _imported_scaffolds(vault: Vault) -> set[str]:
    paths = IMPORTED_SCORES.paths(vault)
    return {cell.entry.scaffold for path in paths for cell in IMPORTED_SCORES.open(vault, path).cells}
