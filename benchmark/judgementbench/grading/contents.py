"""All that a rater is shown. It names no task, item or generator, and holds nobody's grades."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from judgementbench.core.records import Task
from judgementbench.store.gold import ItemCode, Packet


@dataclass(frozen=True)
class Question:
    prompt: str = field(repr=False)
    rubric: str = field(repr=False)
    answers: Mapping[str, str] = field(repr=False)
    """By code, in the rater's order."""
    is_selection: bool
    """Whether the task has other items too."""

    @classmethod
    def of(cls, task: Task, codes: Mapping[str, ItemCode], usual_rubric: str) -> "Question":
        """Raters get the wording that says best what was meant."""
        answers = {code: task.texts[item_code.item] for code, item_code in codes.items()}
        prompt = task.corrected_prompt or task.prompt
        return cls(prompt, task.rubric or usual_rubric, answers, is_selection=len(answers) < len(task.items))


@dataclass(frozen=True)
class Contents:
    packet: Packet
    note: str = field(repr=False)
    usual_rubric: str = field(repr=False)
    questions: Sequence[Question]
