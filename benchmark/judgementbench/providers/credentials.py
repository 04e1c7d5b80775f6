"""Finds providers' keys and addresses in the environment and the workspace's `.env`. No key is stored or printed."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from dotenv import dotenv_values

from judgementbench.core.errors import InputError

_VARIABLES = {
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    "openai": ("OPENAI_API_KEY",),
    "google": ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
    "grok": ("XAI_API_KEY", "GROK_API_KEY"),
    "groq": ("GROQ_API_KEY",),
    "mistral": ("MISTRAL_API_KEY",),
    "openrouter": ("OPENROUTER_API_KEY",),
    "together": ("TOGETHER_API_KEY",),
}
ENVIRONMENT = "the environment"

_COMPATIBLE_PREFIX = "openai-api/"
_ADDRESS_ENDINGS = ("_URL", "_BASE", "_HOST", "_ENDPOINT")
_loaded: dict[str, str] = {}


def key_variables(provider: str) -> Sequence[str]:
    """Returns the variables that may hold a provider's key: none if it needs no key, or is not known here."""
    if provider.startswith(_COMPATIBLE_PREFIX):
        return (f"{provider.removeprefix(_COMPATIBLE_PREFIX).upper().replace('-', '_')}_API_KEY",)
    return _VARIABLES.get(provider, ())


def load_provider_keys(root: Path) -> None:
    """Adds what the `.env` in `root` holds to what the environment lacks."""
    # In a notebook, an earlier workspace's key and address must not receive this one's tasks.
    for name, value in _loaded.items():
        if os.environ.get(name) == value:
            del os.environ[name]
    _loaded.clear()
    for values in _sources(root).values():
        lacking = {name: value for name, value in values.items() if value is not None and name not in os.environ}
        os.environ.update(lacking)
        _loaded.update(lacking)


def host_of(address: str) -> str:
    """Returns an address's host with its port, and without any password. The address may lack a scheme."""
    without_scheme = address.split("//", 1)[-1]
    authority = re.split("[/?#]", without_scheme)[0]
    return authority.rpartition("@")[2].lower()


def address_source(root: Path, provider: str, url: str) -> str | None:
    """Returns the variable that gave a provider this address, and where it is set; None if no variable did."""
    addresses = {name: value for name, value in os.environ.items() if value and name.endswith(_ADDRESS_ENDINGS)}
    variables = [name for name, address in addresses.items() if host_of(address) == host_of(url)]
    # Several providers may be sent to one host.
    provider_name = provider.rpartition("/")[2].upper().replace("-", "_")
    candidates = [name for name in variables if provider_name in name] or variables
    return f"{candidates[0]} in {_source_of(root, candidates[0])}" if candidates else None


def proxy_sources(root: Path) -> list[str]:
    """Returns each proxy that the `.env` file sets. One in the environment is the machine's own affair."""
    proxies = [name for name in _loaded if name.upper() in ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")]
    return [f"{name} in {_source_of(root, name)}" for name in proxies]


def _source_of(root: Path, variable: str) -> str:
    return str(root / ".env") if variable in _loaded else ENVIRONMENT


def key_sources(root: Path, others: Iterable[str] = ()) -> dict[str, str]:
    """Returns the variable and where it is set, for each well-known provider or one of `others` that has a key."""
    sources = _sources(root)
    descriptions: dict[str, str] = {}
    for provider in (*_VARIABLES, *others):
        for variable in key_variables(provider):
            place = next((place for place, values in sources.items() if values.get(variable) is not None), None)
            if place and sources[place][variable]:
                descriptions.setdefault(provider, f"{variable} is set in {place}")
    return descriptions


def _sources(root: Path) -> dict[str, Mapping[str, str | None]]:
    """Returns the variables of each place. The first to name a variable decides it, even where it holds a blank."""
    return {ENVIRONMENT: os.environ, str(root / ".env"): _read(root / ".env")}


def _read(path: Path) -> Mapping[str, str | None]:
    try:
        return dotenv_values(path, encoding="utf-8-sig")
    except ValueError:
        raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
