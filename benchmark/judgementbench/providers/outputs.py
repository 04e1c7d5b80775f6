"""What came back from a provider, as a reply or a fault."""

import re
from collections.abc import Iterable, Mapping
from math import exp, inf, isfinite, log
from typing import Any

from inspect_ai.model import ContentReasoning, Logprob, ModelCall, ModelOutput, ModelUsage

from judgementbench.core.records import Cause, Fault, Reply, Request, Stop, Token, Usage
from judgementbench.core.text import encodable
from judgementbench.providers.error_report import without_echo
from judgementbench.providers.faults import blames_max_tokens

_STOPS = {"max_tokens": Stop.CUT_OFF, "model_length": Stop.OVERFLOW, "content_filter": Stop.REFUSED}
_BROKE_OFF = re.compile(r"error|abort|cancel|fail|timeout|resource|other", re.IGNORECASE)
_TAIL_TOKENS = 16
_CODE = re.compile(r"[\w-]{1,60}", re.ASCII)
_SETTING = re.compile(
    r"temperature|top_?[pk]|seed|max_\w*tokens|maxOutputTokens|thinking\w*|reasoning\w*|output_config|service_tier"
)


def result_of(
    output: ModelOutput, wire: ModelCall | None, request: Request | None, *, is_routed: bool = False
) -> Reply | Fault:
    """`wire` holds the request and the response as they were, where the provider records them.

    `is_routed` says that it is OpenRouter's, whose cost is known to be in dollars.
    """
    sent = _settings_in(wire.request) if wire else {}
    response: Mapping[str, Any] = wire.response if wire and wire.response else {}
    usage = _usage(output.usage) if output.usage else None
    if output.empty:
        # With usage it was billed, and so belongs in the ledger as a reply.
        return Reply("", usage=usage, sent=sent) if usage else Fault(Cause.GARBLED)
    choice = output.choices[0]
    # OpenAI reports a refusal as an ordinary stop, with the refusal beside it.
    refused = choice.stop_details is not None and choice.stop_details.type == "refusal"
    stop = Stop.REFUSED if refused else _STOPS.get(choice.stop_reason, Stop.FINISHED)
    if stop == Stop.OVERFLOW and not usage and blames_max_tokens(without_echo(output.completion, request)):
        return Fault(Cause.REJECTED, 400, setting="max_tokens")
    if stop != Stop.FINISHED and not usage and wire and wire.error:
        # inspect-ai passes some errors off as replies, with the error's words as the text.
        return Reply("", stop, sent=sent)
    if stop == Stop.FINISHED and _broke_off(response):
        return Fault(Cause.BROKE_OFF, usage=usage)
    reasoning = (
        (part.summary if part.redacted else part.reasoning) or ""
        for part in choice.message.content_list
        if isinstance(part, ContentReasoning)
    )
    category = choice.stop_details.category if choice.stop_details and stop == Stop.REFUSED else None
    return Reply(
        text=encodable(output.completion),
        stop=stop,
        usage=usage,
        served_model=_printable(output.model),
        reasoning=encodable("\n".join(reasoning)),
        sent=sent,
        tail=tuple(map(_token, choice.logprobs.content[-_TAIL_TOKENS:])) if choice.logprobs else (),
        service_tier=_printable(response.get("service_tier")),
        # Only a code is kept, as a provider's sentences may quote the prompt.
        refusal=category if category and _CODE.fullmatch(category) else None,
        host=_printable(response.get("provider")),
        cost=_routers_cost(response) if is_routed else None,
    )


def _routers_cost(response: Mapping[str, Any]) -> float | None:
    """What OpenRouter billed. With the user's own key for the host, that is only its fee, and the host's is added."""
    usage = response.get("usage")
    if not isinstance(usage, Mapping):
        return None
    costs = [usage.get("cost")]
    if usage.get("is_byok"):
        details = usage.get("cost_details")
        costs.append(details.get("upstream_inference_cost") if isinstance(details, Mapping) else None)
    known = [float(cost) for cost in costs if isinstance(cost, int | float) and 0 <= cost < inf]
    return sum(known) if len(known) == len(costs) else None


def _printable(name: object) -> str | None:
    if not name or not isinstance(name, str):
        return None
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in name)


def _broke_off(response: Mapping[str, Any]) -> bool:
    """Anthropic always says why a whole reply ended. Some other servers never do, so there only a failure counts."""
    if "stop_reason" in response:
        return response["stop_reason"] is None
    first: Mapping[str, Any] = next(iter(response.get("choices") or response.get("candidates") or ()), {})
    reason = first.get("finish_reason") or first.get("finishReason") or response.get("status")
    return bool(first.get("error") or _BROKE_OFF.search(str(reason)))


def _token(token: Logprob) -> Token:
    has_digit = any(character.isdigit() for character in token.token)
    alternatives = token.top_logprobs if has_digit and token.top_logprobs else []
    return Token(
        encodable(token.token), _merged_logprobs((encodable(other.token), other.logprob) for other in alternatives)
    )


def _merged_logprobs(logprobs: Iterable[tuple[str, float]]) -> dict[str, float]:
    """Different tokens may be spelt alike."""
    totals: dict[str, float] = {}
    for text, logprob in logprobs:
        if isfinite(logprob):
            low, high = sorted((totals.get(text, float("-inf")), logprob))
            totals[text] = high + log(1 + exp(low - high))
    return totals


def _usage(usage: ModelUsage) -> Usage:
    cached, written = usage.input_tokens_cache_read or 0, usage.input_tokens_cache_write or 0
    tokens_in = max(0, usage.input_tokens + cached + written)
    if min(cached, written) < 0 or cached + written > tokens_in:
        cached = written = 0
    reasoning, tokens_out = max(0, usage.reasoning_tokens or 0), max(0, usage.output_tokens)
    # Some servers count reasoning apart from the completion. It is billed as output all the same.
    if reasoning > tokens_out:
        tokens_out += reasoning
    # A total that comes alone is priced as output, the costlier kind.
    if tokens_in or not tokens_out:
        tokens_out = max(tokens_out, usage.total_tokens - tokens_in)
    return Usage(tokens_in, cached, tokens_out, reasoning, written)


def _settings_in(body: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that were really sent. Providers drop some silently, and add defaults of their own."""
    flat = {**body, **(body.get("generation_config") or {}), **(body.get("extra_body") or {})}
    return {name: value for name, value in flat.items() if value is not None and _SETTING.fullmatch(name)}
