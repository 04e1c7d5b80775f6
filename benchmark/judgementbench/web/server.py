"""Serving the workbench on loopback."""

import secrets
import socket
from contextlib import closing

import uvicorn

from judgementbench.api.workbench.workbench import Workbench
from judgementbench.web.addresses import Addresses
from judgementbench.web.app import create_app
from judgementbench.web.guard import LOOPBACK
from judgementbench.web.launcher import Launcher
from judgementbench.web.visit import Served


class WorkbenchServer(uvicorn.Server):
    """It listens from the start, on a free port, so `address` can be opened before `serve_until_stopped` is called."""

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
        """An address that holds no secret, and leads this user's browser to the workbench once."""
        return self._launcher.write(self._origin)

    def serve_until_stopped(self) -> None:
        with self._socket, closing(self._launcher):
            self.run([self._socket])
