"""Workspaces whose items are all unlike, so that any can be an example, and a model that can draft a rubric."""

import json
import re

from judgementbench.core.hashing import digest
from tests.support.server import fair
from tests.support.space import write_csv
from tests.support.wire import Say

RATERS = ("Annika Berg", "bashir")


def text_of(task, item):
    return f"Try {digest(task, item)[:30].translate(str.maketrans('0123456789', 'ghij lmno '))}, worth {item}."


def fill(space, tasks=4, items=6, first=1):
    """Item iK of each task is worth K, and the first rater remarks on each."""
    rows = [
        (f"t{task}", f"What helps with {digest(task)[:8]}?", f"i{item}", text_of(f"t{task}", item), rater, item)
        for task in range(first, tasks + 1)
        for item in range(1, items + 1)
        for rater in RATERS
    ]
    space.jb("import", write_csv(space.inbox / "all.csv", "task,prompt,item,text,rater,grade", rows))
    return space


def drafting(seen):
    """Its rubric differs whenever what it is shown does."""
    if '{"rubric"' not in seen.turns[0]:
        return fair(seen)
    return Say(json.dumps({"rubric": f"These raters reward whatever is worth the most. {digest(seen.turns[0])}"}))


def examples_in(text):
    return re.findall(r"<answer_example[^>]*>(.*?)</answer_example>", text)


def judging(server, task):
    """The requests that judged a task that `fill` made."""
    return [seen for seen in server.seen if text_of(task, 1) in seen.answers.values()]
