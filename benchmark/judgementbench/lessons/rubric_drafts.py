"""Has a model draft rubrics from graded examples, through the same runner, journal and ledger as judging."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.resources import files

from judgementbench.core.errors import InputError
from judgementbench.core.names import LEARNING_ID, side_job_label
from judgementbench.core.records import Call, Draw, Reply, ShownGrades, Task
from judgementbench.core.text import encodable
from judgementbench.running.job import Job, as_paid_for
from judgementbench.scaffolds.guidance import items_in, render_examples
from judgementbench.scaffolds.prompts import object_of, render
from judgementbench.scaffolds.reply_text import last_value_of
from judgementbench.scaffolds.rounds import Outcome, Reading, Writing
from judgementbench.store.lessons import DraftedRubric
from judgementbench.store.vault import Vault

_PROMPT = files(__package__).joinpath("draft_rubric.txt").read_text(encoding="utf-8")
_SCHEMA = object_of({"rubric": {"type": "string"}})
_TASK = Task(LEARNING_ID, prompt="")
_LENGTH_IN_ITEMS = 3
"""For estimates: a rubric is about as long as that many answers."""
_MIN_LENGTH = 40
"""The fewest characters in a rubric. Anything shorter is the prompt's placeholder, or a refusal."""


def drafting_call(lesson: str, draft: DraftedRubric, template: str = _PROMPT) -> Call:
    prompt = render(template, _TASK, (), examples=render_examples(draft.sources))
    shown = ShownGrades(lesson, items_in(draft.sources))
    return Call(Draw(_TASK.id, 1, 1), prompt, (), _SCHEMA, wanted=_LENGTH_IN_ITEMS, shown_grades=shown)


def _read_rubric(call: Call, reply: Reply) -> Reading:
    text = last_value_of("rubric", reply.text)
    if isinstance(text, str) and len(text.strip()) >= _MIN_LENGTH:
        return Reading(texts=(encodable(text.strip()),))
    return Reading(problem='I could not read a rubric. Reply with JSON of the form {"rubric": "TEXT"}.')


class Drafting:
    """The job that has a model write the text of some rubrics."""

    def __init__(self, vault: Vault, lesson: str, model: str, drafts: Sequence[DraftedRubric]) -> None:
        def calls(template: str) -> list[Call]:
            return [drafting_call(lesson, draft, template) for draft in drafts]

        self._vault = vault
        self._drafts = drafts
        self._calls = calls(as_paid_for(vault, [vault.workspace.config.model(model)], _PROMPT, calls))
        writing = Writing(side_job_label("learning"), list(dict.fromkeys(self._calls)), _read_rubric)
        self.job = replace(Job.of(vault, [(model, writing)], [_TASK]), retry_failed=True)
        if not self.job.judges[0].is_remote:
            raise InputError("A control or a simulated judge cannot draft a rubric.")

    def drafts(self) -> tuple[DraftedRubric, ...]:
        """Returns the drafts with the texts that the journal holds. A text that has not been written is empty."""
        [replay] = self.job.as_stored(self._vault)
        found = map(replay.examine, self._calls)
        texts = ("".join(outcome.reading.texts) if isinstance(outcome, Outcome) else "" for outcome in found)
        return tuple(replace(draft, text=text) for draft, text in zip(self._drafts, texts, strict=True))
