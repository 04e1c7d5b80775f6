"""Builds the parts of a call: its prompt, the JSON schema of its reply, and the order in which it shows items.

Users' text goes in as values, never as template or as markup. Schemas are written out, because providers drop the
constraints of derived ones. Orders and pairs depend on the draw, never on the model.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import cache, lru_cache
from itertools import combinations, zip_longest
from typing import Any, Literal

from jinja2 import StrictUndefined, Template, TemplateSyntaxError, meta
from jinja2.sandbox import SandboxedEnvironment

from judgementbench.core.hashing import shuffled
from judgementbench.core.records import Draw, Stop, Task
from judgementbench.scaffolds.rounds import Outcome

_REWORDED = {"You may give a short explanation.": "You may reason first.", "Give a short explanation.": "Reason first."}

BYLINE = "Written by: "
"""The start of the line that names an item's generator, in the one probe that shows it."""

_JINJA = SandboxedEnvironment(undefined=StrictUndefined, autoescape=False)

# Whatever lies between the bracket and the name, such as a slash or an invisible character, a model
# may still take it for the tag. This shapes paid calls, so it cannot change: a new tag's name starts with one of these.
_OPENS_OUR_TAG = re.compile(r"<(?=[^\w<]*(?:answer|prompt|critique))", re.IGNORECASE)

Order = Literal["balanced", "independent"]

BLOCKS = 4


def check_template(source: str, *, required: Collection[str], optional: Collection[str]) -> None:
    """Raises ValueError unless the template uses every required name, and no unknown one."""
    try:
        used = names_in(source)
    except TemplateSyntaxError as error:
        raise ValueError(f"line {error.lineno} of the template: {error.message}") from None
    if unknown := used - {*required, *optional}:
        raise ValueError(f"{{{{ {min(unknown)} }}}} is not one of {', '.join([*required, *optional])}")
    if absent := set(required) - used:
        raise ValueError(f"the template must hold {{{{ {min(absent)} }}}}")


@cache
def names_in(source: str) -> frozenset[str]:
    """Returns the names that a template uses."""
    return frozenset(meta.find_undeclared_variables(_JINJA.parse(source)))


def render(source: str, task: Task, shown: Sequence[str], *, interleave: bool = False, **values: object) -> str:
    """Returns the template with `prompt`, `answers`, `count` and `values` filled in.

    `interleave` shows the items a paragraph at a time, in turn, so that none is all the most recent.
    """
    texts = [escape(task.texts[item]) for item in shown]
    parts = [re.split(r"\n\s*\n", text) if interleave else [text] for text in texts]
    is_split = any(len(paragraphs) > 1 for paragraphs in parts)
    tags = []
    for number, row in enumerate(zip_longest(*parts), 1):
        label = f' part="{number}"' if is_split else ""
        tags += [
            f'<answer id="{position}"{label}>{part}</answer>'
            for position, part in enumerate(row, 1)
            if part is not None
        ]
    answers = "\n\n".join(tags)
    return _compiled(source).render(prompt=escape(task.prompt), answers=answers, count=len(shown), **values)


def without_thinking(reply: str) -> str:
    """Returns what a later call is shown of a reply. It is part of a prompt, so any change makes paid replies stale."""
    after_thinking = re.split(r"(?i)</think(?:ing)?>", reply)[-1]
    return re.split(r"(?im)^[ \t]*<think(?:ing)?>", after_thinking)[0].strip()


def render_earlier(outcome: Outcome, shown: Sequence[str]) -> str:
    """Returns what an earlier stage said in one call, for a call that shows the items `shown`.

    Numbers in prose cannot be rewritten reliably, so where the two calls number their items apart, a key comes first.
    """
    replies = (reply for reply in (*outcome.earlier_replies, outcome.reply) if reply.stop == Stop.FINISHED)
    said = [escape(text) for text in dict.fromkeys(without_thinking(reply.text) for reply in replies) if text]
    if not said:
        return ""
    here = {item: number for number, item in enumerate(shown, 1)}
    if tuple(shown) != outcome.call.shown:
        there = {item: number for number, item in enumerate(outcome.call.shown, 1)}
        key = [f"Answer {here[item]} above is number {there[item]} in this critique." for item in here if item in there]
        if there.keys() - here.keys():
            key.append("Any other number in it is an answer that is not above, so ignore what it says of that.")
        said.insert(0, f"<critique_key>This critique has its own numbering. {' '.join(key)}</critique_key>")
    return "\n".join(["<critique>", *said, "</critique>"])


def without_byline(text: str) -> str:
    return text.partition("\n")[2] if text.startswith(BYLINE) else text


def count_answers(prompt: str) -> int:
    """Returns how many items a rendered prompt shows."""
    return len(set(re.findall(r'<answer id="(\d+)"', prompt)))


@lru_cache(maxsize=4096)
def escape(text: str) -> str:
    """Disarms anything that could close or forge a tag, and leaves all else as it was written."""
    return _OPENS_OUR_TAG.sub("&lt;", text)


@cache
def _compiled(source: str) -> Template:
    return _JINJA.from_string(source)


def earlier_wording(prompt: str) -> str:
    """Returns one of the package's own prompts as it was while it asked for reasoning, which Claude may refuse."""
    for now, before in _REWORDED.items():
        prompt = prompt.replace(now, before)
    return prompt


def object_of(properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def whole_number(low: int, high: int) -> dict[str, Any]:
    """Returns the schema of a score. Local servers enforce a range only on whole numbers, and would let 45 through."""
    return {"type": "integer", "minimum": low, "maximum": high}


def order_items(items: Iterable[str], draw: Draw, order: Order) -> list[str]:
    """Returns item ids in a uniformly random order.

    Balanced orders rotate four blocks over four passes, shuffling within each block every time, so
    that each item visits each quarter of the list once and position bias cancels.
    """
    if order == "independent":
        return shuffled(items, "order", draw.task, draw.repeat, draw.pass_)
    cycle, turn = divmod(draw.pass_ - 1, BLOCKS)
    blocks = deal(shuffled(items, "blocks", draw.task, draw.repeat, cycle), BLOCKS)
    return [
        item
        for block in blocks[turn:] + blocks[:turn]
        for item in shuffled(block, "within", draw.task, draw.repeat, draw.pass_)
    ]


def deal(items: list[str], groups: int) -> list[list[str]]:
    """Deals items like cards into even groups, so that one near the top of `items` is near the top of its own."""
    return [items[start::groups] for start in range(groups)]


def balanced_pairs(items: Iterable[str], draw: Draw, matches: int) -> list[tuple[str, str]]:
    """Returns pairs in which each item has `matches` rivals, or as many as it can, and is first against half of them.

    Items stand in a random ring, and each is first against those some fixed steps ahead. One step is 1, so that
    all are connected. The rest are random, so that any two items are few matches apart.
    """
    ring = shuffled(items, "ring", draw.task, draw.repeat, draw.pass_)
    longer_steps = shuffled(map(str, range(2, (len(ring) + 1) // 2)), "steps", draw.task, draw.repeat, draw.pass_)
    if len(ring) < 3:
        return list(combinations(ring, 2))
    steps = [1, *map(int, longer_steps)][: matches // 2]
    return [(item, ring[(position + step) % len(ring)]) for step in steps for position, item in enumerate(ring)]
