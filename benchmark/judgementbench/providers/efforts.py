"""The reasoning effort that a request really carried. inspect-ai lowers or drops those that a model lacks."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

NO_EFFORT = ""
UNNAMED_EFFORT = "unnamed"
"""Thinking was set, but by a budget of tokens or a switch."""
RECORDING_PROVIDERS = ("openai", "openai-api", "anthropic", "google", "ollama", "openrouter")
"""Those whose requests are known to show any effort among the settings that a reply keeps."""

_NAMED = re.compile(r"(reasoning_)?effort|thinking_?level", re.IGNORECASE)
_UNNAMED = re.compile(r"\w*budget\w*|type|enabled|reasoning_tokens", re.IGNORECASE)


def effort_in(sent: Mapping[str, Any]) -> str:
    """`sent` is that of a reply."""
    if not sent:
        return NO_EFFORT
    settings = list(_leaves(sent))
    if named := [str(value).lower() for name, value in settings if _NAMED.fullmatch(name)]:
        return named[0]
    has_budget = isinstance(sent.get("reasoning"), Mapping) and "max_tokens" in sent["reasoning"]
    return UNNAMED_EFFORT if has_budget or any(_UNNAMED.fullmatch(name) for name, _ in settings) else NO_EFFORT


def _leaves(settings: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        if not isinstance(value, Mapping):
            yield name, value
        # Anthropic puts a response's schema beside the effort.
        elif name != "format":
            yield from _leaves(value)
