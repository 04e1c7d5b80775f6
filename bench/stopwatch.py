"""Print the seconds that some work takes once its imports are done: `python -m bench.stopwatch WORK WORKSPACE`."""

import sys
import time
from contextlib import redirect_stdout, suppress
from importlib import import_module
from io import StringIO
from pathlib import Path

from judgementbench.cli import main
from judgementbench.core.workspace import Workspace
from judgementbench.store.keys import CACHE
from judgementbench.store.vault import Vault


def parse(root):
    vault = Vault(Workspace.at(root))
    for path in root.rglob("*.age"):
        if not path.is_relative_to(root / CACHE):
            vault.decrypt(path)


def leaderboard(root):
    sys.argv = ["jb", "-C", str(root), "leaderboard"]
    with redirect_stdout(StringIO()) as printed, suppress(SystemExit):
        main()
    assert "leads, with" in printed.getvalue()


if __name__ == "__main__":
    for module in ("judgementbench.scoring.leaderboard", "rich.table"):
        import_module(module)
    work = {"parse": parse, "leaderboard": leaderboard}[sys.argv[1]]
    started = time.monotonic()
    work(Path(sys.argv[2]))
    print(time.monotonic() - started)
