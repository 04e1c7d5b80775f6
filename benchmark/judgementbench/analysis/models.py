"""How a model is shown: the configuration first, then what inspect-ai knew, then its name."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date

from judgementbench.cells import Cell
from judgementbench.config import Config
from judgementbench.journal import Facts
from judgementbench.records import CONTROLS, SIMULATED_PREFIX


@dataclass(frozen=True)
class ModelCard:
    label: str
    family: str
    released: date | None
    effort: str | None
    """The reasoning effort that was asked for; None is the provider's default."""
    fingerprint: str


def model_cards(config: Config, cells: Iterable[Cell]) -> dict[str, ModelCard]:
    """By model name. No two have the same label."""
    facts: dict[str, Facts] = {}
    for cell in cells:
        if cell.entry.model not in facts or cell.facts.label:
            facts[cell.entry.model] = cell.facts
    cards = {name: _card(config, name, known) for name, known in facts.items()}
    labels = [card.label for card in cards.values()]
    return {name: card if labels.count(card.label) == 1 else replace(card, label=name) for name, card in cards.items()}


def _card(config: Config, name: str, facts: Facts) -> ModelCard:
    about = config.about(name)
    budget = None if about.reasoning_tokens is None else f"{about.reasoning_tokens} tokens"
    effort = about.reasoning_effort or about.effort or budget
    label = about.label or (f"{facts.label} ({effort})" if facts.label and effort else facts.label) or name
    # Nothing may make these pass for real models.
    if name in CONTROLS or name.startswith(SIMULATED_PREFIX):
        label = name
    family = about.family or _family(about.id or name)
    return ModelCard(label, family, about.released or facts.released, effort, config.model(name).fingerprint)


def _family(model_id: str) -> str:
    """The word that the name starts with: claude, gpt, gemini."""
    if model_id in CONTROLS:
        return "control"
    word = re.match(r"[^\W\d_]+", model_id.rpartition("/")[2])
    return word[0].lower() if word else model_id
