"""What sending requests needs: a real model's client, the model's lock, and an event loop that a signal stops."""

from __future__ import annotations

import asyncio
import signal
import threading
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from filelock import BaseFileLock, Timeout

from judgementbench.core.config import Config
from judgementbench.core.errors import InputError
from judgementbench.core.names import EFFORTS
from judgementbench.core.phrases import listed
from judgementbench.core.records import Model
from judgementbench.core.workspace import CONFIG_FILE, Workspace
from judgementbench.providers.credentials import ENVIRONMENT, address_source, host_of, load_provider_keys, proxy_sources
from judgementbench.providers.simulated import SimulatedClient
from judgementbench.running.cells import NO_EFFORT, UNNAMED_EFFORT, effort_in
from judgementbench.running.job import Judge
from judgementbench.store.journal import has_journal
from judgementbench.store.vault import Vault

if TYPE_CHECKING:
    from judgementbench.providers.client import ProviderClient

_GEMINI_HOST = "generativelanguage.googleapis.com"
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")

_POLL_SECONDS = 0.2

INTERRUPTED = "interrupted. Run again to go on."
STOPPING = "Stopping. Waiting for the replies that are already paid for; Ctrl-C again gives them up."

ONE_RUN = threading.Lock()
"""The lock for one run at a time, as providers read their keys from the environment, which every thread shares."""


def connect(workspace: Workspace, judge: Judge, *, is_capped: bool = False) -> ProviderClient:
    """Returns a client, and sends nothing. Raises InputError if the provider, its key or a setting is wanting."""
    # inspect-ai is slow to load.
    from judgementbench.providers.client import ProviderClient

    load_provider_keys(workspace.root)
    return ProviderClient(judge.model, judge.about, timeout=workspace.config.run.timeout, is_capped=is_capped)


def reply_limit(workspace: Workspace, judge: Judge) -> int:
    """Returns the tokens that a model's replies are held to under a cap. Without its key, only a set limit is known."""
    if not judge.is_remote:
        return SimulatedClient.max_tokens or 0
    with ONE_RUN, suppress(InputError):
        client = connect(workspace, judge, is_capped=True)
        run_to_end(client.close())
        return client.max_tokens or 0
    return judge.about.max_tokens or 0


def connect_to_send(
    workspace: Workspace, judge: Judge, notify: Callable[[str], None], *, is_capped: bool
) -> ProviderClient:
    """Returns a client that may be sent tasks, and tells the user where they will go. Otherwise raises InputError."""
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
    return client


def check_named_effort(vault: Vault, judge: Judge, client: ProviderClient) -> None:
    """Refuses `MODEL+EFFORT` if the model lacks that effort, as it would be paid for another under this name."""
    base, asked = judge.named_effort
    if asked is None:
        return
    if has_journal(vault, Model(judge.name)):
        raise InputError(
            f"it was run as a model of just that name. To keep those replies, put this at the end of {CONFIG_FILE}:\n\n"
            f'[models."{judge.name}"]\nid = "{judge.name}"'
        )
    if "reasoning_effort" in client.dropped_settings:
        raise InputError(f'{base} has no effort "{asked}". To run it as its provider chooses, leave out --effort.')
    settings = client.settings_at(asked)
    if (sent := effort_in(settings)) == UNNAMED_EFFORT:
        # Two levels may come to one budget of tokens, which goes by the lower.
        sent = next(effort for effort in EFFORTS if client.settings_at(effort) == settings)
    if sent not in (asked, NO_EFFORT):
        raise InputError(f'{base} has no effort "{asked}", and would be sent "{sent}". Use --effort {sent}.')


def check_dropped_settings(
    judge: Judge, dropped: Sequence[str], notify: Callable[[str], None], *, was_asked: bool
) -> None:
    """Refuses settings that would not be sent, unless the model `was_asked` under them already.

    Its replies are found by its settings, so to remove one then would make them stale.
    """
    if not dropped:
        return
    names = listed(dropped, len(dropped))
    if not was_asked:
        raise InputError(
            f"{judge.name} would not be sent {names}, so its scores would claim a setting that it never had. Remove "
            f"that from {CONFIG_FILE}, or give it in extra_body if the server takes it there."
        )
    notify(f"{judge.name} is not sent {names}, which its requests have no place for.")


def refuse_free_tier(config: Config, model: Model, host: str | None) -> None:
    """Refuses Gemini unless the user says that their key is billed, as no request or reply shows its tier."""
    if (model.provider == "google" or host == _GEMINI_HOST) and not config.google.billed:
        raise InputError(
            "Gemini's free tier trains on prompts, so nothing was sent. If your key is from a project with billing, "
            f"say so by adding these lines to the end of {CONFIG_FILE}:\n\n[google]\nbilled = true"
        )


def _refuse_redirection(judge: Judge, url: str, source: str) -> None:
    """Keeps a variable that was set for some other program from taking tasks past `allowed_providers`."""
    has_no_address_of_its_own = judge.model.provider.startswith("openai-api/")
    if not has_no_address_of_its_own and urlsplit(url).hostname not in _THIS_MACHINE:
        raise InputError(
            f"{source} would send its tasks to {host_of(url)}, which allowed_providers does not vouch for. Unset that "
            f"variable. Or, to allow that host, move it to the workspace's .env, or set base_url for the model."
        )


def model_lock(workspace: Workspace, model: Model) -> BaseFileLock:
    """Returns the lock that keeps two processes from paying for the same calls."""
    return workspace.lock(f"run-{model.fingerprint}")


@asynccontextmanager
async def holding(
    lock: BaseFileLock, name: str, notify: Callable[[str], None], is_stopped: Callable[[], bool]
) -> AsyncIterator[bool]:
    """Waits for the lock of the model called `name`. Yields False if it is taken and the caller was stopped."""
    has_warned = False
    while not lock.is_locked:
        try:
            lock.acquire(blocking=False)
        except Timeout:
            if is_stopped():
                break
            if not has_warned:
                notify(f"Another run is using {name} in this workspace. Waiting for it.")
            has_warned = True
            await asyncio.sleep(_POLL_SECONDS)
    try:
        yield lock.is_locked
    finally:
        lock.release()


def run_to_end(work: Coroutine[None, None, None], wind_down: Callable[[], None] | None = None) -> bool:
    """Blocks until the work ends, and returns whether a signal came.

    The first signal calls `wind_down` in the event loop, and a further Ctrl-C cancels the work. With no `wind_down`,
    the first cancels it. The loop has a thread of its own, as the caller's thread may already run one.
    """
    runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
    loop = runner.get_loop()
    task = loop.create_task(work)
    is_interrupted = False

    def drive() -> None:
        with runner, suppress(asyncio.CancelledError):
            loop.run_until_complete(task)

    def on_signal(number: int) -> None:
        nonlocal is_interrupted
        if not is_interrupted:
            is_interrupted = True
            (wind_down or task.cancel)()
        elif number == signal.SIGINT:
            task.cancel()

    def interrupt(number: int, _: object = None) -> None:
        with suppress(RuntimeError):  # The loop has closed: there is nothing left to stop.
            loop.call_soon_threadsafe(on_signal, number)

    with _on_signals(interrupt), ThreadPoolExecutor(1) as thread:
        driven = thread.submit(drive)
        try:
            # Windows delivers Ctrl-C only between waits.
            while wait([driven], _POLL_SECONDS).not_done:
                pass
        except BaseException:
            interrupt(signal.SIGTERM)
            raise
    driven.result()
    return is_interrupted


@contextmanager
def _on_signals(handler: Callable[[int, object], None]) -> Iterator[None]:
    """Handles Ctrl-C, and any request to end that would kill the process. One that `nohup` ignores stays ignored."""
    fatal = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
    wanted = [signal.SIGINT, *(number for number in fatal if signal.getsignal(number) == signal.SIG_DFL)]
    is_main = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, handler) for number in wanted if is_main}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)
