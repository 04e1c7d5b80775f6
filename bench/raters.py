"""`jb gold status` for a crowd, in which each rater grades 50 items."""

import os
import random

from bench.measuring import JB, Figure, measure, ratio

ITEMS = 50


def figures(scratch):
    os.environ |= {"JB_IDENTITY": str(scratch / "identity.txt"), "OMP_NUM_THREADS": "1"}
    few, many = (measure(JB, "-C", _workspace(scratch, raters), "gold", "status") for raters in (200, 2000))
    name = "Peak memory of jb gold status with 2,000 raters"
    yield Figure(name, f"{many.megabytes:.0f} MB", "under 400 MB", many.megabytes < 400)
    yield ratio("Its time, against 200 raters", many.cpu, few.cpu, "CPU s", 12)


def _workspace(scratch, raters):
    rng, root, table = random.Random(0), scratch / str(raters), scratch / "grades.csv"
    rows = (
        f"t,Why?,i{item},Idea {item}.,r{rater},{rng.randint(0, 10)}" for rater in range(raters) for item in range(ITEMS)
    )
    table.write_text("\n".join(["task,prompt,item,text,rater,grade", *rows]))
    measure(JB, "init", root)
    measure(JB, "-C", root, "import", table)
    return root
