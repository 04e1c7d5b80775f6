"""`jb run` beside `inspect_ai.eval()` and the bare SDK: the example's items, one loopback server."""

import json
import os
import shutil
import subprocess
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
IMPORTS = "import inspect_ai, openai.resources.chat, os; os._exit(0)"
"""It leaves at once, so that the time to shut down is not counted for it."""


def figures(scratch):
    os.environ |= {"JB_IDENTITY": str(scratch / "identity.txt"), "XDG_DATA_HOME": str(scratch / "data")}
    help_times = [min(measure(JB.with_name(program), "--help").wall for _ in range(5)) for program in ("jb", "inspect")]
    yield ratio("jb --help, against inspect --help", *help_times, "s", 1 / 4)

    template = _workspace(scratch)
    with Server() as server:
        os.environ |= server.environment
        server.script = lambda seen: Say("The idea holds up, on balance. " * 60 + fair(seen).text)

        def command(name, repeats=1):
            root = shutil.copytree(template, scratch / name)
            job = ["--scaffold", f"plain-x{PASSES}", "--repeats", repeats, "--concurrency", CONCURRENCY]
            return [JB, "-C", root, "run", "--model", f"openai/{MODEL}", *job]

        def run(name, repeats=1):
            return measure(*command(name, repeats))

        ours = run("small")
        assert len(server.seen) == CALLS
        (prompts := scratch / "prompts.json").write_text(json.dumps([seen.turns[0] for seen in server.seen]))
        server.seen = deque(maxlen=1)

        def baseline(route):
            return measure(sys.executable, "-m", "bench.baselines", route, prompts, CONCURRENCY)

        for route, name, target in (
            ("eval", "inspect_ai.eval()", 1 / 3),
            ("provider", "inspect-ai's provider layer alone, through which each call goes", 1.5),
            ("sdk", "the bare SDK", None),
        ):
            per_call = (1000 * used.cpu / CALLS for used in (ours, baseline(route)))
            yield ratio(f"CPU per call over {CALLS:,} calls, against {name}", *per_call, "ms", target)

        large = run("large", repeats=10)
        name = f"Peak memory at {10 * CALLS:,} calls, against {CALLS:,}"
        yield ratio(name, large.megabytes, ours.megabytes, "MB", 1.3)

        starts = [
            (_cpu_before_a_request(server, command(f"start-{number}")), measure(sys.executable, "-c", IMPORTS).cpu)
            for number in range(5)
        ]
        name = "CPU before the first request, against only importing inspect-ai and the SDK"
        yield ratio(name, *map(min, zip(*starts, strict=True)), "s", 1.3)

        server.latency = lambda seen: 1
        walls = (_wall_from_first_request(server, work) for work in (lambda: run("slow"), lambda: baseline("sdk")))
        name = (
            f"Wall time from the first of {CALLS:,} requests of 1 s at concurrency {CONCURRENCY}, against the bare SDK"
        )
        yield ratio(name, *walls, "s", 1.08)


def _cpu_before_a_request(server, command):
    """The command is killed as its first request arrives."""
    server.seen = []
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        server.wait_for(1)
        process.kill()
        _, _, usage = os.wait4(process.pid, 0)
    return usage.ru_utime + usage.ru_stime


def _wall_from_first_request(server, work):
    """Until the process has exited."""
    server.seen = []
    work()
    assert len(server.seen) == CALLS
    return time.monotonic() - server.seen[0].time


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
