"""Sealing the results of deferred requests. Each request takes one reply, however often that arrives."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from judgementbench.core.hashing import digest
from judgementbench.core.records import Call, Cause, Fault, Model, Reply
from judgementbench.providers.charges import is_answer, unless_truncated
from judgementbench.runner.reply_warnings import ReplyWarnings
from judgementbench.runner.request_options import suspected
from judgementbench.runner.served_models import ServedModels
from judgementbench.scaffolds import Replay, ScaffoldLibrary
from judgementbench.store import Vault
from judgementbench.store.journal import Attempt, DeferredRequest, Journal, Route
from judgementbench.store.tasks import TASKS

Results = Sequence[tuple[DeferredRequest, Reply | Fault]]


class Incoming:
    def __init__(self, vault: Vault, notify: Callable[[str], None]) -> None:
        self._vault = vault
        self._library = ScaffoldLibrary.of(vault)
        self._notify = notify
        self._warnings: dict[str, ReplyWarnings] = {}
        self._served: dict[str, ServedModels] = {}
        """Both by the model's fingerprint."""

    def seal(self, journal: Journal, route: Route, results: Results) -> list[Attempt]:
        """Gives the attempts that are new. They are on the disk when this returns."""
        if any(request.shows_grades for request, _ in results):
            self._vault.require(["gold"], "store the replies to calls that show grades")
        planned = self._planned(journal, results)
        added = []
        for request, result in results:
            if isinstance(result, Reply):
                result = unless_truncated(result, request.least_input)
            reply = result if isinstance(result, Reply) else None
            if all(_rank(reply) > _rank(earlier.reply) for earlier in journal.results_of(request)):
                attempt = _attempt(request, route, result, _is_complete(planned.get(request.call), result))
                if reply:
                    self._warnings_for(journal, request.entry.model).check(reply, request.options)
                    attempt = replace(attempt, from_another_model=not self.served(journal.model).admits(reply))
                added.append(attempt)
                journal.add(attempt)
        if added:
            journal.compact()
        return added

    def served(self, model: Model) -> ServedModels:
        if model.fingerprint not in self._served:
            self._served[model.fingerprint] = ServedModels.so_far(self._vault, model)
        return self._served[model.fingerprint]

    def _warnings_for(self, journal: Journal, name: str) -> ReplyWarnings:
        if (model := journal.model.fingerprint) not in self._warnings:
            self._warnings[model] = ReplyWarnings(lambda text: self._notify(f"{name} {text}"))
        return self._warnings[model]

    def _planned(self, journal: Journal, results: Results) -> dict[str, tuple[Replay, Call]]:
        """By identity, the calls that these requests' cells still plan."""
        planned: dict[str, tuple[Replay, Call]] = {}
        for scaffold, repeat in {(request.entry.scaffold, request.draw.repeat) for request, _ in results}:
            # A damaged task, or a scaffold that is gone or crashes, must not cost the replies.
            with suppress(Exception):
                if task := TASKS.get(self._vault, journal.task):
                    replay = Replay(
                        self._library.get(scaffold), task, repeat, journal.replies_to, pending=journal.pending
                    )
                    replay.advance()
                    calls = [*(outcome.call for outcome in replay.history), *replay.unfinished_round]
                    planned |= {journal.identity_of(call): (replay, call) for call in calls}
        return planned


def _rank(reply: Reply | None) -> int:
    """A result is sealed only if it is better than any before, as when a file is run again on a mended server."""
    if reply is None:
        return 0
    return 2 if is_answer(reply) else 1


def _is_complete(planned: tuple[Replay, Call] | None, result: Reply | Fault) -> bool | None:
    if isinstance(result, Fault):
        return False
    if planned:
        replay, call = planned
        with suppress(Exception):
            return replay.read(call, result).problem is None
    return None


def _attempt(request: DeferredRequest, route: Route, result: Reply | Fault, complete: bool | None) -> Attempt:
    if isinstance(result, Fault) and result.cause == Cause.REJECTED and suspected(request.options, result):
        result = replace(result, cause=Cause.OPTION_REJECTED)
    # Two people who seal the same result make the same record, so that a merge counts it once.
    attempt_id = digest(request.id, _rank(result if isinstance(result, Reply) else None))[:16]
    return replace(request.attempt(route, result, attempt_id), complete=complete)
