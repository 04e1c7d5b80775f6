"""A command in another process, whose output a test can wait for."""

import itertools
import multiprocessing
import os
import signal
import sys
from pathlib import Path
from unittest.mock import patch

from judgementbench.cli import main
from tests.support.server import DEADLINE

_CHANGES = ("os.rename", "os.remove", "os.mkdir", "os.rmdir")


def _kill_at(step):
    """Print a null byte before each change to the disk, and die in place of the one with this number."""
    steps = itertools.count(1)

    def before(event, arguments):
        if event in _CHANGES or (event == "open" and arguments[2] & os.O_CREAT):
            if next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)
            sys.stdout.write("\0")

    sys.addaudithook(before)


def _main(environment, pipe, arguments, kill_at):
    os.environ.update(environment)
    sys.stdout = sys.stderr = os.fdopen(os.dup(pipe.fileno()), "w", buffering=1, encoding="utf-8")
    sys.argv = ["jb", *map(str, arguments)]
    if kill_at is not None:
        _kill_at(kill_at)
    main()


class Background:
    """Forked from a process that has done the slow imports. Killed, if it still runs, when the `with` block ends."""

    def __init__(self, space, *arguments, kill_at=None):
        self.output = b""
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["tests.support.warm"])
        self._pipe, theirs = context.Pipe(duplex=False)
        self._process = context.Process(
            target=_main, args=(dict(os.environ), theirs, ["-C", space.root, *arguments], kill_at), daemon=True
        )
        # The fork server finds what to preload only through the environment.
        paths = filter(None, [str(Path(__file__).parents[2]), os.getenv("PYTHONPATH")])
        with theirs, patch.dict(os.environ, PYTHONPATH=os.pathsep.join(paths)):
            self._process.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.join()
        self._pipe.close()

    def send_signal(self, number):
        os.kill(self._process.pid, number)

    def wait_for(self, text):
        while text.encode() not in self.output:
            assert self._read(), f"ended without printing {text!r}: {self.output}"

    def wait(self):
        """Returns the exit status."""
        while self._read():
            pass
        self._process.join(DEADLINE)
        return self._process.exitcode

    def _read(self):
        assert self._pipe.poll(DEADLINE), f"printed nothing after {self.output}"
        more = os.read(self._pipe.fileno(), 4096)
        self.output += more
        return more
