"""What a run takes from the suite, when it is not told."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial

from judgementbench.api.arguments import Names, check_count, names_in
from judgementbench.api.session import Session
from judgementbench.core.config import Config
from judgementbench.core.errors import InputError
from judgementbench.core.kinds import ModelKind
from judgementbench.core.phrases import listed
from judgementbench.core.records import Entry
from judgementbench.core.workspace import CONFIG_FILE
from judgementbench.scaffolds import ScaffoldLibrary
from judgementbench.scaffolds.lessons import LOCKED
from judgementbench.scaffolds.versions import earlier_version_fault
from judgementbench.store import Vault
from judgementbench.store.imported_scores import IMPORTED_SCORES


@dataclass(frozen=True)
class RunChoice:
    models: Sequence[str]
    scaffolds: Sequence[str]
    repeats: int
    unusable_scaffolds: Sequence[str] = ()
    """Those of the suite that cannot be loaded. The rest are run without them."""


def choose(
    session: Session, vault: Vault, models: Names | None, scaffolds: Names | None, repeats: int | None
) -> RunChoice:
    """Fills in each argument that is None from the suite. With no suite, a run is `plain`, once."""
    config = vault.workspace.config
    if repeats is None:
        repeats = config.suite.repeats if config.suite else 1
    check_count("repeats", repeats, 1000)
    chosen = _models(session, config, models)
    if config.suite and scaffolds is None:
        usable, unusable = _usable(session, vault, config.suite.scaffolds)
        return RunChoice(chosen, usable, repeats, unusable)
    if not (named := names_in("scaffolds", "plain" if scaffolds is None else scaffolds)):
        raise InputError("Name at least one model and one scaffold.")
    return RunChoice(chosen, named, int(repeats))


def no_suite_error(entries: Iterable[Entry]) -> InputError:
    """For a publication that nobody has chosen the models of. It offers a suite of these entries."""
    known = sorted(entries)
    if not known:
        return InputError("No entry has a score, so there is nothing to publish. See `jb status`.")
    models = list(dict.fromkeys(entry.model for entry in known))
    scaffolds = sorted({entry.scaffold for entry in known if not entry.is_blend})
    return InputError(
        "Nothing was published, as no suite says which models may be named in public. Name each with --model, or add "
        f"this to the end of {CONFIG_FILE}, less any model that is confidential:\n\n[suite]\n"
        f"models = {json.dumps(models, ensure_ascii=False)}\nscaffolds = {json.dumps(scaffolds, ensure_ascii=False)}"
    )


def _models(session: Session, config: Config, models: Names | None) -> list[str]:
    if models is not None:
        names = list(names_in("models", models))
    elif config.suite:
        names = [name for name in config.suite.models if ModelKind.of(name) is not ModelKind.BLEND]
    else:
        raise InputError(f"A model must be named with --model, unless {CONFIG_FILE} has a [suite].")
    if not names:
        raise InputError("Name at least one model and one scaffold.")
    if retired := [name for name in names if config.about(name).retired]:
        if retired == names:
            raise InputError(f"There is no model to run. Retired in {CONFIG_FILE}: {listed(retired)}.")
        session.hooks.notify(f"Retired, and so not called: {listed(retired)}.")
    return [name for name in names if name not in retired]


def _usable(session: Session, vault: Vault, scaffolds: Sequence[str]) -> tuple[list[str], list[str]]:
    """Those that can be run, and those that should be but cannot. One whose scores were imported is neither."""
    library, imported = ScaffoldLibrary.of(vault), cache(partial(_imported_scaffolds, vault))
    usable, faults = [], {}
    for name in scaffolds:
        fault = library.fault(name) or earlier_version_fault(library, [name], "the suite")
        # The built-ins that take a rubric or a lesson are newer than some imported scores of the same names.
        is_foreign = name not in library or (library.guidance(name).names and not library.is_pinned(name))
        if is_foreign and name in imported():
            continue
        if fault:
            faults[name] = fault
        elif library.is_locked(name):
            session.hooks.notify(f'The suite\'s scaffold "{name}" is left out, as {LOCKED.reason}.')
        else:
            usable.append(name)
    if not usable:
        raise InputError(" ".join(faults.values()) or "None of the suite's scaffolds can be run here.")
    for name, fault in faults.items():
        session.hooks.notify(f'Warning: the suite\'s scaffold "{name}" is left out. {fault}')
    return usable, list(faults)


def _imported_scaffolds(vault: Vault) -> set[str]:
    paths = IMPORTED_SCORES.paths(vault)
    return {cell.entry.scaffold for path in paths for cell in IMPORTED_SCORES.open(vault, path).cells}
