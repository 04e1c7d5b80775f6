"""Serves the workbench on loopback: who may reach it, which screen answers an address, and how a browser is let in."""

import os
import secrets
import socket
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import parse_qsl

import uvicorn
from starlette.applications import Starlette
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection, Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from judgementbench.core.errors import InputError, JudgementBenchError, describe_error
from judgementbench.workbench import agenda, entries, failures, items
from judgementbench.workbench.state import HoldoutClosedError, NoAccessError, Workbench
from judgementbench.workbench.visit import Addresses, NotFoundError, Served, Visit, page, style_sheet

LOOPBACK = "127.0.0.1"

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; base-uri 'none'; "
        "frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    # With no referrer at all, a browser would send "null" as the origin of the page's own forms.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

_MOST_FORM_BYTES = 16_384
_GONE = "There is nothing at this address now. It may have been dropped, retired or moved to the other split."


def _holdout_screen(visit: Visit) -> Response:
    return page(visit, "holdout", looks=visit.served.workbench.looks())


def _holdout_form(visit: Visit) -> str:
    if "open" not in visit.parameters:
        visit.served.workbench.close_holdout()
        return visit.at.in_dev("")
    visit.served.workbench.open_holdout()
    return visit.at.in_dev("", split="holdout")


SCREENS = {
    "leaderboard": entries.leaderboard_screen,
    "entry": entries.entry_screen,
    "tasks": items.tasks_screen,
    "task": items.task_screen,
    "item": items.item_screen,
    "calls": items.calls_screen,
    "disagreements": items.disagreements_screen,
    "compare": entries.compare_screen,
    "agenda": agenda.agenda_screen,
    "settle": agenda.settle_screen,
    "runs": failures.runs_screen,
    "failures": failures.failures_screen,
    "holdout": _holdout_screen,
}
FORMS = {"disagreements": items.search_form, "settle": agenda.settle_form, "holdout": _holdout_form}
"""Each handler returns the address to go to next, so that the browser keeps no copy of what was sent."""


class Launcher:
    """A page that only its owner can read, and that leads to the workbench with a ticket which works once.

    It keeps the workbench's address out of the browser's command line, which every user can read.
    """

    def __init__(self, folder: Path) -> None:
        self._path = folder / f"view-{secrets.token_hex(4)}.html"
        self._ticket: str | None = None

    def write(self, origin: str) -> str:
        """Writes the page, and returns its address."""
        self._ticket = secrets.token_urlsafe(24)
        page = f'<!doctype html><meta http-equiv="refresh" content="0; url={origin}/?ticket={self._ticket}">'
        self._path.parent.mkdir(exist_ok=True)
        self._path.touch(mode=0o600, exist_ok=False)
        self._path.write_text(page, encoding="utf-8")
        return self._path.resolve().as_uri()

    def redeem(self, ticket: str) -> bool:
        if is_valid := self._ticket is not None and secrets.compare_digest(ticket.encode(), self._ticket.encode()):
            self.close()
        return is_valid

    def close(self) -> None:
        self._ticket = None
        with suppress(OSError):
            self._path.unlink()


class Guard:
    """The middleware that refuses strangers' requests, and limits what a browser may do with the pages.

    The token is in every address and in no cookie, which a browser would send to every port of this machine.
    """

    def __init__(self, app: ASGIApp, token: str, port: int, launcher: Launcher) -> None:
        self._launcher = launcher
        self._home = Addresses(token)("")
        self._app = app
        self._token = token.encode()
        self._hosts = {f"{LOOPBACK}:{port}", f"localhost:{port}"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await self._responder(HTTPConnection(scope))(scope, receive, send_with_headers)

    def _responder(self, request: HTTPConnection) -> ASGIApp:
        host = request.headers.get("host")
        # Another site can point its own name at this machine, and its pages could then read these.
        if host not in self._hosts:
            return _refusal("this is not the workbench's host name.")
        if request.headers.get("origin") not in (None, f"http://{host}"):
            return _refusal("this request comes from another site.")
        if secrets.compare_digest(request.query_params.get("token", "").encode(), self._token):
            return self._app
        if self._launcher.redeem(request.query_params.get("ticket", "")):
            return RedirectResponse(self._home, 303)
        return _refusal("this address has no valid token. Use the one that `jb view` printed.")


def _refusal(reason: str) -> PlainTextResponse:
    return PlainTextResponse(f"Refused: {reason}", 403)


def create_app(served: Served, port: int, launcher: Launcher) -> ASGIApp:
    # It never gives way while it works, so requests take turns and the workbench needs no lock.
    async def respond(request: Request) -> Response:
        form = b""
        async for chunk in request.stream():
            if len(form := form + chunk) > _MOST_FORM_BYTES:
                return PlainTextResponse("Refused: this form is too long.", 413)
        fields = [*request.query_params.items(), *parse_qsl(form.decode("ascii", "replace"))]
        visit = Visit(served, {name: value.strip() for name, value in fields if value.strip()})
        return _response(visit, request.path_params["name"], is_form=request.method == "POST")

    routes = [Route("/style.css", lambda _: style_sheet()), Route("/{name:path}", respond, methods=["GET", "POST"])]
    return Guard(Starlette(routes=routes), served.token, port, launcher)


def _response(visit: Visit, name: str, *, is_form: bool) -> Response:
    try:
        return _screen_or_form(visit, name, is_form=is_form)
    except NotFoundError:
        return page(visit, "problem", 404, message=_GONE)
    except Exception as error:
        if os.environ.get("JB_DEBUG") and not isinstance(error, JudgementBenchError):
            raise
        status = 403 if isinstance(error, NoAccessError) else 400 if isinstance(error, InputError) else 500
        return page(visit, "problem", status, message=describe_error(error))


def _screen_or_form(visit: Visit, name: str, *, is_form: bool) -> Response:
    try:
        name = name or ("leaderboard" if visit.split.vault.has("gold") else "runs")
        if name not in (FORMS if is_form else SCREENS):
            raise NotFoundError
        return RedirectResponse(FORMS[name](visit), 303) if is_form else SCREENS[name](visit)
    except HoldoutClosedError as error:
        return page(visit, "holdout", 403, looks=visit.served.workbench.looks(), reason=str(error))


class WorkbenchServer(uvicorn.Server):
    """The workbench's server. It listens on a free port from the start, so `address` can be opened at once."""

    def __init__(self, workbench: Workbench) -> None:
        self._socket = socket.create_server((LOOPBACK, 0))
        port, token = self._socket.getsockname()[1], secrets.token_urlsafe(24)
        self._origin, self._launcher = f"http://{LOOPBACK}:{port}", Launcher(workbench.folder / ".locks")
        self.address = self._origin + Addresses(token)("")
        app = create_app(Served(workbench, token), port, self._launcher)
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            proxy_headers=False,
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=1,
        )
        super().__init__(config)

    def launch_address(self) -> str:
        """Returns an address that holds no secret, and leads this user's browser to the workbench once."""
        return self._launcher.write(self._origin)

    def serve_until_stopped(self) -> None:
        with self._socket, closing(self._launcher):
            self.run([self._socket])
