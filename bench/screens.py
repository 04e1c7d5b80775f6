"""How long each screen of `jb view` takes on the large workspace, the first time that it is opened."""

import html
import re
import shutil
import subprocess
import time
from collections import defaultdict
from urllib.parse import urljoin
from urllib.request import ProxyHandler, build_opener

from bench.measuring import JB, measure, ratio

TARGET = 0.25
ENTRY = "sim/judge-0@plain"

_OPENER = build_opener(ProxyHandler({}))


def screen_figures(large, warm_leaderboard, tries):
    """Each try is a new server, so no screen gains from an earlier visit to it."""
    root = _with_an_edited_scaffold(large)
    times = defaultdict(list)
    for number in range(tries):
        with subprocess.Popen(
            [JB, "-C", root, "view", "--no-open"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        ) as server:
            try:
                for name, seconds in _tour(server.stdout.readline().strip(), grade=4 + number).items():
                    times[name].append(seconds)
            finally:
                server.terminate()
    for name, seconds in times.items():
        target = None if name.startswith("(") else TARGET
        yield ratio(f"jb view: {name}, against a warm jb leaderboard", min(seconds), warm_leaderboard, "wall s", target)


def _with_an_edited_scaffold(large):
    """A copy in which every judge has run two versions of `plain`."""
    root = shutil.copytree(large, large.with_name("viewed"))
    path = root / "scaffolds" / "plain.toml"
    path.write_text(path.read_text().replace("{{ prompt }}", "Take care. {{ prompt }}"))
    measure(JB, "-C", root, "run", *(f"--model=sim/judge-{number}" for number in range(30)))
    measure(JB, "-C", root, "leaderboard")
    return root


def _tour(start, grade):
    times = {}

    def visit(name, address, form=None):
        started = time.monotonic()
        page = _OPENER.open(address, form).read().decode()
        times[name] = time.monotonic() - started
        return page

    def link(page, screen):
        return urljoin(start, html.unescape(re.search(rf'(?:href|action)="(/{screen}\?[^"]*)"', page)[1]))

    board = visit("(the first screen)", start)
    entry = visit("an entry", link(board, "entry"))
    visit("a task", link(entry, "task"))
    item = visit("an item", link(entry, "item"))
    visit("its calls", link(item, "calls"))
    visit("all models' disagreements", link(board, "disagreements"))
    visit("the tasks", link(board, "tasks"))
    visit("a search of them", link(board, "disagreements"), b"words=w123")
    visit("two entries", f"{link(board, 'compare')}&a={ENTRY}&b=sim/judge-1@critique")
    versions = visit("two versions", f"{link(board, 'compare')}&a={ENTRY}&b={ENTRY}~1")
    visit("an item under both", link(versions, "item"))
    settling = link(visit("the agenda", link(board, "agenda")), "settle")
    visit("an item to settle", settling)
    visit("the runs", link(board, "runs"))
    visit("an entry's failures", f"{link(board, 'runs').replace('/runs', '/failures')}&entry={ENTRY}")
    assert "scores moved" in visit("(settling an item, which scores everything again)", settling, b"gold=%d" % grade)
    visit("the leaderboard after that", start)
    return times
