"""Finding private text, names and keys that lie in plain form in a folder, in git's index or in a publication."""

import html
import io
import os
import re
import sys
import zipfile
from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from judgementbench.core.errors import InputError
from judgementbench.core.names import LEARNING_ID
from judgementbench.core.records import Reply, Task
from judgementbench.core.results import Result
from judgementbench.core.text import folded
from judgementbench.store.git import ENV_FILES, Repository, matches
from judgementbench.store.gold_log import load_gold
from judgementbench.store.journal import open_journals
from judgementbench.store.lessons import Lesson, load_lessons
from judgementbench.store.releases import released_wordings
from judgementbench.store.tasks import EVERY_TASK, load_tasks
from judgementbench.store.vault import ARMOR_BEGIN, Vault
from judgementbench.tables.columns import ReadOptions
from judgementbench.tables.delimited import find_header, guess_encoding

if sys.version_info < (3, 14):
    import zipfile_zstd  # noqa: F401 - it lets zipfile open Inspect's logs

RUN_OF_WORDS = 8
MIN_LETTERS = 16
"""A whole text shorter than this, such as "a doorstop", could turn up anywhere by chance."""
MIN_NAME_LENGTH = 3
"""An id such as "7" or "A" would match by chance, and gives nothing away."""
_MOST_PROBLEMS_SHOWN = 8
MAX_BYTES = 50 * 2**20

# Chinese and Japanese have no spaces, so there each character counts as a word.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\d_\u3040-\u30ff\u3400-\u9fff]+")
_JSON_ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|[nrt])")
_AGE_HEADER = b"age-encryption.org/v1\n"
_ENV_TEMPLATES = (".example", ".sample", ".template")
_SECRET_KEY = re.compile(r"AGE-SECRET-KEY-1[0-9A-Z]{58}")
_TOOL_FOLDERS = {".git", ".locks", "node_modules", "__pycache__", ".mypy_cache", ".ruff_cache", ".local-model"}


class TextIndex:
    """Labelled texts to search for, however they have been quoted, wrapped or capitalised.

    A match is eight words in a row, or all of a shorter text.
    """

    def __init__(self) -> None:
        self._labels: dict[tuple[str, ...], str] = {}
        self._lengths: defaultdict[str, set[int]] = defaultdict(set)

    def add(self, text: str, label: str, *, public: str = "") -> None:
        """Indexes a text, less what it shares with the `public` text."""
        words = _words(text)
        length = min(len(words), RUN_OF_WORDS)
        if length == RUN_OF_WORDS or sum(map(len, words)) >= MIN_LETTERS:
            for run in _runs(words, length) - _runs(_words(public), length):
                self._labels.setdefault(run, label)
                self._lengths[run[0]].add(length)

    def find_in(self, text: str) -> list[str]:
        """Returns the labels of the indexed texts that show in `text`."""
        words = _words(text)
        runs = (words[at : at + length] for at, word in enumerate(words) for length in self._lengths.get(word, ()))
        return list(dict.fromkeys(self._labels[run] for run in runs if run in self._labels))


def task_index(tasks: list[Task], usual_rubric: str = "", lessons: Iterable[Lesson] = ()) -> TextIndex:
    """Returns an index of the private texts, less what rubrics and lessons repeat of the workspace's plain rubric."""
    index = TextIndex()
    for text, label in dict.fromkeys(
        text for task in tasks for wording in task.wordings for text in _texts_of(wording)
    ):
        index.add(text, label)
    for task in tasks:
        if task.rubric:
            index.add(task.rubric, f'the rubric of task "{task.id}"', public=usual_rubric)
    for text, label in dict.fromkeys(text for lesson in lessons for text in _lesson_texts(lesson)):
        index.add(text, label, public=usual_rubric)
    return index


def _texts_of(task: Task) -> Iterator[tuple[str, str]]:
    for prompt in filter(None, (task.prompt, task.corrected_prompt)):
        yield prompt, f'the prompt of task "{task.id}"'
    for item in task.items:
        yield item.text, f'item "{item.id}" of task "{task.id}"'


def _lesson_texts(lesson: Lesson) -> Iterator[tuple[str, str]]:
    """Yields a lesson's texts with their labels. It keeps an item as it was, even if the task has since dropped it."""
    for source in lesson.all_sets:
        yield source.prompt, f'the prompt of task "{source.task}"'
        for example in source.examples:
            item = f'item "{example.item}" of task "{source.task}"'
            yield example.text, item
            yield from ((comment, f"a comment on {item}") for comment in example.comments)


def _runs(words: tuple[str, ...], length: int) -> set[tuple[str, ...]]:
    return {words[start : start + length] for start in range(len(words) - length + 1)}


def _words(text: str) -> tuple[str, ...]:
    unescaped = _JSON_ESCAPE.sub(lambda match: chr(int(match[1], 16)) if match[1] else " ", text)
    return tuple(_WORD.findall(folded(html.unescape(unescaped))))


@dataclass
class CheckResult(Result):
    bundles: int = 0
    files: int = 0
    problems: list[str] = field(default_factory=list)
    not_scanned: list[str] = field(default_factory=list)


def scan_folder(root: Path, index: TextIndex, checked: CheckResult, skipped: Container[Path] = ()) -> None:
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = sorted(
            name for name in subfolders if name not in _TOOL_FOLDERS and not Path(folder, name, "pyvenv.cfg").exists()
        )
        for path in (Path(folder, name) for name in sorted(names)):
            if path.is_file() and path not in skipped:
                _scan_file(path, index, checked)


def scan_git_index(root: Path, index: TextIndex, checked: CheckResult) -> None:
    repository = Repository.around(root)
    if repository is None:
        return
    for name, blob in repository.staged():
        if matches(Path(name).name, ENV_FILES) and not name.endswith(_ENV_TEMPLATES):
            checked.problems.append(f"{name} (in git's index) may hold providers' keys. Use `git rm --cached`.")
        if not name.endswith(".age"):
            _scan(f"{name} (in git's index)", repository.content(blob), index, checked, "Use `git rm --cached`.")


def _scan_file(path: Path, index: TextIndex, checked: CheckResult) -> None:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except PermissionError:
        # Windows locks a sheet that is open in Excel, the very file most likely to hold a task.
        checked.problems.append(f"{path} cannot be read. Close any program that has it open, or move it away.")
    else:
        _scan(str(path), content, index, checked)


def _scan(
    name: str, content: bytes, index: TextIndex, checked: CheckResult, remedy: str = "Move it away or delete it."
) -> None:
    if content.startswith((_AGE_HEADER, ARMOR_BEGIN)):
        return
    try:
        parts = _unzipped(content)
    except (zipfile.BadZipFile, RuntimeError, OverflowError):
        checked.not_scanned.append(name)
        return
    checked.files += 1
    found = []
    for part in parts:
        text = part.decode(guess_encoding(part), errors="replace")
        found += [f"text of {label}" for label in index.find_in(text)]
        found += ["a secret age key"] if _SECRET_KEY.search(text) else []
        header = set(find_header(text, ReadOptions())[1])
        if header >= {"task", "item"}:
            found += ["a table of grades"] if header & {"grade", "gold"} else []
            found += ["a table of items' scores"] if "score" in header else []
    if found:
        more = f", and {len(found) - 1:,} more" if len(found) > 1 else ""
        checked.problems.append(f"{name} holds {found[0]}{more}, in plain form. {remedy}")


def _unzipped(content: bytes) -> list[bytes]:
    """Returns the members of an archive, as spreadsheets and documents are; or else the content itself."""
    if len(content) > MAX_BYTES:
        raise OverflowError
    if not content.startswith(b"PK\x03\x04"):
        return [content]
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise OverflowError
        return [archive.read(member) for member in archive.infolist()]


def refuse_leaks(
    vault: Vault,
    files: Mapping[str, str],
    typed: Mapping[str, str],
    folder: Path,
    allowed_names: Collection[str],
    replaced: Collection[str] = (),
) -> None:
    """Raises InputError if a publication would show anything private.

    `typed` holds each string in `files` that a user chose, with where it comes from.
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
    """Yields a sentence for each file that shows a prompt, an item or a reply."""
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
    """Yields every reply in a task's journals, since stale replies and those of side jobs must not leak either."""
    for journal in open_journals(vault, task):
        yield from (attempt.reply for attempt in journal.attempts if attempt.reply)


def private_names_in(
    typed: Mapping[str, str], vault: Vault, tasks: list[Task], allowed: Collection[str]
) -> Iterator[str]:
    """Yields a sentence for each task id or rater name in what the user typed.

    The rest of a publication is this package's own wording, where a task called "table" is no leak.
    """
    for name, sort in private_names_among(typed, vault, tasks).items():
        if name not in allowed:
            for place in sorted({place for text, place in typed.items() if _holds(text, name)}):
                yield f'"{name}", which is {sort}, is in {place}. If that is chance, add --allow "{name}".'


def private_names_among(texts: Collection[str], vault: Vault, tasks: list[Task]) -> dict[str, str]:
    """Returns each task id or rater name that is in one of the texts, with which of the two it is."""
    names = {rater: "a rater's name" for task in tasks for rater in load_gold(vault, task.id).grades}
    names |= {task.id: "a task's id" for task in tasks}
    return {name: sort for name, sort in names.items() if any(_holds(text, name) for text in texts)}


def _holds(text: str, name: str) -> bool:
    whole_word = rf"(?<![^\W_]){re.escape(name)}(?![^\W_])"
    return len(name) >= MIN_NAME_LENGTH and re.search(whole_word, text, re.IGNORECASE) is not None
