"""`jb gold status` for a crowd in which each rater grades 50 items, and the gold of simulated panels."""

import os
import random
from dataclasses import replace
from statistics import fmean

from bench.measuring import JB, Figure, measure, ratio
from judgementbench.core.errors import AmbiguousInputError
from judgementbench.grading.packets import Sharing
from judgementbench.grading.rulings import Panel as Imported
from judgementbench.grading.rulings import with_group_rulings, with_rater_rulings
from judgementbench.store.gold import Gold
from judgementbench.tables.columns import Intent
from tests.support.panels import DESIGNS, Panel, perfect_judges_scores, share_of_a_real_gap_kept

ITEMS = 50
TRIALS = 300


def figures(scratch):
    os.environ |= {"JB_IDENTITY": str(scratch / "identity.txt"), "OMP_NUM_THREADS": "1"}
    few, many = (measure(JB, "-C", _workspace(scratch, raters), "gold", "status") for raters in (200, 2000))
    name = "Peak memory of jb gold status with 2,000 raters"
    yield Figure(name, f"{many.megabytes:.0f} MB", "under 400 MB", many.megabytes < 400)
    yield ratio("Its time, against 200 raters", many.cpu, few.cpu, "CPU s", 12)
    yield from _gold()
    yield from _questions()


def _gold():
    for design, target in zip(DESIGNS, (0.89, 0.88, 0.86, 0.85), strict=True):
        plain, whole = perfect_judges_scores(design, 2000)
        name, value = (
            f"A perfect judge's score when raters share out items: {design}",
            f"{whole:.3f}; plain, {plain:.3f}",
        )
        yield Figure(name, value, f"within 0.015 of {target}", abs(whole - target) <= 0.015)
    for old, new in (((0, 1), (1, 2)), ((0, 1, 2), (1, 2, 3)), ((0, 1, 2), (2, 3, 4))):
        kept = share_of_a_real_gap_kept(old, new, 2000)
        name = f"The share of a real gap that stays in gold, from old items by raters {old} to new ones by {new}"
        yield Figure(name, f"{kept:.1%}", "at least 80%", kept >= 0.8)


def _questions():
    for tasks in (1, 8):
        for name, raters, sharing, change in (
            ("three sound raters", "abc", Sharing(), None),
            ("one reversed rater of three", "abc", Sharing(), lambda grade: 10 - grade),
            ("two raters who share no item and are alike", "ab", Sharing(per_item=1), None),
            ("the same, with one grading 2 higher", "ab", Sharing(per_item=1), lambda grade: grade + 2),
            ("the same, with one grading from 1 to 5", "ab", Sharing(per_item=1), lambda grade: round(1 + 0.4 * grade)),
        ):
            rate = fmean(_is_asked(Panel(seed, tasks).grade(raters, sharing), change) for seed in range(TRIALS))
            figure = Figure(f"Imports that stop, with tasks of 20 items, {tasks} in all: {name}", f"{rate:.1%}")
            yield figure if change else replace(figure, target="under 3%", is_met=rate < 0.03)


def _is_asked(panel, change):
    for _, gold in panel.graded if change else ():
        gold.grades["a"] = {item: change(grade) for item, grade in gold.grades["a"].items()}
    try:
        with_rater_rulings([Imported(task, gold, Gold(task.id)) for task, gold in panel.graded], Intent(), {})
        with_group_rulings(panel.graded, None)
    except AmbiguousInputError:
        return True
    return False


def _workspace(scratch, raters):
    rng, root, table = random.Random(0), scratch / str(raters), scratch / "grades.csv"
    rows = (
        f"t,Why?,i{item},Idea {item}.,r{rater},{rng.randint(0, 10)}" for rater in range(raters) for item in range(ITEMS)
    )
    table.write_text("\n".join(["task,prompt,item,text,rater,grade", *rows]))
    measure(JB, "init", root)
    measure(JB, "-C", root, "import", table)
    return root
