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

_LINE_WORD = re.compile(r"(?<![^\W_])(?:\d+(?:\.\d+)?b\b|[^\W\d_]+)")
"""A size such as 70b, or the letters that a word starts with."""
_VERSION_WORDS = ("v", "latest", "preview", "exp", "beta")


@dataclass(frozen=True)
class ModelCard:
    label: str
    model_id: str
    """What its provider calls it. Findings count all the efforts and other settings of one id as one model."""
    model_label: str
    """The label, less any effort."""
    family: str
    line: str
    """The series that its maker counts it in, such as claude-haiku."""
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
    # All the names of one model are in one line: one that is configured, or else the shortest.
    names = sorted(cards, key=lambda name: (bool(config.about(name).line), -len(cards[name].line)))
    lines = {cards[name].model_id: cards[name].line for name in names}
    cards = {name: replace(card, line=lines[card.model_id]) for name, card in cards.items()}
    labels = [card.label for card in cards.values()]
    return {
        name: card if labels.count(card.label) == 1 else _by_name(config, card, name) for name, card in cards.items()
    }


def _by_name(config: Config, card: ModelCard, name: str) -> ModelCard:
    return replace(card, label=name, model_label=config.effort_name(name).base)


def _card(config: Config, name: str, details: ModelDetails, efforts: set[str]) -> ModelCard:
    about, model, effort = config.about(name), config.model(name), _effort(config, name, efforts)
    base, named_effort = config.effort_name(name)
    model_label = (about.label or "").removesuffix(f" ({effort})") or details.label or base
    # `MODEL+high` takes its label from `MODEL`, and must not look the same.
    label = about.label if about.label and not named_effort else model_label + (f" ({effort})" if effort else "")
    blends = [blend for entry, blend in config.blend_entries.items() if entry.model == name]
    models = [name, *(member.model for blend in blends for member in blend.entries)]
    card = ModelCard(
        label=label,
        model_id=model.id,
        model_label=model_label,
        family=family_of(config, name),
        line=line_of(config, name, is_listed=bool(details.label)),
        released=about.released or details.released,
        effort=effort,
        fingerprint=model.fingerprint,
        is_simulated=ModelKind.SIMULATED in map(ModelKind.of, models),
        is_retired=about.retired,
        is_answered_elsewhere=any(config.model(each).kind is ModelKind.OFFLINE for each in models),
    )
    # Nothing may make these pass for real models.
    is_unreal = ModelKind.of(name) is ModelKind.CONTROL or card.is_simulated
    return _by_name(config, card, name) if is_unreal or not (about.label or details.label) else card


def _effort(config: Config, name: str, sent: set[str]) -> str | None:
    """Returns the reasoning effort that was asked for, unless the requests show that another was sent, or none."""
    asked = config.about(name).asked_effort
    if asked and (named := sent - {NO_EFFORT, UNNAMED_EFFORT}):
        return " or ".join(sorted(named))
    is_recorded = config.model(name).provider.partition("/")[0] in RECORDING_PROVIDERS
    return None if is_recorded and sent == {NO_EFFORT} else asked


def family_of(config: Config, name: str) -> str:
    """Returns a model's family as configured, or else the word that its name starts with: claude, gpt, gemini."""
    return config.about(name).family or _first_word(config.model_id(name))


def _first_word(model_id: str) -> str:
    if ModelKind.of(model_id) in (ModelKind.CONTROL, ModelKind.BLEND):
        return model_id.partition("/")[0]
    word = re.match(r"[^\W\d_]+", _own_name(model_id))
    return word[0] if word else model_id


def line_of(config: Config, name: str, *, is_listed: bool) -> str:
    """Returns a model's line as configured, or else its family and the rest of its name, less any version: gpt-mini.

    A line is published. So the id behind a user's own name is read only if it `is_listed` by inspect-ai, and no secret.
    """
    about, family = config.about(name), family_of(config, name)
    words = _LINE_WORD.findall(_own_name(config.model_id(name) if is_listed else config.effort_name(name).base))
    first = family.lower() if [family.lower()] == words[:1] else family
    rest = (word for word in words[1:] if word not in (*_VERSION_WORDS, family.lower()))
    return about.line or "-".join([first, *rest])


def version_of(model_id: str) -> tuple[int, ...]:
    """Returns the version in a model's name, less any date: (4, 5) for claude-haiku-4-5-20251001."""
    version = re.search(r"(?<!\d)\d\d?(?:[-.]\d\d?(?![\db]))*(?![\db])", _own_name(model_id))
    return tuple(map(int, re.split(r"[-.]", version[0]))) if version else ()


def _own_name(model_id: str) -> str:
    """Returns a model's name with no provider, and with no region or maker in front, as Bedrock has."""
    return re.sub(r"^(?:[a-z]+\.)+(?=[a-z])", "", model_id.rpartition("/")[2].lower())
