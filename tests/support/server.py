"""A provider on loopback. Its `script` decides what becomes of each request."""

import asyncio
import json
import re
import threading
import time
from dataclasses import dataclass, field

from aiohttp import web

from judgementbench.core.hashing import uniform
from tests.support.wire import BY_PATH_ENDING, Say, system_of, turns_of

DROP, GARBAGE, HANG, CUT_SHORT = "drop", "garbage", "hang", "cut short"
DEADLINE = 60
"""The real seconds after which a test that is still waiting fails."""


@dataclass(frozen=True)
class Fail:
    status: int
    message: str = "Something went wrong."
    headers: dict = field(default_factory=dict)
    code: str | None = None


@dataclass(frozen=True)
class Raw:
    """A response with exactly this JSON body."""

    status: int
    body: object
    headers: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Seen:
    """A request, with how many were in flight when it came, itself included."""

    model: str
    body: dict
    headers: dict
    time: float
    in_flight: int

    @property
    def turns(self):
        return turns_of(self.body)

    @property
    def system(self):
        return system_of(self.body)

    @property
    def answers(self):
        return dict(re.findall(r'<answer id="(\d+)">(.*?)</answer>', self.turns[0], re.DOTALL))


def fair_scores(seen):
    """An item that says "worth 7" gets 7; any other gets a number that depends on its text."""
    worth = {key: re.search(r"worth (\d+(?:\.\d+)?)", text) for key, text in seen.answers.items()}
    return {key: float(match[1]) if match else len(seen.answers[key]) % 11 for key, match in worth.items()}


def fair(seen, **how):
    if '{"winner"' in seen.turns[0]:
        scores = fair_scores(seen)
        return Say(json.dumps({"winner": max(scores, key=scores.get)}), **how)
    return Say(f"Having weighed them:\n{json.dumps({'scores': fair_scores(seen)})}", **how)


class Server:
    def __init__(self):
        self.script = fair
        self.latency = lambda seen: 0
        self.keeps_alive = True
        self.seen = []
        self._arrival = threading.Condition()
        self._released = asyncio.Event()
        self._released.set()
        self._in_flight = 0
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    @property
    def environment(self):
        """Points every provider that the tests use at this server."""
        paths = {"ANTHROPIC": "", "GOOGLE": ""} | dict.fromkeys(("OPENAI", "LOOP", "OPENROUTER", "TOGETHER"), "/v1")
        return {f"{name}_BASE_URL": self.url + path for name, path in paths.items()} | {
            f"{name}_API_KEY": "sk-SECRETKEYMARKER" for name in paths
        }

    def wait_for(self, requests):
        with self._arrival:
            have_come = self._arrival.wait_for(lambda: len(self.seen) >= requests, DEADLINE)
        assert have_come, f"only {len(self.seen)} of {requests} requests came"

    def hold(self):
        """Send no reply until `release`."""
        self._loop.call_soon_threadsafe(self._released.clear)

    def release(self):
        self._loop.call_soon_threadsafe(self._released.set)

    async def delay(self, request, seconds):
        """Takes real time, unless the test uses the `clock` fixture."""
        await asyncio.sleep(seconds)

    def add_routes(self, router):
        router.add_post("/{path:.*}", self._handle)

    async def _start(self):
        app = web.Application(client_max_size=2**26)
        self.add_routes(app.router)
        app.on_response_prepare.append(self._prepare)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _prepare(self, request, response):
        if not self.keeps_alive:
            response.headers["Connection"] = "close"

    async def _handle(self, request):
        body = await request.json()
        model = body.get("model") or re.search(r"models/([^:]+):", request.path)[1]
        self._in_flight += 1
        try:
            seen = Seen(model, body, dict(request.headers), time.monotonic(), self._in_flight)
            with self._arrival:
                self.seen.append(seen)
                action = self.script(seen)
                self._arrival.notify_all()
            if isinstance(action, Say):
                async with asyncio.timeout(DEADLINE):
                    await self._released.wait()
                await self.delay(request, self.latency(seen))
                render = next(each for ending, each in BY_PATH_ENDING.items() if request.path.endswith(ending))
                content = action.edit(render(action, action.model or model, body))
                if isinstance(content, list):
                    return await self._stream(content, action.pause, request)
                return web.json_response(content)
            return await self._misbehave(action, request)
        finally:
            self._in_flight -= 1

    async def _stream(self, events, pause, request):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        for event in events:
            await response.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())
            await self.delay(request, pause)
        return response

    async def _misbehave(self, action, request):
        if isinstance(action, Raw):
            return web.json_response(action.body, status=action.status, headers=action.headers)
        if isinstance(action, Fail):
            error = {"message": action.message, "type": "error", "code": action.code or action.status}
            return web.json_response({"type": "error", "error": error}, status=action.status, headers=action.headers)
        if action == HANG:
            await self.delay(request, 300)
        if action == CUT_SHORT:
            response = web.StreamResponse(headers={"Content-Type": "application/json", "Content-Length": "500"})
            await response.prepare(request)
            await response.write(b'{"id": "chatcmpl-1", "choices": [')
            request.transport.close()
            return response
        if action == DROP:
            request.transport.abort()
        return web.Response(text="<html>Bad gateway", content_type="application/json")


def erring(seen):
    """Each model errs in its own way, and in another for each prompt."""
    scores = {
        key: round(0.6 * worth + 4 * uniform(seen.model, seen.turns[0], key), 1)
        for key, worth in fair_scores(seen).items()
    }
    return Say(json.dumps({"scores": scores}))


def fickle(seen):
    """The same for every model. It errs by the prompt, and a fifth of its first replies need a re-ask."""
    if len(seen.turns) == 1 and uniform("unreadable", seen.turns[0]) < 0.2:
        return Say("Let me think about that.")
    scores = {key: round(0.6 * worth + 4 * uniform(seen.turns[0], key), 1) for key, worth in fair_scores(seen).items()}
    if '{"winner"' in seen.turns[0]:
        return Say(json.dumps({"winner": max(scores, key=scores.get)}))
    return Say(json.dumps({"scores": scores}))
