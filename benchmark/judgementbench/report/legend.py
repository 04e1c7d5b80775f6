"""What a figure's colours and shapes mean, and where it says that an entry is a draft or was shown grades."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from judgementbench.core.phrases import with_marks
from judgementbench.report.style import INK, MUTED, Palette
from judgementbench.report.text import Text, wrapped

_SIZE = 12


@dataclass(frozen=True)
class Remarks:
    """A remark is made once: beside a model or a scaffold if it holds for all of its entries."""

    by_model: Mapping[str, Sequence[str]]
    by_scaffold: Mapping[str, Sequence[str]]

    @classmethod
    def of(cls, by_entry: Mapping[tuple[str, str], Sequence[str]]) -> "Remarks":
        """`by_entry` is by model and scaffold."""
        by_model, by_scaffold = (_shared(by_entry, part) for part in (0, 1))
        for scaffold, shared in by_scaffold.items():
            models = [model for model, its_scaffold in by_entry if its_scaffold == scaffold]
            by_scaffold[scaffold] = [text for text in shared if not all(text in by_model[model] for model in models)]
        rest = defaultdict(list)
        for (model, scaffold), remarks in by_entry.items():
            for text in remarks:
                if text not in by_model[model] and text not in by_scaffold[scaffold]:
                    rest[model, text].append(scaffold)
        for (model, text), scaffolds in rest.items():
            by_model[model].append(f"{text} with {', '.join(scaffolds)}")
        return cls(by_model, by_scaffold)


def family_legend(families: Collection[str], palette: Palette, width: float) -> list[Text]:
    """Empty for one family, whose colour tells nothing."""
    shown = [(family, colour) for family, colour in palette.colours.items() if family in families]
    items = [legend_item("▬", family, width, colour) for family, colour in shown]
    return [wrapped("Model family:", size=_SIZE, colour=MUTED), *items] if len(items) > 1 else []


def scaffold_legend(remarks: Remarks, palette: Palette, width: float) -> list[Text]:
    items = [
        legend_item(symbol.character, with_marks(scaffold, remarks.by_scaffold[scaffold]), width)
        for scaffold, symbol in palette.symbols.items()
        if scaffold in remarks.by_scaffold
    ]
    return [wrapped("Scaffold:", size=_SIZE, colour=MUTED), *items] if items else []


def legend_item(sign: str, meaning: str, width: float, colour: str = INK) -> Text:
    shown = wrapped(sign, size=_SIZE, colour=colour, bold=sign.isalnum())
    first, *rest = (words := wrapped(meaning, width - shown.width - 6, _SIZE)).lines or [""]
    return Text([f"{shown.lines[0]} {first}", *rest], shown.width + 6 + words.width, _SIZE)


def _shared(by_entry: Mapping[tuple[str, str], Iterable[str]], part: int) -> dict[str, list[str]]:
    shared: dict[str, list[str]] = {}
    for entry, remarks in by_entry.items():
        shared[entry[part]] = [text for text in shared.get(entry[part], remarks) if text in remarks]
    return shared
