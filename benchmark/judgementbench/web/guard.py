"""Who may reach the workbench, and what a browser may do with its pages."""

from secrets import compare_digest

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from judgementbench.web.addresses import Addresses
from judgementbench.web.launcher import Launcher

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


class Guard:
    """The token is in every address and in no cookie, which a browser would send to every port of this machine."""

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
        if compare_digest(request.query_params.get("token", "").encode(), self._token):
            return self._app
        if self._launcher.redeem(request.query_params.get("ticket", "")):
            return RedirectResponse(self._home, 303)
        return _refusal("this address has no valid token. Use the one that `jb view` printed.")


def _refusal(reason: str) -> PlainTextResponse:
    return PlainTextResponse(f"Refused: {reason}", 403)
