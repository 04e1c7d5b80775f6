"""One workspace taken through every command, so that each list in each JSON result has something in it."""

import json
import os
import shlex
from pathlib import Path

import click

from judgementbench import cli
from tests.support.lessons import drafting, text_of
from tests.support.server import Fail, fair, fair_scores
from tests.support.space import MODEL, OTHER, jb, write_csv, write_tables
from tests.support.wire import Say

A, B = f"{MODEL}@plain", f"{OTHER}@plain"
PUBLIC_KEY = "age1ql3z7hjy54pw3hyww5ayyfg7zqgvc7w3j2elw8zmrj2kg5sfn9aqmcac8p"

CONFIG = f"""preferred = "{A}"
[run]
backoff = 0
retries = 0
[models."{MODEL}"]
prices = {{ input = 1, output = 2 }}
released = 2025-01-01
[models."{OTHER}"]
prices = {{ input = 2, output = 4 }}
released = 2026-01-01
[blends.duo]
members = ["{A}", "{B}"]
weights = "fitted"
"""
STUDY = f"""claim = "The first is better."
changes = "The model."
held_fixed = "The scaffold."
measure = "trend"
entries = ["{A}", "{B}"]
refuted_if = "below"
threshold = 0
"""

STEPS = [
    "import tables",
    "task edit t6 --move-to holdout",
    f"run --model {MODEL} --model {OTHER} --scaffold plain --scaffold plain-x2 --dry-run",
    f"run --model {MODEL} --model {OTHER} --model control/length --scaffold plain --scaffold plain-x2 --split all",
    f"run --model {MODEL} --scaffold pairwise --scaffold facets-fitted",
    "run --model openai-api/loop/down --task t1",
    f"run --model {OTHER} --scaffold batches --task t1",
    "release create first",
    "import changes",
    "import typo.csv --keep-replies",
    "run --model control/random --release first",
    "release create second",
    "release list",
    "release diff first second",
    "leaderboard",
    "leaderboard --scaffold plain-x2 --split all --metric spearman",
    f"compare {A} {MODEL}@plain-x2",
    f"compare {A} {B} --versus control/length@plain",
    "compare plain-x2 plain",
    f"compare {MODEL}@plain-x2 {OTHER}@plain-x2 --gain-over plain",
    "findings",
    "plan --gap 0.1 --tasks 20 --items 10 --raters 3",
    "report",
    "report --reveal",
    "scaffolds",
    "diagnose",
    "select --also-holdout",
    f"run --race --model {A} --model {B} --model {MODEL}@plain-x2",
    f"audit {A} --probe guess --dry-run",
    f"audit {A} {B} --probe labels --probe guess --rate boldness --rated-by {OTHER}",
    f"rank answers.csv --prompt Why? --model {MODEL} --dry-run",
    f"rank answers.csv --prompt Why? --model {MODEL}@plain-x4 --reveal --out ranked.csv",
    "rank answers.csv --prompt Why? --model blend/duo",
    f"rank answers.csv --prompt Why? --model {MODEL}@facets-fitted",
    "study register first.toml",
    "study evaluate first",
    "study list",
    f"study publish first record --model {MODEL} --model {OTHER}",
    "gold status",
    "gold agenda --top 2 --reveal",
    "gold settle t1 i2 --gold 9 --severe",
    "gold packet --rater cy",
    "gold withdraw --rater bashir --task t2",
    "gold history",
    "calls export calls.jsonl --model offline/theirs --task t1",
    f"calls answer calls.jsonl --model {MODEL} --out results.jsonl --dry-run",
    f"calls answer calls.jsonl --model {MODEL} --out results.jsonl",
    "import results.jsonl strangers.jsonl",
    "run --model anthropic/claude-haiku-4-5 --task t1 --batch",
    "batch list",
    "batch cancel b1",
    "export exported",
    "export logs --format eval",
    f"publish site --model {MODEL} --model {OTHER} --model control/length --model blend/duo",
    "task new fresh --prompt Why? --dry-run",
    f"task new fresh --prompt Why? --generator {MODEL} -n 2",
    f"task add fresh --generator {MODEL} -n 3",
    "task add t1 --file answers.txt --author Ada",
    "task edit fresh --corrected-prompt How?",
    "task drop t3 i1",
    "task retire t4",
    "task check",
    "task list",
    "task show t1",
    "import unlike.csv",
    "learn --model offline/theirs --export drafts.jsonl --with-grades",
    f"learn --model {MODEL} --dry-run",
    f"learn --model {MODEL} --examples 3 --comments",
    "learn --reveal",
    f"run --model {MODEL} --scaffold examples --task t5",
    "learn --examples 4",
    f"run --model {MODEL} --scaffold examples --task t5",
    "compare examples examples~1 --by task",
    f"compare {MODEL}@plain control/length@plain --by item --reveal",
    "scaffolds",
    "scaffolds --restore examples~1",
    "status",
    f"key add ben {PUBLIC_KEY} --access gold",
    "key list",
    "key reseal",
    "key remove ben",
    "check",
    "doctor",
    "completion bash",
    "init other",
    "simulate trial --tasks 2 --items 4",
    "demo example",
]


def commands(command=cli.jb, words=()):
    """Every command that is not a group, by the words that follow `jb`."""
    if not isinstance(command, click.Group):
        return {" ".join(words): command}
    groups = (commands(member, (*words, word)) for word, member in command.commands.items())
    return {name: member for group in groups for name, member in group.items()}


def prepare(folder: Path, server):
    """Write the workspace and the files that the steps name. `folder` must be the current one."""
    os.environ["BROWSER_PATH"] = str(folder / "no-browser")
    server.script = _answer
    jb("init", "workspace")
    (folder / "workspace" / "judgementbench.toml").write_text(CONFIG)
    write_tables(folder / "tables", tasks=6)
    write_csv(
        folder / "tables" / "items.csv",
        "task,item,text,generator",
        [
            (f"t{task}", f"i{item}", f"Idea {'x' * item} is worth {(item * 7 + task - 1) % 11} here.", f"g{item % 2}")
            for task in range(1, 7)
            for item in range(1, 7)
        ],
    )
    write_csv(folder / "changes" / "gold.csv", "task,item,gold", [("t1", "i1", 0)])
    write_csv(
        folder / "changes" / "judges.csv",
        "task,item,model,scaffold,repeat,score",
        [("t1", "i1", MODEL, "plain", 1, 0.5)],
    )
    write_csv(folder / "typo.csv", "task,prompt", [("t2", "How could t2 be made to go better ?")])
    answers = [(f"Plan {number} is worth {number}.", f"author {number % 2}") for number in range(1, 7)]
    write_csv(folder / "answers.csv", "text,author", answers)
    (folder / "answers.txt").write_text("Plant an orchard by the gate.\nPlant an orchard by the gate!\n")
    (folder / "strangers.jsonl").write_text('{"custom_id": "jb-other"}\n')
    unlike = [(task, "Why?", f"i{n}", text_of(task, n), "annika", n) for task in ("u1", "u2") for n in range(3)]
    write_csv(folder / "unlike.csv", "task,prompt,item,text,rater,grade", unlike)
    (folder / "first.toml").write_text(STUDY)
    # The demo keeps its folder's settings, and a blend whose members have not run gives it an unranked entry.
    (folder / "example").mkdir()
    (folder / "example" / ".jb-demo").touch()
    (folder / "example" / "judgementbench.toml").write_text(f'[blends.duo]\nmembers = ["{A}", "{B}"]\n')


def run_step(step, *options):
    return jb("-C", "workspace", *shlex.split(step), *options, status=None)


def _answer(seen):
    if '{"rubric"' in seen.turns[0]:
        return drafting(seen)
    prompt = seen.turns[0]
    if seen.model == "down":
        return Fail(500)
    if '{"answers"' in prompt:
        return Say('{"answers": ["Keep bees.", "Open a market."]}')
    if '{"winner"' in prompt:
        return fair(seen, chances={"1": 0.7, "2": 0.3})
    if "Author 1:" in prompt:
        return _scores(seen, lambda number, worth: 1 + number % 2)
    if "soundness" in prompt:
        return _scores(seen, lambda number, worth: {"soundness": worth, "originality": number, "importance": 5})
    error = 3 if seen.model == "other" else 1
    return _scores(seen, lambda number, worth: min(10, worth + error * (number % 2)))


def _scores(seen, score):
    scores = {key: score(int(key), worth) for key, worth in fair_scores(seen).items()}
    return Say(json.dumps({"scores": scores}))
