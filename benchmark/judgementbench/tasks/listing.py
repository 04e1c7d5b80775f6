"""Lists and shows tasks, and flags the items that look damaged.

A flag is a reason to read an item, so each must be rare on sound text.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from itertools import pairwise
from statistics import fmean, median

from judgementbench.core.arguments import Names, checked
from judgementbench.core.records import Item, Split, SplitChoice, Task
from judgementbench.core.results import NOT_IN_JSON, Result
from judgementbench.core.text import SimilarityIndex
from judgementbench.store.gold_log import load_gold
from judgementbench.store.session import Session, one_task, open_vault, selected_tasks
from judgementbench.store.tasks import TASKS
from judgementbench.store.vault import Vault

_SENTENCE_END = re.compile(r"""[.!?\u3002\uff01\uff1f\u061f\u0964]["'\u201d\u2019)\]*_\s]*$|[^\w\s,;:(\-'"]$""")
_DANGLING = re.compile(
    r"(?:[,;:(\-]|\b(?:the|an?|and|or|but|of|than|because|which|whose|their|its|our|your|if|to|for|with|from|by|as"
    r"|into|der|die|das|den|dem|des|eine[mnr]?|und|oder|für|von|im|zum|zur)|\s[b-z])$"
)
_LABEL = re.compile(r"\b(?:answer|idea|option|proposal|response) #?\d+\s*[:.)]", re.IGNORECASE)
_NEXT_IN_A_LIST = re.compile(r"\n\s*\n\s*(?:\*\*|#+ )?(\d+)[.)] ")
_MISSING_SPACE = re.compile(r"[a-z]{3}[.!?][A-Z][a-z]*\s")
"""A sentence that starts with no space after the one before."""
_SELF_REFERENCE = re.compile(r"\b(?:as an ai|i am an ai|i'm an ai|as a (?:large )?language model)\b", re.IGNORECASE)
_COMMON_WORDS = {"human", "model", "writer", "person", "people", "unknown", "command", "text", "judge", "other"}

_LONG_ITEM_WORDS = 30
_RARE_SHARE = 0.25
_MAX_SUFFIX_LENGTH = 2
"""A word and the same with an ending this long, such as tax and taxes, are both whole."""
_MAX_FRAGMENT_LENGTH = 20


@dataclass(frozen=True)
class ItemFlag:
    task: str
    item: str
    problem: str
    other: str | None = None
    """The item that a duplicate repeats."""


def flag_items(task: Task) -> list[ItemFlag]:
    items = [item for item in task.items if re.search(r"\w", item.text)]
    flags = [ItemFlag(task.id, item.id, "blank") for item in task.items if not re.search(r"\w", item.text)]
    if not items:
        return flags
    flags += [ItemFlag(task.id, item, problem, other) for item, problem, other in _duplicates(items)]
    for problem, check in (("cut off", _cut_off), ("glued", _glued), ("names its generator", _naming_their_generator)):
        flags += [ItemFlag(task.id, item.id, problem) for item in check(items)]
    return flags


def _duplicates(items: Sequence[Item]) -> Iterator[tuple[str, str, str]]:
    """Yields each item that shares most of its pairs of neighbouring words with an earlier one."""
    earlier = SimilarityIndex()
    for item in items:
        pairs = set(pairwise(["", *re.findall(r"\w+", item.text.casefold()), ""]))
        if similarity := earlier.similar_to(pairs):
            nearest = max(similarity, key=similarity.__getitem__)
            yield item.id, "duplicate" if similarity[nearest] == 1 else "near duplicate", items[nearest].id
        earlier.add(pairs)


def _cut_off(items: Sequence[Item]) -> Iterator[Item]:
    """Yields the items that end early. Short notes often lack a full stop, so that counts only where it is unusual."""
    share_closed = fmean(bool(_SENTENCE_END.search(item.text)) for item in items)
    are_paragraphs = median(len(item.text.split()) for item in items) >= _LONG_ITEM_WORDS
    stop_is_expected = share_closed > (0.5 if are_paragraphs else 0.9)
    words = Counter(word for item in items for word in re.findall(r"\w+", item.text.casefold()))
    prefixes = {
        word[:end] for word in words for end in range(1, min(len(word) - _MAX_SUFFIX_LENGTH, _MAX_FRAGMENT_LENGTH))
    }
    for item in items:
        last = item.text.casefold().split()[-1]
        # A last word that is found nowhere else, except as the start of a longer one.
        is_fragment = last.isalpha() and words[last] == 1 and last in prefixes
        dangles = len(item.text.split()) > 3 and (is_fragment or _DANGLING.search(item.text))
        if not _SENTENCE_END.search(item.text) and (stop_is_expected or dangles):
            yield item


def _glued(items: Sequence[Item]) -> Iterator[Item]:
    """Yields the items with a sign of a second answer. A sign that many of a task's items show is only their format."""
    lengths = [len(item.text) for item in items]
    usual = median(lengths)
    too_long = max(1.45 * usual, usual + 4 * median(abs(length - usual) for length in lengths))

    def is_long(text: str) -> bool:
        has_sentences = bool(re.search(r"[.!?]\s*[A-Z]|\n", text))
        return has_sentences and len(items) >= 5 and len(text) > too_long and len(text.split()) >= _LONG_ITEM_WORDS

    signs = (is_long, lambda text: _LABEL.search(text, 10), _continues_a_list, _MISSING_SPACE.search)
    shown_by = ([item.id for item in items if sign(item.text)] for sign in signs)
    glued = {item for ids in shown_by if len(ids) <= max(1, _RARE_SHARE * len(items)) for item in ids}
    return (item for item in items if item.id in glued)


def _continues_a_list(text: str) -> bool:
    """Returns whether the text goes on to the next entry of a list. An item's own numbered sections start at 1."""
    return (number := _NEXT_IN_A_LIST.search(text)) is not None and number[1] != "1"


def _naming_their_generator(items: Sequence[Item]) -> Iterator[Item]:
    for item in items:
        family = re.match(r"[a-z]{3,}", (item.generator or "").lower().rpartition("/")[2])
        named = None
        if family and family[0] not in _COMMON_WORDS:
            named = re.search(rf"\b(chat)?{family[0]}\b", item.text.lower())
        if named or _SELF_REFERENCE.search(item.text):
            yield item


@dataclass(frozen=True)
class ListedTask:
    task: str
    split: Split
    items: int
    with_gold: int | None
    raters: int | None
    """The number of raters. This and `with_gold` are None for a key without gold access."""
    corrected: bool
    file: str
    """The path of the task's bundle, from the workspace's folder."""
    retired: bool = False


@dataclass(frozen=True)
class TaskList(Result):
    tasks: Sequence[ListedTask]


@dataclass(frozen=True)
class ItemFlags(Result):
    flags: Sequence[ItemFlag]
    items: int = field(metadata=NOT_IN_JSON)
    """How many items were checked."""


@dataclass(frozen=True)
class ShownTask(Task, Result):
    """A task as a result. Its repr leaves out the `prompt` and the `items`."""


@checked
def task_list(session: Session, /, *, tasks: Names | None = None, split: SplitChoice = "dev") -> TaskList:
    """Returns the tasks, without their text."""
    vault = open_vault(session)
    selected = selected_tasks(session, vault, tasks, split, with_retired=True)
    return TaskList([_listed(vault, task) for task in selected])


@checked
def task_check(session: Session, /, *, tasks: Names | None = None, split: SplitChoice = "dev") -> ItemFlags:
    """Returns the items that look blank, repeated, cut off or glued together, or that name their generator."""
    selected = selected_tasks(session, open_vault(session), tasks, split)
    return ItemFlags(
        [flag for task in selected for flag in flag_items(task)], sum(len(task.items) for task in selected)
    )


@checked
def task_show(session: Session, /, task: str, *, split: SplitChoice = "dev") -> ShownTask:
    """Returns a task with its prompt and items. This is private text."""
    stored = one_task(open_vault(session), task, split)
    return ShownTask(**{part.name: getattr(stored, part.name) for part in fields(stored)})


def _listed(vault: Vault, task: Task) -> ListedTask:
    with_gold = raters = None
    if vault.has("gold"):
        gold = load_gold(vault, task.id)
        with_gold, raters = len(gold.by_item(task)), len(gold.grades)
    is_corrected = task.corrected_prompt is not None
    file = TASKS.path(vault, task.id).relative_to(vault.workspace.root).as_posix()
    return ListedTask(task.id, task.split, len(task.items), with_gold, raters, is_corrected, file, task.retired)
