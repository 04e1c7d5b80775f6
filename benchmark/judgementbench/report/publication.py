"""`jb publish`: chooses the entries to publish, tells the user what is left out, and has the site written."""

import json
import shlex
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

from judgementbench.core.arguments import Names, PathLike, checked
from judgementbench.core.config import Config
from judgementbench.core.errors import InputError, suggestion
from judgementbench.core.names import EFFORTS, EffortName
from judgementbench.core.phrases import listed
from judgementbench.core.records import Entry, MetricName, SplitChoice
from judgementbench.core.workspace import CONFIG_FILE
from judgementbench.report.site import Published, write_site
from judgementbench.running.cell_reader import CellReader
from judgementbench.running.prepared_run import tell_of_drafts
from judgementbench.running.served_models import refuse_mixed_entries
from judgementbench.scoring.captions import possible_leaks
from judgementbench.scoring.highlight import highlight_of
from judgementbench.scoring.results import Results, scored
from judgementbench.store.releases import under_todays_suite
from judgementbench.store.session import Session, as_released, open_vault
from judgementbench.store.tasks import Selection, load_tasks
from judgementbench.store.vault import Vault

_MOST_NAMED = 8


@checked
def publish(
    session: Session,
    /,
    folder: PathLike,
    *,
    highlight: str | None = None,
    models: Names = (),
    scaffolds: Names = (),
    allow: Names = (),
    tasks: Names | None = None,
    split: SplitChoice = "dev",
    metric: MetricName = "compressed",
    release: str | None = None,
) -> Published:
    """Writes the site, figures and numbers, unless the scan finds something private in them.

    It publishes the suite's entries. `models` and `scaffolds` choose outright, and with no suite `models` is needed.
    `allow` lists task ids or raters' names that are there by chance.

    `highlight` leads the page with one model, and writes a paragraph about it as summary.md. If `models` names only
    that model, it is published beside the suite, which is how a draft is published.
    """
    path = Path(folder)
    vault = as_released(open_vault(session), release)
    include = _chooser(vault, models, scaffolds, highlight)
    results = scored(session, vault, tasks, split, metric, purpose="publish", include=include)
    refuse_mixed_entries(vault, [graded.task for graded in results.graded_tasks], include)
    _check_chosen(results, [model for model in models if model != highlight], scaffolds)
    if highlight:
        options: dict[str, Collection[str]] = {
            "--model": models,
            "--scaffold": scaffolds,
            "--task": tasks or (),
            "--allow": allow,
            "--release": [release] if release else [],
            "--split": {split} - {"dev"},
            "--metric": {metric} - {"compressed"},
        }
        _refuse_draft(results, highlight, path, options)
    for sentence in possible_leaks(results.notes.values()):
        session.hooks.notify(f"Warning, which is not published: {sentence}")
    # Whatever is published is no draft, and no sentence on the site may tell of a possible leak.
    notes = {entry: replace(each, is_draft=False, possible_leak=None) for entry, each in results.notes.items()}
    results = replace(results, notes=notes)
    highlighted = None if highlight is None else highlight_of(results, highlight)
    _tell_of_entries(session, results, is_chosen=bool(models or scaffolds))
    if release and not (models and scaffolds):
        _warn_of_todays_drafts(session, results, vault.live.workspace.config)
    _tell_how_to_add(session, results, vault, path, is_chosen=bool(models or scaffolds))
    is_whole = tasks is None and split == "dev"
    if release and not (is_whole and metric == "compressed"):
        session.hooks.notify(f'The site does not name release "{release}", whose own scores differ from these.')
        results = replace(results, release=None)
    with_changes = is_whole and results.release == release
    return write_site(session, vault, results, path, allow, with_changes=with_changes, highlight=highlighted)


def _chooser(
    vault: Vault, models: Collection[str], scaffolds: Collection[str], highlight: str | None
) -> Callable[[Entry], bool]:
    """Returns the test of whether to publish an entry. A release that was made with no suite takes today's."""
    config = vault.workspace.config
    if vault.release and not config.suite and vault.live.workspace.config.suite:
        config = under_todays_suite(vault.live, vault.release)
    if not config.suite and not models:
        cells = CellReader(vault).cells(load_tasks(vault, Selection(split="all")))
        scored = {cell.entry for of_task in cells.values() for cell in of_task if cell.scores}
        raise no_suite_error(filter(config.includes, {*scored, *config.blend_entries}))
    if highlight and highlight in models:
        efforts = (EffortName(highlight, effort).name for effort in EFFORTS)
        models = [*models, *(name for name in efforts if config.stands_for(highlight, name))]
    is_chosen = partial(config.includes, models=models, scaffolds=scaffolds)
    if config.suite and highlight and all(config.stands_for(highlight, model) for model in models):
        return lambda entry: is_chosen(entry) or config.includes(entry, scaffolds=scaffolds)
    return is_chosen


def _refuse_draft(results: Results, highlight: str, folder: Path, options: Mapping[str, Collection[str]]) -> None:
    """Raises InputError if the model to highlight is not among those to publish, as it may be confidential."""
    config = results.config
    published, drafts = (
        [entry for entry in entries if config.stands_for(highlight, entry.model)]
        for entries in (results.entries, results.excluded)
    )
    if published or not drafts:
        return
    # A blend is published only with its members.
    models = sorted({model for entry in drafts for model in (entry.model, *results.models_of(entry))})
    named = (highlight if config.effort_name(model).base == highlight else model for model in models)
    chosen = {**options, "--model": dict.fromkeys([*options["--model"], *named])}
    words = [word for option, values in chosen.items() for value in values for word in (option, value)]
    lacking = [model for model in models if not config.suite or model not in config.suite.models]
    lasting = (
        f"\nTo keep it in the benchmark, add to the suite's models: {json.dumps(lacking, ensure_ascii=False)[1:-1]}"
    )
    if set(chosen["--model"]) == set(options["--model"]):
        raise InputError(f"Nothing was published, as {highlight} has no entry under these scaffolds. Use --scaffold.")
    chooser = "--model" if options["--model"] else "the suite"
    command = shlex.join(["jb", "publish", str(folder), "--highlight", highlight, *words])
    raise InputError(
        f"Nothing was published, as {chooser} leaves out {listed(lacking or models)}, and a draft may be confidential. "
        f"To name it in public this once:\n  {command}{lasting if lacking else ''}"
    )


def _check_chosen(results: Results, models: Collection[str], scaffolds: Collection[str]) -> None:
    """Raises InputError if a chosen model or scaffold has no score, so that none is left out in silence."""
    in_stages = {model for entry in results.scored_entries for model in results.notes[entry].other_models}
    own_models = [model for model in models if model not in in_stages]
    for part, names in (("model", own_models), ("scaffold", scaffolds)):
        known = {getattr(entry, part) for entry in (*results.entries, *results.excluded)}
        for name in names:
            if name not in known:
                raise InputError(f'No entry has the {part} "{name}".{suggestion(name, known)} See `jb leaderboard`.')
            if not any(getattr(entry, part) == name for entry in results.scored_entries):
                raise InputError(
                    f'The {part} "{name}" has no scored entry among those chosen. Name both its model and its '
                    "scaffold, for a blend those of its members, and for a compound the models of its stages."
                )


def _tell_of_entries(session: Session, results: Results, *, is_chosen: bool) -> None:
    if results.excluded:
        reason = "Not chosen" if is_chosen else "Drafts"
        session.hooks.notify(f"{reason}, and so left out: {_listed(results.excluded)}.")
    in_suite = [] if is_chosen else results.config.suite_entries
    held_back = [entry for entry in in_suite if results.config.draft_stages(entry)]
    tell_of_drafts(results.config, held_back, session.hooks)
    expected = {*results.entries, *in_suite}.difference(held_back)
    if absent := expected - set(results.scored_entries):
        remedy = "See `jb status`."
        if any(results.config.about(entry.model).retired for entry in absent):
            remedy += " A retired model gets its scores back only if the edit that made them stale is undone."
        session.hooks.notify(f"Warning: left out, with no score to publish: {_listed(absent)}. {remedy}")
    was_run = results.scores.notna().any()
    lacks_a_task = results.scores.loc[:, was_run].isna().any(axis="columns")
    if unfinished := [each for each in results.scored_entries if results.notes[each].gaps or lacks_a_task[str(each)]]:
        session.hooks.notify(f"Warning: published with no score on some tasks: {_listed(unfinished)}. See `jb status`.")
    if suite := results.config.suite:
        most = {entry: max(map(len, notes.repeats.values()), default=0) for entry, notes in results.notes.items()}
        if repeated := [entry for entry, count in most.items() if count > suite.repeats]:
            session.hooks.notify(
                f"These have more repeats than the suite's, and all of them count: {_listed(repeated)}."
            )


def _tell_how_to_add(session: Session, results: Results, vault: Vault, folder: Path, *, is_chosen: bool) -> None:
    """Tells the commands that add what the user would expect on the site: today's suite and the preferred entry."""
    today, published = vault.live.workspace.config, results.scored_entries
    release = ["--release", results.release] if results.release else []
    models = {entry.model for entry in published}
    if release and not is_chosen and (absent := sorted({entry.model for entry in today.suite_entries} - models)):
        command = shlex.join(["jb", "run", *release, *(word for model in absent for word in ("--model", model))])
        session.hooks.notify(f"In today's suite, but not in this release: {listed(absent)}. To add them: {command}")
    for preferred in {today.preferred_entry, vault.workspace.config.preferred_entry} & set(results.excluded):
        chosen = [entry for entry in (*published, preferred) if entry]
        options = {("--model", model) for entry in chosen for model in vault.workspace.config.models_of(entry)}
        options |= {("--scaffold", entry.scaffold) for entry in chosen}
        command = shlex.join(["jb", "publish", str(folder), *release, *chain.from_iterable(sorted(options))])
        session.hooks.notify(
            f"The preferred entry, {preferred}, is left out. To publish it, with any other entry of these models and "
            f"scaffolds: {command}"
        )


def _warn_of_todays_drafts(session: Session, results: Results, today: Config) -> None:
    if drafts := [entry for entry in results.scored_entries if not today.includes(entry)]:
        session.hooks.notify(
            f"Warning: published with the release, though not in today's suite: {_listed(drafts)}. To leave them out, "
            "choose with --model and --scaffold."
        )


def _listed(entries: Iterable[Entry]) -> str:
    return listed(sorted(entries), _MOST_NAMED)


def no_suite_error(entries: Iterable[Entry]) -> InputError:
    """Returns the error for a publication whose models nobody has chosen. It offers a suite of `entries`."""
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
