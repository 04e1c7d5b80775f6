"""A packet as an xlsx file, in plain text."""

from judgementbench.grading.contents import Contents
from judgementbench.tables import to_xlsx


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
