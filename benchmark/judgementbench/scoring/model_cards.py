"""Decides how a model is shown: from the configuration first, then from what inspect-ai knew, then from its name."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date

from judgementbench.core.config import Config
from judgementbench.core.names import ModelKind
from judgementbench.core.phrases import with_marks
from judgementbench.running.cells import NO_EFFORT, RECORDING_PROVIDERS, UNNAMED_EFFORT, Cell
from judgementbench.store.journal_records import ModelDetails


@dataclass(frozen=True)
class ModelCard:
    label: str
    family: str
    released: date | None
    effort: str | None
    """The reasoning effort that was sent; None is the provider's default."""
    fingerprint: str
    is_simulated: bool
    """Whether the model, or any member of a blend, is simulated."""
    is_retired: bool = False
    is_answered_elsewhere: bool = False
    """Whether its replies, or those of a blend's member, were imported, so that nothing shows which model gave them."""

    @property
    def marks(self) -> list[str]:
        """The remarks that follow the model wherever it is named."""
        applying = {"simulated": self.is_simulated, "answered elsewhere": self.is_answered_elsewhere}
        return [mark for mark, applies in applying.items() if applies]

    @property
    def name(self) -> str:
        return with_marks(self.label, self.marks)

    def with_scaffold(self, scaffold: str) -> str:
        return f"{self.name} with {scaffold}"


def model_cards(config: Config, cells: Iterable[Cell]) -> dict[str, ModelCard]:
    """Returns each model's card, by its name. No two cards have the same label."""
    details: dict[str, ModelDetails] = {}
    efforts: defaultdict[str, set[str]] = defaultdict(set)
    for cell in cells:
        efforts[cell.entry.model] |= cell.replies.efforts
        if cell.entry.model not in details or cell.details.label:
            details[cell.entry.model] = cell.details
        for each in cell.parts:
            details.setdefault(each.part.model, ModelDetails())
    cards = {name: _card(config, name, known, efforts[name]) for name, known in details.items()}
    labels = [card.label for card in cards.values()]
    return {name: card if labels.count(card.label) == 1 else replace(card, label=name) for name, card in cards.items()}


def _card(config: Config, name: str, details: ModelDetails, efforts: set[str]) -> ModelCard:
    about = config.about(name)
    effort = _effort(config, name, efforts)
    label = about.label or (f"{details.label} ({effort})" if details.label and effort else details.label) or name
    # Nothing may make these pass for real models.
    blends = [blend for entry, blend in config.blend_entries.items() if entry.model == name]
    models = [name, *(member.model for blend in blends for member in blend.entries)]
    is_simulated = ModelKind.SIMULATED in map(ModelKind.of, models)
    if ModelKind.of(name) is ModelKind.CONTROL or is_simulated:
        label = name
    released = about.released or details.released
    fingerprint = config.model(name).fingerprint
    is_offline = any(config.model(model).kind is ModelKind.OFFLINE for model in models)
    family = family_of(config, name)
    return ModelCard(label, family, released, effort, fingerprint, is_simulated, about.retired, is_offline)


def _effort(config: Config, name: str, sent: set[str]) -> str | None:
    """Returns the reasoning effort that was asked for, unless the requests show that another was sent, or none."""
    about = config.about(name)
    budget = None if about.reasoning_tokens is None else f"{about.reasoning_tokens} tokens"
    asked = about.reasoning_effort or about.effort or budget
    if asked and (named := sent - {NO_EFFORT, UNNAMED_EFFORT}):
        return " or ".join(sorted(named))
    is_recorded = config.model(name).provider.partition("/")[0] in RECORDING_PROVIDERS
    return None if is_recorded and sent == {NO_EFFORT} else asked


def family_of(config: Config, name: str) -> str:
    """Returns a model's family as configured, or else the word that its name starts with: claude, gpt, gemini."""
    about = config.about(name)
    model_id = about.id or name
    if about.family or ModelKind.of(model_id) in (ModelKind.CONTROL, ModelKind.BLEND):
        return about.family or model_id.partition("/")[0]
    word = re.match(r"[^\W\d_]+", model_id.rpartition("/")[2])
    return word[0].lower() if word else model_id
