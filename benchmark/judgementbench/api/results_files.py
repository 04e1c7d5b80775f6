"""The part of an import that is about the results of exported calls."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from judgementbench.api.session import Session
from judgementbench.core.errors import InputError
from judgementbench.core.phrases import listed
from judgementbench.grading.saves import SAVE_SUFFIX
from judgementbench.providers.call_files.lines import content_of
from judgementbench.runner.deferred.importing import ImportedResults, SkippedLine, import_results
from judgementbench.store import Vault
from judgementbench.tables.grid import SUFFIXES

_MOST_LINES_NAMED = 10


def split_off_results(paths: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """The files of results, and the other paths. A folder may hold the calls too, which are passed over."""
    results: list[Path] = []
    others: list[Path] = []
    for path in paths:
        files = sorted(filter(Path.is_file, path.glob("[!.]*") if path.is_dir() else [path]))
        contents = {file: content_of(file) for file in files}
        if contents.get(path) == "calls":
            raise InputError(f"{path} holds calls, and not their results. Import the file that answers them.")
        if found := [file for file in files if contents[file] == "results"]:
            results += found
            others += (file for file in files if not contents[file] and {*SUFFIXES, SAVE_SUFFIX} & {*file.suffixes})
        else:
            others.append(path)
    return results, others


def seal_results(session: Session, vault: Vault, paths: Sequence[Path]) -> ImportedResults:
    imported = import_results(vault, paths, session.hooks.notify)
    for problem in _describe(imported.skipped):
        session.hooks.notify(f"Warning: {problem}")
    for model, served in sorted(imported.other_names):
        session.hooks.notify(f"The replies for {model} are from {served}. No other model's will be taken for it.")
    return imported


def _describe(skipped: Sequence[SkippedLine]) -> Iterator[str]:
    groups = defaultdict(list)
    for line in skipped:
        groups[line.file, line.reason].append(line.line)
    for (file, reason), numbers in groups.items():
        noun = "line" if len(numbers) == 1 else "lines"
        yield f"{file}, {noun} {listed(numbers, _MOST_LINES_NAMED)}: left out, as {reason}."
