"""The controls, which score items with no model, and so show what a score is worth."""

from collections.abc import Callable

from judgementbench.core.hashing import uniform
from judgementbench.core.records import Item, Task

_SCORERS: dict[str, Callable[[Task, Item, int], float]] = {
    "control/length": lambda task, item, repeat: len(item.text),
    "control/random": lambda task, item, repeat: uniform("control", task.id, item.id, repeat),
}


def control_scores(control: str, task: Task, repeat: int) -> dict[str, float]:
    """Returns a control's item scores, which are the same under every scaffold, as a control reads no prompt."""
    return {item.id: _SCORERS[control](task, item, repeat) for item in task.items}
