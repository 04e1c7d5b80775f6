"""Looks up a model's label and release date in inspect-ai's list of models, for scores that were not made here.

It reads the list's files, since importing inspect-ai would add over a second to every command.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from judgementbench.core.names import ModelKind
from judgementbench.store.journal_records import ModelDetails


def listed_details(model_id: str) -> ModelDetails:
    """Returns what is listed under exactly this name, whoever serves it. A similar name may be another model's."""
    if ModelKind.of(model_id) is not ModelKind.REAL:
        return ModelDetails()
    name = _spelling(model_id)
    return _catalogue().get(name) or _catalogue().get(name.rpartition("/")[2], ModelDetails())


@cache
def _catalogue() -> dict[str, ModelDetails]:
    """Returns each model's details by `MAKER/NAME`, and by `NAME` where all who list it agree."""
    # Most commands look up no model, and need not load it.
    import yaml

    by_name: dict[str, set[ModelDetails]] = {}
    spec = find_spec("inspect_ai")
    # Another release of inspect-ai may lay its list out otherwise, which must cost only the labels.
    with suppress(AttributeError, LookupError, TypeError, yaml.YAMLError):
        for path in Path((spec and spec.origin) or "").parent.glob("model/_model_data/*.yml"):
            makers = yaml.load(path.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
            for maker, about in makers.items():
                for name, details in _listed(about["models"], ModelDetails()):
                    for key in (f"{maker}/{name}", name):
                        by_name.setdefault(_spelling(key), set()).add(details)
    return {name: found.pop() for name, found in by_name.items() if len(found) == 1}


def _listed(models: Mapping[str, Any], inherited: ModelDetails) -> Iterator[tuple[str, ModelDetails]]:
    """Yields every name of some models. A version keeps those of its model's details that it does not give."""
    for name, model in models.items():
        label, released = model.get("display_name") or inherited.label, model.get("release_date") or inherited.released
        details = ModelDetails(label, released)
        versions = dict(_listed(model.get("versions") or {}, details))
        yield from (dict.fromkeys([name, *(model.get("aliases") or ())], details) | versions).items()


def _spelling(name: str) -> str:
    return name.lower().replace("_", "-")
