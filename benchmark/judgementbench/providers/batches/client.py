"""The client for one model at its provider's batch service.

Requests are built, and responses read, by the live client with its network taken away. So a batched reply is the
reply that the same request would have had live.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, cast

from judgementbench.core.hashing import digest
from judgementbench.core.records import Call, Cause, Fault, Model, Reply, Request
from judgementbench.providers import internals
from judgementbench.providers.batches import BatchEntry, BatchService, Unconfirmed
from judgementbench.providers.client import ProviderClient
from judgementbench.providers.faults import classify_error, report_of
from judgementbench.store.journal_records import DeferredRequest


class ServiceError(Exception):
    """A batch service's failure. It keeps none of the provider's words, which may quote a prompt."""

    def __init__(self, fault: Fault) -> None:
        super().__init__(str(fault))
        self.fault = fault


class BatchClient:
    def __init__(self, model: Model, live: ProviderClient) -> None:
        """Takes over `live`, which then makes no live request, though it may have Anthropic count thinking tokens."""
        self.details = live.details
        self.options = live.options
        self.max_tokens = live.max_tokens
        self.service = _service(model, live)
        self.account = digest(
            live.url, live.api.api_key or getattr(getattr(live.api, "client", None), "api_key", None)
        )[:8]
        self._live = live
        internals.divert(live.api, live.config)

    async def entry(self, request_id: str, request: Request) -> BatchEntry:
        built = await internals.built_by(partial(self._live.ask, request))
        if built is None:
            raise ServiceError(Fault(Cause.REJECTED))
        return self.service.entry(request_id, built)

    async def read(self, sent: DeferredRequest, result: object) -> Reply | Fault | None:
        """Reads one of `BatchService.results`. Returns None if it cannot be made out, and so may hold a paid reply."""
        if isinstance(result, Fault):
            return result

        def respond(_: object) -> object:
            if isinstance(result, Exception):
                raise result
            return result

        internals.batch_hook.set(respond)
        # The task may have changed since, and a response is read the same whatever the prompt. As a re-ask, so that
        # all of an error's echo is ignored.
        request = Request(Call(sent.draw, "?", sent.shown), ("?", "?", "?"), omitted=sent.omitted)
        read = await self._live.ask(request)
        if isinstance(read, Reply):
            return read
        # A batch service bills no request that it reports as failed.
        return None if read.cause == Cause.GARBLED else replace(read, was_accepted=False)

    async def close(self) -> None:
        await self.service.close()
        await self._live.close()


@contextmanager
def service_errors() -> Iterator[None]:
    """Turns whatever a service's SDK raises into a ServiceError."""
    try:
        yield
    except (Unconfirmed, ServiceError):
        raise
    except Exception as error:
        report = report_of(error, None)
        fault = classify_error(report)
        raise ServiceError(fault if isinstance(fault, Fault) else Fault(Cause.REJECTED, report.status)) from None


def _service(model: Model, live: ProviderClient) -> BatchService:
    """Returns the model's batch service. Each SDK is slow to load, so only the one that is wanted is."""
    api = cast(Any, live.api)
    if model.provider == "openai":
        from judgementbench.providers.batches.openai import OpenAIBatches

        return OpenAIBatches(api.client)
    if model.provider == "anthropic":
        from judgementbench.providers.batches.anthropic import AnthropicBatches

        return AnthropicBatches(api.client)
    from judgementbench.providers.batches.gemini import GeminiBatches

    return GeminiBatches(internals.gemini_connector(api), api.service_model_name())
