"""Finding out whether Ollama gave its model the whole prompt.

Its OpenAI-compatible route cuts a long prompt, and drops whole messages, with no word. Only its own routes say.
"""

from contextlib import suppress
from typing import Any, cast

from inspect_ai.model import ModelAPI

from judgementbench.core.model_names import is_same_model
from judgementbench.core.records import Reply, Request
from judgementbench.providers.settings import messages_of


class OllamaContext:
    def __init__(self, api: ModelAPI, model: str, url: str) -> None:
        self._sdk = cast(Any, api).client
        self._model = model
        self._root = url.rstrip("/").removesuffix("/v1")

    async def fits(self, request: Request) -> bool:
        """Has the server read the prompt, uncut, and write one token. It keeps that work for the real request."""
        from openai import APIStatusError

        body = {
            "model": self._model,
            "messages": [{"role": message.role, "content": message.text} for message in messages_of(request)],
            "stream": False,
            "truncate": False,
            "options": {"num_predict": 1},
        }
        try:
            await self._sdk.post(f"{self._root}/api/chat", body=body, cast_to=object)
        except APIStatusError as error:
            # A proxy may offer only the compatible route.
            if error.status_code in (404, 405):
                return True
            if error.status_code == 400 and "context" in str(error.body):
                return False
            raise
        return True

    async def was_outgrown(self, reply: Reply) -> bool:
        """Whether the reply ran past the end of the context, from where the server drops the start of the prompt."""
        used = reply.usage.input + reply.usage.output if reply.usage else 0
        # No failure here may cost the reply.
        with suppress(Exception):
            running = (await self._sdk.get(f"{self._root}/api/ps", cast_to=object))["models"]
            return any(used > model["context_length"] for model in running if is_same_model(model["name"], self._model))
        return False
