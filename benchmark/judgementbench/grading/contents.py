"""What a packet shows a rater, and its form as a plain-text spreadsheet.

It names no task, item or generator, and holds nobody's grades.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from judgementbench.core.records import Task
from judgementbench.store.gold import ItemCode, Packet
from judgementbench.tables.delimited import to_xlsx


@dataclass(frozen=True)
class Question:
    prompt: str = field(repr=False)
    rubric: str = field(repr=False)
    answers: Mapping[str, str] = field(repr=False)
    """The items' texts by code, in the rater's order."""
    is_selection: bool
    """Whether the task has other items too."""

    @classmethod
    def of(cls, task: Task, codes: Mapping[str, ItemCode], usual_rubric: str) -> "Question":
        """Returns a task as a rater sees it, in the wording that says best what was meant."""
        answers = {code: task.texts[item_code.item] for code, item_code in codes.items()}
        prompt = task.corrected_prompt or task.prompt
        return cls(prompt, task.rubric or usual_rubric, answers, is_selection=len(answers) < len(task.items))


@dataclass(frozen=True)
class Contents:
    packet: Packet
    note: str = field(repr=False)
    usual_rubric: str = field(repr=False)
    questions: Sequence[Question]


def render_spreadsheet(contents: Contents) -> bytes:
    widths = {"code": 16, "question": 40, "answer": 80, "grade": 8, "flaw": 8, "comment": 40}
    has_rubrics = any(question.rubric for question in contents.questions)
    rows = []
    for question in contents.questions:
        for number, (code, text) in enumerate(question.answers.items()):
            row = [code, question.prompt, text]
            # Only beside a task's first answer, as it would make every row tall.
            rows.append([*row, "", "", "", question.rubric] if has_rubrics and number == 0 else row)
    low, high = contents.packet.scale
    title = [
        f"For {contents.packet.rater}. Grade from {low} (worst) to {high} (best).",
        "Put yes under flaw if one sinks the idea.",
    ]
    if has_rubrics:
        widths["rubric"] = 80
        title.append("The last column says how to grade each question.")
    return to_xlsx(widths, rows, title=" ".join([*title, *contents.note.split()]))
