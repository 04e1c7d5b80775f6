"""`jb gold status` for a crowd in which each rater grades 50 items, and its warning about simulated raters."""

import os
import random

from bench.measuring import JB, Figure, measure, ratio
from judgementbench.core.phrases import counted
from judgementbench.grading.assignment import Sharing
from judgementbench.grading.generosity import generosity_gaps
from tests.support.panels import Panel

ITEMS = 50
TRIALS = 300


def figures(scratch):
    os.environ |= {"JB_IDENTITY": str(scratch / "identity.txt"), "OMP_NUM_THREADS": "1"}
    few, many = (measure(JB, "-C", _workspace(scratch, raters), "gold", "status") for raters in (200, 2000))
    name = "Peak memory of jb gold status with 2,000 raters"
    yield Figure(name, f"{many.megabytes:.0f} MB", "under 400 MB", many.megabytes < 400)
    yield ratio("Its time, against 200 raters", many.cpu, few.cpu, "CPU s", 12)
    yield from _generosity()


def _generosity():
    for tasks, least_found in ((1, 0.5), (8, 0.95)):
        for offset in (0, 2):
            panels = (Panel(seed, tasks).grade("abcd", Sharing(per_item=2), {"a": offset}) for seed in range(TRIALS))
            rate = sum(bool(generosity_gaps(panel.graded)) for panel in panels) / TRIALS
            target, is_met = (
                (f"{least_found:.0%} or more", rate >= least_found) if offset else ("under 3%", rate < 0.03)
            )
            name = (
                f"Warnings of generosity over {counted(tasks, 'task')}, when one of four raters grades {offset} higher"
            )
            yield Figure(name, f"{rate:.1%}", target, is_met)


def _workspace(scratch, raters):
    rng, root, table = random.Random(0), scratch / str(raters), scratch / "grades.csv"
    rows = (
        f"t,Why?,i{item},Idea {item}.,r{rater},{rng.randint(0, 10)}" for rater in range(raters) for item in range(ITEMS)
    )
    table.write_text("\n".join(["task,prompt,item,text,rater,grade", *rows]))
    measure(JB, "init", root)
    measure(JB, "-C", root, "import", table)
    return root
