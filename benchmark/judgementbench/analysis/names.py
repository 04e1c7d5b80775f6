"""The entries and scaffolds that a user's words name."""

from collections.abc import Sequence

from judgementbench.analysis.results import Results
from judgementbench.core.errors import InputError, suggestion
from judgementbench.core.records import Entry


def find_entry(results: Results, name: str) -> Entry:
    """The entry written `MODEL@SCAFFOLD`. A model's name will do if it has only one."""
    matches = _matches(results, name)
    if len(matches) > 1:
        raise InputError(f'"{name}" could be {" or ".join(map(str, matches))}. Say which.')
    if not matches:
        names = map(str, results.entries)
        raise InputError(f'There is no entry "{name}".{suggestion(name, names)} See `jb leaderboard`.')
    return matches[0]


def is_scaffold(results: Results, name: str) -> bool:
    """A model of the same name comes first."""
    return not _matches(results, name) and any(entry.scaffold == name for entry in results.entries)


def check_scaffold(results: Results, name: str) -> None:
    scaffolds = {entry.scaffold for entry in results.entries}
    if name not in scaffolds:
        raise InputError(f'No entry uses the scaffold "{name}".{suggestion(name, scaffolds)} See `jb status`.')


def two_scaffolds(results: Results, names: Sequence[str]) -> tuple[str, str]:
    """For names of which one at least is a scaffold's."""
    if len(names) != 2 or any(_matches(results, name) for name in names):
        raise InputError("A scaffold goes with one other scaffold. Name two, or only entries, written MODEL@SCAFFOLD.")
    for name in names:
        check_scaffold(results, name)
    if names[0] == names[1]:
        raise InputError(f"{names[0]} is named twice. Name different scaffolds.")
    return names[0], names[1]


def _matches(results: Results, name: str) -> list[Entry]:
    return [entry for entry in results.entries if name in (str(entry), entry.model)]
