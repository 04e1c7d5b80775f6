"""The wire formats of OpenAI (two), Anthropic and Gemini, as far as a judge uses them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from math import log
from unittest.mock import patch

CHAT = "openai/gpt-4o"
RESPONSES = "openai/gpt-5"
CLAUDE = "anthropic/claude-sonnet-4-5"
GEMINI = "google/gemini-2.5-pro"
OPENROUTER = "openrouter/anthropic/claude-sonnet-4.5"


@dataclass(frozen=True)
class Say:
    """A reply. `stop` is "finished", "length" or "refusal"."""

    text: str
    stop: str = "finished"
    model: str | None = None
    tokens_in: int = 1000
    tokens_out: int = 200
    reasoning_tokens: int = 0
    cache_read: int = 0
    cache_write: int = 0
    """With `cache_read`, a part of `tokens_in`. Only Anthropic's format and OpenAI's newer one carry them."""
    chances: dict | None = None
    """Of the tokens that could have stood for the text's last digit. Sent if log-probabilities are asked for."""
    edit: Callable = lambda content: content
    """Changes the body, or a stream's list of events, before it is sent."""
    pause: float = 0
    """The seconds between a stream's events."""


SYSTEM_ROLES = ("system", "developer")


def turns_of(body):
    return [_text_of(message) for message in _messages_in(body) if message.get("role") not in SYSTEM_ROLES]


def system_of(body):
    if apart := body.get("system") or body.get("systemInstruction", {}).get("parts"):
        return _text_of({"content": apart})
    return "".join(_text_of(message) for message in _messages_in(body) if message.get("role") in SYSTEM_ROLES)


def _messages_in(body):
    return body.get("messages") or body.get("input") or body["contents"]


def _text_of(message):
    content = message.get("content") or message["parts"]
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


def _logprobs(say):
    def token(text, chance=1):
        return {"token": text, "logprob": log(chance), "bytes": None}

    before, digit, after = re.fullmatch(r"(.*)(\d)(\D*)", say.text, re.DOTALL).groups()
    verdict = token(digit, say.chances[digit]) | {"top_logprobs": [token(*each) for each in say.chances.items()]}
    return {"content": [token(before) | {"top_logprobs": []}, verdict, token(after) | {"top_logprobs": []}]}


def chat_completions(say, model, body):
    message = {"role": "assistant", "content": say.text}
    if say.stop == "refusal":
        message = {"role": "assistant", "content": None, "refusal": say.text}
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1,
        "model": model,
        "choices": [
            {"index": 0, "message": message, "finish_reason": "length" if say.stop == "length" else "stop"}
            | ({"logprobs": _logprobs(say)} if say.chances and body.get("logprobs") else {})
        ],
        "usage": {
            "prompt_tokens": say.tokens_in,
            "completion_tokens": say.tokens_out,
            "total_tokens": say.tokens_in + say.tokens_out,
            "completion_tokens_details": {"reasoning_tokens": say.reasoning_tokens},
        },
    }


def responses(say, model, body):
    part = {"type": "output_text", "text": say.text, "annotations": []}
    if say.stop == "refusal":
        part = {"type": "refusal", "refusal": say.text}
    return {
        "id": "resp_1",
        "object": "response",
        "created_at": 1,
        "model": model,
        "status": "incomplete" if say.stop == "length" else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if say.stop == "length" else None,
        "output": [{"id": "msg_1", "type": "message", "role": "assistant", "status": "completed", "content": [part]}],
        "parallel_tool_calls": False,
        "tool_choice": "none",
        "tools": [],
        "usage": {
            "input_tokens": say.tokens_in,
            "input_tokens_details": {"cached_tokens": say.cache_read, "cache_write_tokens": say.cache_write},
            "output_tokens": say.tokens_out,
            "output_tokens_details": {"reasoning_tokens": say.reasoning_tokens},
            "total_tokens": say.tokens_in + say.tokens_out,
        },
    }


def messages(say, model, body):
    reason = {"finished": "end_turn", "length": "max_tokens", "refusal": "refusal"}[say.stop]
    usage = {
        "input_tokens": say.tokens_in - say.cache_read - say.cache_write,
        "cache_read_input_tokens": say.cache_read,
        "cache_creation_input_tokens": say.cache_write,
        "output_tokens": say.tokens_out,
    }
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": model, "usage": usage}
    if not body.get("stream"):
        return message | {"content": [{"type": "text", "text": say.text}], "stop_reason": reason}
    return [
        {"type": "message_start", "message": message | {"content": [], "stop_reason": None}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": say.text}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": reason, "stop_sequence": None}, "usage": usage},
        {"type": "message_stop"},
    ]


def generate_content(say, model, body):
    reason = {"finished": "STOP", "length": "MAX_TOKENS", "refusal": "SAFETY"}[say.stop]
    return {
        "candidates": [
            {"index": 0, "content": {"role": "model", "parts": [{"text": say.text}]}, "finishReason": reason}
        ],
        "modelVersion": model,
        "usageMetadata": {
            "promptTokenCount": say.tokens_in,
            "candidatesTokenCount": say.tokens_out - say.reasoning_tokens,
            "thoughtsTokenCount": say.reasoning_tokens,
            "totalTokenCount": say.tokens_in + say.tokens_out,
        },
    }


BY_PATH_ENDING = {
    "/chat/completions": chat_completions,
    "/responses": responses,
    "/messages": messages,
    ":generateContent": generate_content,
}


def drops_unnoticed():
    """Lets a setting that is not sent through, as for a provider where that cannot be detected."""
    return patch("judgementbench.providers.client.dropped_settings", return_value=[])
