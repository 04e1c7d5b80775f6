"""The workbench as a web application."""

import os
from urllib.parse import parse_qsl

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from judgementbench import InputError, JudgementBenchError
from judgementbench.api.wording import describe_error
from judgementbench.api.workbench.open_split import HoldoutClosedError, NoAccessError
from judgementbench.web.addresses import NotFoundError
from judgementbench.web.guard import Guard
from judgementbench.web.launcher import Launcher
from judgementbench.web.pages import page, style_sheet
from judgementbench.web.screens import FORMS, SCREENS
from judgementbench.web.visit import Served, Visit

_MOST_FORM_BYTES = 16_384
_GONE = "There is nothing at this address now. It may have been dropped, retired or moved to the other split."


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
        return page(visit, "problem", _GONE, 404)
    except Exception as error:
        if os.environ.get("JB_DEBUG") and not isinstance(error, JudgementBenchError):
            raise
        status = 403 if isinstance(error, NoAccessError) else 400 if isinstance(error, InputError) else 500
        return page(visit, "problem", describe_error(error), status)


def _screen_or_form(visit: Visit, name: str, *, is_form: bool) -> Response:
    workbench = visit.served.workbench
    try:
        name = name or ("leaderboard" if visit.split.vault.has("gold") else "runs")
        if name not in (FORMS if is_form else SCREENS):
            raise NotFoundError
        return RedirectResponse(FORMS[name](visit), 303) if is_form else page(visit, name, SCREENS[name](visit))
    except HoldoutClosedError as error:
        return page(visit, "holdout", workbench.looks(), 403, reason=str(error))
