"""A packet as one HTML file, which holds its content encrypted and the scripts in `templates/`."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from judgementbench.core.phrases import counted
from judgementbench.grading.cipher import ITERATIONS, encrypt
from judgementbench.grading.contents import Contents, Question
from judgementbench.grading.markup import direction, to_html
from judgementbench.grading.saves import SAVE_FORMAT, SAVE_SUFFIX, SAVE_VERSION
from judgementbench.tables.values import MAX_TEXT

_TEMPLATES = Environment(loader=PackageLoader("judgementbench.grading"), autoescape=True, undefined=StrictUndefined)
_TITLE_LENGTH = 200

# About 200 English words. In bytes, so that Chinese and Japanese, which say more in a character, get more time.
_BYTES_READ_PER_MINUTE = 1200
_MINUTES_TO_DECIDE = 0.25


def render_page(contents: Contents) -> bytes:
    packet, questions = contents.packet, contents.questions
    rubrics = {question.rubric for question in questions}
    content = {
        "rater": packet.rater,
        "scale": packet.scale,
        "note": to_html(contents.note),
        "rubric": to_html(rubrics.pop() if len(rubrics) == 1 else contents.usual_rubric),
        "duration": _duration(contents),
        "isSelection": any(question.is_selection for question in questions),
        "tasks": list(map(_task, questions)),
    }
    envelope = {
        "id": packet.id,
        "iterations": ITERATIONS,
        "data": encrypt(content, packet.passphrase, packet.id),
        "saveAs": {"format": SAVE_FORMAT, "version": SAVE_VERSION, "packet": packet.id},
        "suffix": SAVE_SUFFIX,
    }
    return _TEMPLATES.get_template("packet.html").render(envelope=envelope, max_comment=MAX_TEXT).encode()


def _task(question: Question) -> dict[str, object]:
    title = " ".join(question.prompt.split())[:_TITLE_LENGTH]
    return {
        "title": title,
        "direction": direction(title),
        "prompt": to_html(question.prompt),
        "rubric": to_html(question.rubric),
        "items": [{"code": code, "text": to_html(text)} for code, text in question.answers.items()],
    }


def _duration(contents: Contents) -> str:
    """A rough guess, to the next five minutes or the nearest half hour."""
    texts = [text for question in contents.questions for text in (question.prompt, *question.answers.values())]
    minutes = sum(len(text.encode()) / _BYTES_READ_PER_MINUTE + _MINUTES_TO_DECIDE for text in texts)
    if minutes < 90:
        return counted(5 * (int(minutes) // 5 + 1), "minute")
    return f"{round(minutes / 30) / 2:g} hours"
