"""The last look at a publication, against everything private in the workspace."""

import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from judgementbench.core.errors import InputError
from judgementbench.core.kinds import LEARNING_ID
from judgementbench.core.records import Reply, Task
from judgementbench.store import Vault
from judgementbench.store.gold import load_gold
from judgementbench.store.journal import open_journals
from judgementbench.store.leak_scan import CheckResult, scan_folder
from judgementbench.store.lessons import load_lessons
from judgementbench.store.releases import released_wordings
from judgementbench.store.tasks import EVERY_TASK, load_tasks
from judgementbench.store.text_index import TextIndex, task_index

MIN_NAME_LENGTH = 3
"""An id such as "7" or "A" would match by chance, and gives nothing away."""
_MOST_PROBLEMS_SHOWN = 8


def refuse_leaks(
    vault: Vault,
    files: Mapping[str, str],
    typed: Mapping[str, str],
    folder: Path,
    allowed_names: Collection[str],
    replaced: Collection[str] = (),
) -> None:
    """`typed` holds each string in `files` that a user chose, with where it comes from.

    What `folder` already holds is searched too, apart from the files that are about to be `replaced`.
    """
    tasks, already_there = load_tasks(vault, EVERY_TASK), CheckResult()
    private = task_index([*tasks, *released_wordings(vault)], vault.workspace.config.rubric, load_lessons(vault))
    scan_folder(folder, private, already_there, {folder / name for name in replaced})
    problems = [
        *private_names_in(typed, vault, tasks, allowed_names),
        *private_text_in(files, private, vault, tasks),
        *already_there.problems,
    ]
    if problems:
        listed = "".join(f"\n  {problem}" for problem in problems[:_MOST_PROBLEMS_SHOWN])
        raise InputError(f"Nothing was published. Check the wording and the names that you chose.{listed}")


def private_text_in(files: Mapping[str, str], private: TextIndex, vault: Vault, tasks: list[Task]) -> Iterator[str]:
    """A sentence for each file that shows a prompt, an item or a reply."""
    published = TextIndex()
    for name, text in files.items():
        published.add(text, name)
        yield from (f"{name} would hold text of {label}." for label in private.find_in(text)[:1])
    # Replies are many and the publication is small, so it is they that are searched for it.
    subjects = {task.id: f'about task "{task.id}"' for task in tasks} | {LEARNING_ID: "that drafted a rubric"}
    for task, subject in subjects.items():
        replies = _replies(vault, task)
        names = {name for reply in replies for name in published.find_in(f"{reply.reasoning}\n{reply.text}")}
        yield from (f"{name} would hold text of a reply {subject}." for name in sorted(names))


def _replies(vault: Vault, task: str) -> Iterator[Reply]:
    """From the journal itself, since stale replies and those of side jobs must not leak either."""
    for journal in open_journals(vault, task):
        yield from (attempt.reply for attempt in journal.attempts if attempt.reply)


def private_names_in(
    typed: Mapping[str, str], vault: Vault, tasks: list[Task], allowed: Collection[str]
) -> Iterator[str]:
    """A sentence for each task id or rater name in what the user typed.

    The rest of a publication is this package's own wording, where a task called "table" is no leak.
    """
    for name, sort in private_names_among(typed, vault, tasks).items():
        if name not in allowed:
            for place in sorted({place for text, place in typed.items() if _holds(text, name)}):
                yield f'"{name}", which is {sort}, is in {place}. If that is chance, add --allow "{name}".'


def private_names_among(texts: Collection[str], vault: Vault, tasks: list[Task]) -> dict[str, str]:
    """Each task id or rater name that is in one of the texts, with which of the two it is."""
    names = {rater: "a rater's name" for task in tasks for rater in load_gold(vault, task.id).grades}
    names |= {task.id: "a task's id" for task in tasks}
    return {name: sort for name, sort in names.items() if any(_holds(text, name) for text in texts)}


def _holds(text: str, name: str) -> bool:
    whole_word = rf"(?<![^\W_]){re.escape(name)}(?![^\W_])"
    return len(name) >= MIN_NAME_LENGTH and re.search(whole_word, text, re.IGNORECASE) is not None
