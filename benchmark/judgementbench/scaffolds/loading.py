"""A scaffold file's text, checked and turned into its kind."""

from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

from jinja2 import TemplateError

from judgementbench.core.config import parse_toml, validate
from judgementbench.core.errors import InputError
from judgementbench.core.kinds import Purpose
from judgementbench.core.records import Item, Task
from judgementbench.scaffolds.guidance import Guidance
from judgementbench.scaffolds.protocol import Kind, Scaffold

KINDS_GROUP = "judgementbench.kinds"
"""The entry points through which another package adds a kind."""

_BUILT_IN = [
    EntryPoint(name, f"judgementbench.scaffolds.{name}:{name.title()}", KINDS_GROUP)
    for name in ("groups", "pairwise", "tournament")
]


def sample_task(items: int) -> Task:
    return Task("sample", "", items=tuple(Item(str(number), str(number)) for number in range(items)))


def load_kind(path: Path, text: str) -> Kind:
    if "@" in path.stem or Purpose.of(path.stem) is not Purpose.JUDGING:
        raise InputError(f"{path}: a scaffold's name cannot hold @, or start with a bracket. Rename it.")
    values = parse_toml(text, path)
    kind = validate(_kind(str(values.get("kind")), path), values, path)
    kind = kind.with_guidance(Guidance(kind.guidance_names))
    try:
        Scaffold(path.stem, kind).plan(sample_task(2), 1, [])
    except (TemplateError, ArithmeticError, TypeError) as error:
        raise InputError(f"{path}: its template cannot be filled in: {error}.") from None
    return kind


def _kind(name: str, path: Path) -> type[Kind]:
    # Looking through the installed packages takes time, so it is done only for a kind that is not ours.
    offered = (
        _BUILT_IN if any(offer.name == name for offer in _BUILT_IN) else [*_BUILT_IN, *entry_points(group=KINDS_GROUP)]
    )
    point = next((offer for offer in offered if offer.name == name), None)
    if point is None:
        raise InputError(f"{path}: kind must be one of: {', '.join(offer.name for offer in offered)}.")
    try:
        kind = point.load()
    except Exception as error:
        raise InputError(f'{path}: the kind "{name}" could not be loaded from {point.value}: {error}') from None
    if not (isinstance(kind, type) and issubclass(kind, Kind)):
        raise InputError(f"{path}: {point.value} is not a subclass of judgementbench.Kind.")
    return kind
