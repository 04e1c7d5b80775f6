import json
import os
import re
import subprocess
import sys

from judgementbench.scoring import results
from tests.support.lessons import text_of
from tests.support.server import Fail, fair
from tests.support.space import MODEL, Space
from tests.support.wire import Say

MARKERS = ["quokkaprompt", "quokkaitem", "quokkareply", "SECRETKEYMARKER"]
WIRES = ["openai/gpt-4o", "openai/gpt-5", "anthropic/claude-sonnet-4-5", "google/gemini-2.5-pro"]

EVERY_WIRE = " ".join(f"--model {model}" for model in WIRES)

# One process for several commands, which saves their imports. "3 " is an exit status, and "as " sets the key.
IN_TURN = """
import os, sys
from judgementbench.cli import main
for line in sys.argv[1:]:
    if line.startswith("as "):
        os.environ["JB_IDENTITY"] = line.removeprefix("as ")
        continue
    status = 3 if line.startswith("3 ") else 0
    sys.argv[1:] = line.removeprefix("3 ").split()
    try:
        main()
    except SystemExit as ended:
        assert ended.code == status, line
"""
# A file that is deleted at once would escape a search afterwards.
NO_TEMPORARY_FILE = """
import os, sys
sys.addaudithook(lambda event, _: os._exit(9) if event.startswith("tempfile.") else None)
"""


class Watched:
    """A workspace of marker words, used with a home and a temporary folder of its own."""

    def __init__(self, folder):
        self.folder = folder / "watched"
        self.space, self.output = Space(self.folder / "workspace"), []
        home, temp = self.folder / "home", self.folder / "tmp"
        for made in (home, temp, self.space.root):
            made.mkdir(parents=True)
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith(("XDG_", "JB_"))}
        self.environment |= {"HOME": str(home), "USERPROFILE": str(home), "TMPDIR": str(temp), "OPENAI_LOG": "debug"}
        # Chromium's own profile is not under test, and its socket needs a shorter path than this.
        self.environment["BROWSER_PATH"] = str(folder / "no-browser")
        rows = [
            f"t{n},Why quokkaprompt?,i{k},A quokkaitem worth {k},r{r},{k + r * (k % 2)}"
            for n in (1, 2)
            for k in range(5)
            for r in (0, 1)
        ]
        (folder / "all.csv").write_text("\n".join(["task,prompt,item,text,rater,grade", *rows]))
        self.space.configure(run="backoff = 0\nretries = 1")
        self.set_up = ["init", "import ../../all.csv"]

    def run(self, *lines, preamble=""):
        command = [sys.executable, "-c", preamble + IN_TURN, *lines]
        ended = subprocess.run(command, cwd=self.space.root, env=self.environment, capture_output=True, text=True)
        self.output.append(ended.stdout + ended.stderr)
        assert ended.returncode == 0, self.output[-1]

    def check(self, server, *more):
        assert all(marker in str(server.seen) for marker in (*MARKERS, *more) if marker != "quokkareply")
        files = [path for path in self.folder.rglob("*") if path.is_file()]
        assert len(files) > 20
        for marker in (*MARKERS, *more):
            assert marker not in "".join(self.output)
            assert [path for path in files if marker.encode() in path.read_bytes() or marker in str(path)] == []


def echoing(seen):
    return Say(f"quokkareply {seen.turns[0][:150]}\n{fair(seen).text}")


def test_marker_words_reach_no_file_and_no_terminal(server, tmp_path):
    """Through good runs, failed runs whose errors echo the prompt, and every command that prints results."""
    watched, echoes = Watched(tmp_path), iter([500, 429, 400, 503, 422, 401] * 50)

    def script(seen):
        if seen.model == "judge":
            return Say("quokkareply")
        is_plain = sum(other.model == seen.model for other in server.seen) <= 2
        return echoing(seen) if is_plain else Fail(next(echoes), f"Bad: {seen.turns[0]} {seen.headers} quokkareply")

    server.script = script
    runs = [f"run {EVERY_WIRE}", f"3 run {EVERY_WIRE} --scaffold engineered-x2", f"3 run --model {MODEL}"]
    readers = ["status", "leaderboard", "report", "diagnose", "audit openai/gpt-4o@plain", "check"]
    readers += ["release create one", "task drop t1 i1", "release diff one", "release list"]
    readers += [f"publish ../site {EVERY_WIRE}"]
    watched.run(*watched.set_up, *runs, *readers)
    watched.check(server)


def test_nor_in_a_batched_run_or_on_either_side_of_a_labs_exchange(services, ada, tmp_path):
    watched, statuses = Watched(tmp_path), iter([500] * 8)
    services.script = lambda seen: Fail(status, seen.turns[0]) if (status := next(statuses, 0)) else echoing(seen)
    refusals = iter([Fail(400, "Bad: quokkaprompt")])
    services.before = lambda operation: next(refusals, None) if operation == "create" else None
    batches = ["3 run --model openai/gpt-4o --batch", f"3 run {EVERY_WIRE} --batch", "batch list"]
    batches += [f"run {EVERY_WIRE} --batch --wait"]
    exchange = [f"calls export ../calls.age --model offline/theirs --to {ada.public}", f"as {ada.path}"]
    exchange += [f"calls answer ../calls.age --model {MODEL} --out ../answers.jsonl", "as ", "import ../answers.jsonl"]
    watched.run(*watched.set_up, *batches, *exchange, "status", "check", preamble=NO_TEMPORARY_FILE)

    watched.check(services)
    assert {"calls.age", "answers.jsonl"} < {path.name for path in watched.folder.iterdir()}
    assert re.search(r"^offline/theirs .* plain", watched.output[0], re.MULTILINE)


def test_nor_through_a_lesson_a_scaffolds_versions_or_their_publication(server, tmp_path):
    watched = Watched(tmp_path)
    rows = [
        f"t{n},Why quokkaprompt?,i{k},quokkaitem {text_of(n, k).replace(',', '')},r,{k},quokkacomment"
        for n in (1, 2)
        for k in range(5)
    ]
    (tmp_path / "all.csv").write_text("\n".join(["task,prompt,item,text,rater,grade,comment", *rows]))
    rubric = json.dumps({"rubric": "These raters reward a quokkareply above all other things."})
    server.script = lambda seen: echoing(seen) if seen.answers else Say(rubric)
    run = f"run --model {MODEL} --scaffold examples --scaffold learned --scaffold mine"
    (watched.space.root / "scaffolds").mkdir()
    watched.space.write_scaffold("mine", "quokkaversion {{ prompt }} {{ answers }}")
    watched.run(*watched.set_up, f"learn --model {MODEL} --comments", run, preamble=NO_TEMPORARY_FILE)
    watched.space.write_scaffold("mine")
    readers = [
        "compare mine mine~1 --by item",
        "compare examples examples~1 --by task",
        "scaffolds",
        "status",
        "select",
    ]
    watched.run(
        "learn --examples 3", run, *readers, "report", "check", "release create one", f"publish ../site --model {MODEL}"
    )

    watched.check(server, "quokkacomment", "quokkaversion")
    assert "shown grades" in (watched.folder / "site" / "index.html").read_text()


def test_an_unexpected_error_shows_neither_its_message_nor_a_traceback(space, monkeypatch):
    def crash(*_):
        raise ValueError("quokkaitem")

    monkeypatch.setattr(results, "score_tasks", crash)
    message = space.jb("leaderboard", status=1).text
    assert "ValueError" in message
    assert "JB_DEBUG" in message
    assert "quokkaitem" not in message
