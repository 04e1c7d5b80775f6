import os
import shutil
import subprocess
import sys

from judgementbench.analysis import results
from tests.support.server import Fail, fair
from tests.support.space import MODEL, Space
from tests.support.wire import Say

MARKERS = ["quokkaprompt", "quokkaitem", "quokkareply", "SECRETKEYMARKER"]
WIRES = ["openai/gpt-4o", "openai/gpt-5", "anthropic/claude-sonnet-4-5", "google/gemini-2.5-pro"]

# One process for several commands, which saves their imports.
IN_TURN = """
import sys
from judgementbench.cli import main
for line in sys.argv[1:]:
    sys.argv[1:] = line.split()
    try:
        main()
    except SystemExit as ended:
        assert ended.code == 0, line
"""


def test_marker_words_reach_no_file_and_no_terminal(server, tmp_path):
    """Through good runs, failed runs whose errors echo the prompt, and every command that prints results."""
    watched = [tmp_path / name for name in ("workspace", "home", "tmp", "site")]
    space, home, temp = Space(watched[0]), *watched[1:3]
    home.mkdir()
    temp.mkdir()
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("XDG_", "JB_"))}
    environment |= {"HOME": str(home), "USERPROFILE": str(home), "TMPDIR": str(temp), "OPENAI_LOG": "debug"}
    # Chromium's own profile is not under test, and its socket needs a shorter path than this.
    environment["BROWSER_PATH"] = str(tmp_path / "no-browser")
    output = []

    def command(*arguments, status=0):
        with space.spawn(*arguments, env=environment) as process:
            output.append(process.communicate(timeout=120)[0])
        assert process.returncode == status, output[-1]

    space.inbox.mkdir()
    rows = [
        f"t{n},Why quokkaprompt?,i{k},A quokkaitem worth {k},r{r},{k + r * (k % 2)}"
        for n in (1, 2)
        for k in range(5)
        for r in (0, 1)
    ]
    (space.inbox / "all.csv").write_text("\n".join(["task,prompt,item,text,rater,grade", *rows]))
    command("init")
    space.configure(run="backoff = 0\nretries = 1")
    command("import", space.inbox)
    shutil.rmtree(space.inbox)
    models = [word for model in WIRES for word in ("--model", model)]
    server.script = lambda seen: Say(f"quokkareply {seen.turns[0][:150]}\n{fair(seen).text}")
    command("run", *models)
    echoes = iter([500, 429, 400, 503, 422, 401] * 50)
    server.script = lambda seen: Fail(next(echoes), f"Bad: {seen.turns[0]} {seen.headers} quokkareply")
    command("run", *models, "--scaffold", "engineered-x2", status=3)
    server.script = lambda seen: Say("quokkareply")
    command("run", "--model", MODEL, status=3)
    readers = ["status", "leaderboard", "report", "diagnose", "audit openai/gpt-4o@plain", "check"]
    readers += ["release create one", "task drop t1 i1", "release diff one", "release list", "publish ../site"]
    ended = subprocess.run(
        [sys.executable, "-c", IN_TURN, *readers], cwd=space.root, env=environment, capture_output=True, text=True
    )
    output.append(ended.stdout + ended.stderr)
    assert ended.returncode == 0, output[-1]

    assert all(marker in str(server.seen[0]) for marker in MARKERS if marker != "quokkareply")
    files = [path for folder in watched for path in folder.rglob("*") if path.is_file()]
    assert len(files) > 20
    for marker in MARKERS:
        assert marker not in "".join(output)
        assert [path for path in files if marker.encode() in path.read_bytes() or marker in str(path)] == []


def test_an_unexpected_error_shows_neither_its_message_nor_a_traceback(space, monkeypatch):
    def crash(*_):
        raise ValueError("quokkaitem")

    monkeypatch.setattr(results, "score_tasks", crash)
    message = space.jb("leaderboard", status=1).text
    assert "ValueError" in message
    assert "JB_DEBUG" in message
    assert "quokkaitem" not in message
