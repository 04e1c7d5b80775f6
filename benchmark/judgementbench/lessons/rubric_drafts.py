"""Has a model draft rubrics from graded examples, through the same runner, journal and ledger as judging."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.resources import files

from judgementbench.core.errors import InputError
from judgementbench.core.names import LEARNING_ID, side_job_label
from judgementbench.core.records import Call, Draw, Reply, ShownGrades, Stop, Task
from judgementbench.core.text import encodable
from judgementbench.running.job import Job, as_paid_for, side_job_cells
from judgementbench.scaffolds.guidance import items_in, render_examples
from judgementbench.scaffolds.kind import Outcome, Reading
from judgementbench.scaffolds.prompts import object_of, render
from judgementbench.scaffolds.reply_text import last_value_of
from judgementbench.store.lessons import DraftedRubric
from judgementbench.store.vault import Vault

_PROMPT = files(__package__).joinpath("draft_rubric.txt").read_text(encoding="utf-8")
_SCHEMA = object_of({"rubric": {"type": "string"}})
_TASK = Task(LEARNING_ID, prompt="")
_LENGTH_IN_ITEMS = 3
"""For estimates: a rubric is about as long as that many answers."""
_MIN_LENGTH = 40
"""The fewest characters in a rubric. Anything shorter is the prompt's placeholder, or a refusal."""


@dataclass(frozen=True)
class RubricRequest:
    """A `Planner` of one call for each rubric."""

    lesson: str
    drafts: Sequence[DraftedRubric]
    template: str = _PROMPT

    name = side_job_label("learning")
    shows_grades = True

    def call(self, draft: DraftedRubric) -> Call:
        prompt = render(self.template, _TASK, (), examples=render_examples(draft.sources))
        shown = ShownGrades(self.lesson, items_in(draft.sources))
        return Call(Draw(_TASK.id, 1, 1), prompt, (), _SCHEMA, wanted=_LENGTH_IN_ITEMS, shown_grades=shown)

    def plan(self, task: Task, repeat: int, history: Sequence[Outcome]) -> list[Call]:
        return [] if history else list(dict.fromkeys(map(self.call, self.drafts)))

    def read(self, task: Task, call: Call, reply: Reply) -> Reading:
        if rubric_in(reply):
            return Reading()
        return Reading(problem='I could not read a rubric. Reply with JSON of the form {"rubric": "TEXT"}.')

    def count_results(self, outcome: Outcome) -> int:
        return int(bool(rubric_in(outcome.reply)))

    def most_calls(self, task: Task) -> int:
        return 0


class Drafting:
    """The job that has a model write the text of some rubrics."""

    def __init__(self, vault: Vault, lesson: str, model: str, drafts: Sequence[DraftedRubric]) -> None:
        self._vault = vault
        worded, drafter = partial(RubricRequest, lesson, drafts), vault.workspace.config.model(model)
        self._request = worded(as_paid_for(vault, [drafter], _PROMPT, lambda text: map(worded(text).call, drafts)))
        self.job = replace(Job.of(vault, [model], [self._request], [_TASK]), retry_failed=True)
        if not self.job.judges[0].is_remote:
            raise InputError("A control or a simulated judge cannot draft a rubric.")

    def drafts(self) -> tuple[DraftedRubric, ...]:
        """Returns the drafts with the texts that the journal holds. A text that has not been written is empty."""
        [(_, replay, _)] = side_job_cells(self._vault, replace(self.job, retry_failed=False))
        found = (replay.examine(self._request.call(draft)) for draft in self._request.drafts)
        texts = (rubric_in(outcome.reply) if isinstance(outcome, Outcome) else "" for outcome in found)
        return tuple(replace(draft, text=text) for draft, text in zip(self._request.drafts, texts, strict=True))


def rubric_in(reply: Reply) -> str:
    text = last_value_of("rubric", reply.text) if reply.stop == Stop.FINISHED else None
    if not isinstance(text, str) or len(text.strip()) < _MIN_LENGTH:
        return ""
    return encodable(text.strip())
