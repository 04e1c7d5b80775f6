"""What the user should know about a model before anything is sent to it."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from judgementbench.core.phrases import listed
from judgementbench.core.workspace import CONFIG_FILE
from judgementbench.providers.credentials import address_source, host_of, proxy_sources
from judgementbench.runner.job import Judge


def notices(root: Path, judge: Judge, url: str, dropped_settings: Sequence[str]) -> Iterator[str]:
    source = f"base_url in {CONFIG_FILE}" if judge.about.base_url else address_source(root, judge.model.provider, url)
    if source:
        yield f"Requests for {judge.name} go to {host_of(url)}, as set by {source}."
    for proxy in proxy_sources(root):
        yield f"Requests for {judge.name} go through a proxy, as set by {proxy}."
    if dropped_settings:
        yield (
            f"Warning: {judge.name} is not sent {listed(dropped_settings, len(dropped_settings))}, which inspect-ai "
            "drops for this model. An entry that differs from another in nothing else pays twice for the same judge."
        )
