"""Setting up a real model's client, and what the user should know before anything is sent to it."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from judgementbench.core.config import Config
from judgementbench.core.errors import InputError
from judgementbench.core.phrases import listed
from judgementbench.core.records import Model
from judgementbench.core.workspace import CONFIG_FILE, Workspace
from judgementbench.providers.credentials import ENVIRONMENT, address_source, host_of, load_provider_keys, proxy_sources
from judgementbench.runner.job import Judge

if TYPE_CHECKING:
    from judgementbench.providers.client import ProviderClient


_GEMINI_HOST = "generativelanguage.googleapis.com"
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")


def connect(workspace: Workspace, judge: Judge, *, is_capped: bool = False) -> ProviderClient:
    """Raises InputError if the provider, its key or a setting is wanting. Nothing is sent."""
    if judge.is_offline:
        raise InputError(f"its calls are answered elsewhere. Use `jb calls export FILE --model {judge.name}`.")
    # inspect-ai is slow to load.
    from judgementbench.providers.client import ProviderClient

    load_provider_keys(workspace.root)
    return ProviderClient(judge.model, judge.about, timeout=workspace.config.run.timeout, is_capped=is_capped)


def connect_to_send(
    workspace: Workspace, judge: Judge, notify: Callable[[str], None], *, is_capped: bool
) -> ProviderClient:
    """As `connect`, for a client that is to be sent tasks. It also raises InputError if they may not go there."""
    client = connect(workspace, judge, is_capped=is_capped)
    host = host_of(client.url)
    refuse_free_tier(workspace.config, judge.model, host)
    source = address_source(workspace.root, judge.model.provider, client.url)
    if judge.about.base_url:
        source = f"base_url in {CONFIG_FILE}"
    elif source and source.endswith(ENVIRONMENT) and workspace.config.allowed_providers is not None:
        _refuse_redirection(judge, client.url, source)
    if source:
        notify(f"Requests for {judge.name} go to {host}, as set by {source}.")
    for proxy in proxy_sources(workspace.root):
        notify(f"Requests for {judge.name} go through a proxy, as set by {proxy}.")
    if dropped := client.dropped_settings:
        notify(
            f"Warning: {judge.name} is not sent {listed(dropped, len(dropped))}, which inspect-ai "
            "drops for this model. An entry that differs from another in nothing else pays twice for the same judge."
        )
    return client


def refuse_free_tier(config: Config, model: Model, host: str | None) -> None:
    """Nothing in a request or its reply shows which tier a Gemini key is on."""
    if (model.provider == "google" or host == _GEMINI_HOST) and not config.google.billed:
        raise InputError(
            "Gemini's free tier trains on prompts, so nothing was sent. If your key is from a project with billing, "
            f"say so by adding these lines to the end of {CONFIG_FILE}:\n\n[google]\nbilled = true"
        )


def _refuse_redirection(judge: Judge, url: str, source: str) -> None:
    """A variable that was set for some other program must not take tasks past `allowed_providers`."""
    has_no_address_of_its_own = judge.model.provider.startswith("openai-api/")
    if not has_no_address_of_its_own and urlsplit(url).hostname not in _THIS_MACHINE:
        raise InputError(
            f"{source} would send its tasks to {host_of(url)}, which allowed_providers does not vouch for. Unset that "
            f"variable. Or, to allow that host, move it to the workspace's .env, or set base_url for the model."
        )
