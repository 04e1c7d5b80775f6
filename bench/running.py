"""`jb run` beside `inspect_ai.eval()` and the bare SDK: the example's items, one loopback server."""

import json
import os
import shutil
import sys
import time
from collections import deque

from bench.baselines import MODEL
from bench.measuring import JB, measure, ratio
from judgementbench.core.workspace import shipped
from tests.support.server import Server, fair
from tests.support.space import read_csv, write_csv
from tests.support.wire import Say

TASKS, PASSES, CONCURRENCY = 100, 20, 64
CALLS = TASKS * PASSES


def figures(scratch):
    os.environ |= {"JB_IDENTITY": str(scratch / "identity.txt"), "XDG_DATA_HOME": str(scratch / "data")}
    help_times = [min(measure(JB.with_name(program), "--help").wall for _ in range(5)) for program in ("jb", "inspect")]
    yield ratio("jb --help, against inspect --help", *help_times, "s", 1 / 4)

    template = _workspace(scratch)
    with Server() as server:
        os.environ |= server.environment
        server.script = lambda seen: Say("The idea holds up, on balance. " * 60 + fair(seen).text)

        def run(name, repeats=1):
            root = shutil.copytree(template, scratch / name)
            job = ["--scaffold", f"plain-x{PASSES}", "--repeats", repeats, "--concurrency", CONCURRENCY]
            return measure(JB, "-C", root, "run", "--model", f"openai/{MODEL}", *job)

        ours = run("small")
        assert len(server.seen) == CALLS
        (prompts := scratch / "prompts.json").write_text(json.dumps([seen.turns[0] for seen in server.seen]))
        server.seen = deque(maxlen=1)
        for route, name, target in (("eval", "inspect_ai.eval()", 1 / 3), ("sdk", "the bare SDK", None)):
            theirs = measure(sys.executable, "-m", "bench.baselines", route, prompts, CONCURRENCY)
            per_call = (1000 * used.cpu / CALLS for used in (ours, theirs))
            yield ratio(f"CPU per call over {CALLS:,} calls, against {name}", *per_call, "ms", target)

        large = run("large", repeats=10)
        yield ratio(
            f"Peak memory at {10 * CALLS:,} calls, against {CALLS:,}", large.megabytes, ours.megabytes, "MB", 1.3
        )

        server.latency, server.seen, started = lambda seen: 1, [], time.monotonic()
        wall, ideal = run("slow").wall, CALLS / CONCURRENCY
        name = f"Wall time for {CALLS:,} calls of 1 s at concurrency {CONCURRENCY}, against the ideal"
        yield ratio(name, wall, ideal, "s", 1.15)
        yield ratio("The same, from the first request on", wall - (server.seen[0].time - started), ideal, "s")


def _workspace(scratch):
    prompts, items = (read_csv(shipped("tasks/example") / name) for name in ("tasks.csv", "items.csv"))
    rows = [
        (f"t{number}", source["prompt"], item["item"], item["text"])
        for number in range(TASKS)
        for source in [prompts[number % len(prompts)]]
        for item in items
        if item["task"] == source["task"]
    ]
    root = scratch / "template"
    measure(JB, "init", root)
    measure(JB, "-C", root, "import", write_csv(scratch / "all.csv", "task,prompt,item,text", rows))
    return root
