"""Chooses the entries and tasks of a run on the benchmark, from what the user names and, for the rest, the suite."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import product, starmap

from judgementbench.core.arguments import Names
from judgementbench.core.config import Config
from judgementbench.core.errors import InputError, suggestion
from judgementbench.core.names import CONTROLS, EffortName
from judgementbench.core.phrases import listed
from judgementbench.core.records import CellStatus, Entry, SplitChoice, Task
from judgementbench.core.workspace import CONFIG_FILE
from judgementbench.running.cells import BROKEN_SCAFFOLD, not_run
from judgementbench.running.job import Job, describe_idle, takes_part
from judgementbench.scaffolds.guidance import LOCKED
from judgementbench.scaffolds.library import ScaffoldLibrary
from judgementbench.scaffolds.versions import earlier_version_fault
from judgementbench.store.session import Session, selection_of
from judgementbench.store.tasks import IMPORTED_SCORES, Selection, load_tasks
from judgementbench.store.vault import Vault


def judging_job(
    session: Session,
    vault: Vault,
    models: Names | None,
    scaffolds: Names | None,
    tasks: Names | None,
    split: SplitChoice,
    repeats: int | None,
    efforts: Collection[str] = (),
) -> tuple[Job, list[CellStatus]]:
    """Returns the job of judging the benchmark's tasks, and the cells left out as their scaffolds cannot be loaded.

    `models`, `scaffolds` and `repeats` default to the suite's. With no suite, a run is `plain`, once. Each of
    `models` is run at each of `efforts`.
    """
    config, library = vault.workspace.config, ScaffoldLibrary.of(vault)
    if repeats is None:
        repeats = config.suite.repeats if config.suite else 1
    whole = [Entry.parse(name) for name in models or () if _is_an_entry(config, library, name)]
    others = None if models is None else [name for name in models if name not in map(str, whole)]
    if efforts:
        if others is None:
            raise InputError("--effort has no model to go with. Name one with --model.")
        whole = [Entry(name, entry.scaffold) for entry in whole for name in _at_efforts(config, entry.model, efforts)]
        others = [name for model in others for name in _at_efforts(config, model, efforts)]
    paired, broken = _paired(config, others, scaffolds), list[Entry]()
    if scaffolds and not paired:
        raise InputError("--scaffold has no model to go with. Name one with --model NAME, with no @SCAFFOLD after it.")
    if config.suite and scaffolds is None and paired:
        paired, broken = _usable(session, vault, library, paired)
    entries = _taking_part(session, library, _not_retired(session, config, [*whole, *paired]))
    chosen = [(entry.model, library.get(entry.scaffold)) for entry in entries]
    job = Job.of(vault, chosen, _tasks(vault, selection_of(tasks, split)))
    broken = [entry for entry in broken if not config.is_retired(entry)]
    skipped = [replace(cell, cause=BROKEN_SCAFFOLD) for cell in not_run((), broken, job.tasks, repeats)]
    names = tuple(dict.fromkeys(entry.scaffold for entry in entries))
    return replace(job, repeats=repeats, scaffolds=names, library=library), skipped


def _is_an_entry(config: Config, library: ScaffoldLibrary, name: str) -> bool:
    """Returns whether a name is `MODEL@SCAFFOLD`, even with its scaffold misspelt. A model's name may hold an @ too."""
    model, _, scaffold = name.rpartition("@")
    is_scaffold = scaffold in library or suggestion(library.base_of(scaffold), library.names)
    return bool(model and is_scaffold) and name not in config.models


def _at_efforts(config: Config, model: str, efforts: Collection[str]) -> list[str]:
    """Returns a model's name at each effort. A control has none, and is run as it is."""
    if model in CONTROLS:
        return [model]
    if not config.takes_efforts(model):
        raise InputError(f"{model} is not called from here, so it takes no --effort.")
    if (asked := config.about(model).asked_effort) and model != config.model_id(model):
        raise InputError(
            f"{model} has an effort already ({asked}). Give --effort with --model {config.model_id(model)}."
        )
    return [EffortName(model, effort).name for effort in dict.fromkeys(efforts)]


def _paired(config: Config, models: Collection[str] | None, scaffolds: Collection[str] | None) -> list[Entry]:
    """Returns the entries that these names stand for.

    With only one of the two lists, a name stands for its entries in the suite. One that has none there is paired with
    the suite's other list.
    """
    suite, in_suite = config.suite, config.suite_entries
    if models is not None and (scaffolds is not None or suite is None):
        return list(starmap(Entry, product(models, scaffolds or ["plain"])))
    if suite is None:
        raise InputError(f"A model must be named with --model, unless {CONFIG_FILE} has a [suite].")
    entries: list[Entry] = []
    for model in models or ():
        its_own = [entry for entry in in_suite if entry.model == model]
        entries += its_own or [Entry(model, scaffold) for scaffold in suite.scaffolds]
    for scaffold in scaffolds or ():
        its_own = [entry for entry in in_suite if entry.scaffold == scaffold]
        entries += its_own or [entry for model in suite.models if not (entry := Entry(model, scaffold)).is_blend]
    return in_suite if models is None and scaffolds is None else entries


def _not_retired(session: Session, config: Config, entries: Sequence[Entry]) -> list[Entry]:
    if not entries:
        raise InputError("Name at least one model and one scaffold.")
    models = dict.fromkeys(model for entry in entries for model in config.models_of(entry))
    left = [entry for entry in entries if not config.is_retired(entry)]
    if retired := [model for model in models if config.about(model).retired]:
        if not left:
            raise InputError(f"There is no model to run. Retired in {CONFIG_FILE}: {listed(retired)}.")
        session.hooks.notify(f"Retired, and so not called: {listed(retired)}.")
    return left


def _taking_part(session: Session, library: ScaffoldLibrary, entries: Sequence[Entry]) -> list[Entry]:
    """Leaves out the entries whose model is in no stage of their scaffold, if that scaffold has others."""
    idle = [entry for entry in entries if not takes_part(entry, library.get(entry.scaffold))]
    left = [entry for entry in entries if entry not in idle]
    for entry in idle:
        if not any(other.scaffold == entry.scaffold and not other.is_control for other in left):
            raise InputError(describe_idle(entry, library.get(entry.scaffold)))
    if idle:
        session.hooks.notify(f"Left out, as the model is in no stage of the scaffold: {listed(idle)}.")
    return left


def _usable(
    session: Session, vault: Vault, library: ScaffoldLibrary, entries: Sequence[Entry]
) -> tuple[list[Entry], list[Entry]]:
    """Returns the entries whose scaffolds, from the suite, can be run, and the broken ones. An import is neither."""
    imported = cache(partial(_imported_scaffolds, vault))
    usable, faults = [], {}
    for name in dict.fromkeys(entry.scaffold for entry in entries):
        fault = library.fault(name) or earlier_version_fault(library, [name], "the suite")
        # The built-ins that take a rubric or a lesson are newer than some imported scores of the same names.
        is_foreign = name not in library or (library.is_guided(name) and not library.is_pinned(name))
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
    broken = [entry for entry in entries if entry.scaffold in faults]
    return [entry for entry in entries if entry.scaffold in usable], broken


def _imported_scaffolds(vault: Vault) -> set[str]:
    paths = IMPORTED_SCORES.paths(vault)
    return {cell.entry.scaffold for path in paths for cell in IMPORTED_SCORES.open(vault, path).cells}


def _tasks(vault: Vault, selection: Selection) -> list[Task]:
    tasks = [task for task in load_tasks(vault, selection) if task.items]
    if retired := next((task.id for task in tasks if task.retired), None):
        raise InputError(f'Task "{retired}" is retired. To put it back: jb task retire {retired} --undo')
    if not tasks:
        raise InputError("There is no task with items to judge. See `jb task list` and `jb import --help`.")
    return tasks
