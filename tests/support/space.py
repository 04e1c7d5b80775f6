"""A workspace driven through the command line, as a user would drive it."""

import csv
import json
import logging
import os
import shlex
import shutil
import subprocess
import sys
import warnings
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from io import BytesIO, TextIOWrapper
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

from judgementbench.cli import main
from judgementbench.core.workspace import Workspace
from judgementbench.store import journal
from judgementbench.store.task_names import task_stem
from judgementbench.store.vault import Vault

FIXTURES = Path(__file__).parents[1] / "fixtures"
MODEL = "openai-api/loop/judge"
OTHER = "openai-api/loop/other"


@dataclass(frozen=True)
class Result:
    status: int
    out: str
    err: str

    @property
    def text(self):
        return self.out + self.err


def jb(*arguments, status=0):
    """Run a command in this process, and check how it ends."""
    out, err = (TextIOWrapper(BytesIO(), encoding="utf-8", newline="", write_through=True) for _ in range(2))
    with patch.object(sys, "argv", ["jb", *map(str, arguments)]), redirect_stdout(out), redirect_stderr(err):
        try:
            with warnings.catch_warnings():
                main()
        except SystemExit as exit_:
            result = Result(exit_.code, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())
        finally:
            logging.disable(logging.NOTSET)
    assert status is None or result.status == status, result.text
    return result


def dollar_a_call(model):
    """Settings under which a reply of 1,000 tokens, the longest, costs $1."""
    return f'[models."{model}"]\nprices = {{ input = 0, output = 1000 }}\nmax_tokens = 1000\n'


def write_csv(path, header, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header.split(","), *rows])
    return path


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def write_tables(folder, tasks=3, items=6, first=1):
    """Tasks t1, t2, ... whose items say what they are worth, and two raters who nearly agree with that."""
    names = [f"t{number}" for number in range(first, tasks + 1)]
    worth = {(task, f"i{k}"): (k * 7 + n) % 11 for n, task in enumerate(names, first - 1) for k in range(1, items + 1)}
    write_csv(
        folder / "tasks.csv", "task,prompt", [(task, f"How could {task} be made to go better?") for task in names]
    )
    write_csv(
        folder / "items.csv",
        "task,item,text,generator",
        [(*key, f"Idea number {key[1][1:]} is worth {value} here.", "ghostwriter") for key, value in worth.items()],
    )
    write_csv(
        folder / "grades.csv",
        "task,item,rater,grade",
        [
            (*key, rater, value + sign * (int(key[1][1:]) % 3 - 1) * (0 < value < 10))
            for key, value in worth.items()
            for rater, sign in (("annika", 1), ("bashir", -1))
        ],
    )
    return folder


class Space:
    def __init__(self, root: Path):
        self.root = root
        self.inbox = root.with_name(f"{root.name}-inbox")

    @classmethod
    def create(cls, root):
        jb("init", root)
        space = cls(root)
        space.configure()
        return space

    def jb(self, *arguments, status=0):
        return jb("-C", self.root, *arguments, status=status)

    def json(self, *arguments, status=0):
        return json.loads(self.jb(*arguments, "--json", status=status).out)

    def run(self, *arguments, model=MODEL, status=0):
        return self.json("run", "--model", model, *arguments, status=status)

    def publish(self, folder, *options, status=0):
        """With every model that has a score, as no suite need say."""
        scored = {row["model"] for row in self.json("status")["entries"] if row["cells"]["done"]}
        return self.jb("publish", folder, *(f"--model={model}" for model in sorted(scored)), *options, status=status)

    def spawn(self, *arguments, **options):
        command = [sys.executable, "-m", "judgementbench", "-C", str(self.root), *map(str, arguments)]
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen(command, text=True, **{"env": os.environ, **streams, **options})

    def fill(self, **size):
        self.jb("import", write_tables(self.inbox, **size))
        return self

    def load(self, name, header, rows, *options, status=0):
        return self.jb("import", write_csv(self.inbox / name, header, rows), *options, status=status)

    def load_items(self, name, rows, *options, status=0):
        """Any that is stored keeps its grades, however its text changes."""
        return self.load(name, "task,item,text", rows, "--changed-text=same", *options, status=status)

    def follow(self, stopped, words):
        """Run the command that an import printed for one meaning, as its user would."""
        lines = stopped.err.splitlines()
        (command,) = [below for above, below in pairwise(lines) if below.startswith("  jb ") and words in above + below]
        return jb(*shlex.split(command)[1:])

    def configure(self, text="", run="backoff = 0"):
        (self.root / "judgementbench.toml").write_text(
            f"{text}\n[run]\n{run}\n[google]\nbilled = true\n", encoding="utf-8"
        )

    def reword_scaffold(self, name="plain"):
        path = self.root / "scaffolds" / f"{name}.toml"
        path.write_text(path.read_text().replace("{{ prompt }}", "Take care. {{ prompt }}"))

    def write_scaffold(self, name, prompt="{{ prompt }} {{ answers }}", **settings):
        lines = [
            f"{key} = {json.dumps(value)}" for key, value in {"kind": "groups", "prompt": prompt, **settings}.items()
        ]
        (self.root / "scaffolds" / f"{name}.toml").write_text("\n".join(lines), encoding="utf-8")

    def write_stages(self, name, *stages):
        """Each stage is a dictionary of its settings."""
        tables = ("".join(f"{key} = {json.dumps(value)}\n" for key, value in stage.items()) for stage in stages)
        text = "[[stage]]\n".join(['version = 1\nkind = "stages"\n', *tables])
        (self.root / "scaffolds" / f"{name}.toml").write_text(text, encoding="utf-8")

    def write_study(self, entry):
        """A plan named "helps", which claims that the entry scores above 0."""
        plan = 'claim = "It helps."\nchanges = "All."\nheld_fixed = "None."\nmeasure = "mean"\nrefuted_if = "below"'
        path = self.inbox / "helps.toml"
        path.write_text(f'{plan}\nthreshold = 0\nentries = ["{entry}"]')
        return path

    @property
    def vault(self):
        return Vault(Workspace.at(self.root))

    def attempts(self):
        vault = self.vault
        tasks = sorted({journal.open_file(vault, path).task for path in journal.file_paths(vault)})
        return [attempt for task in tasks for log in journal.open_journals(vault, task) for attempt in log.attempts]

    def path(self, pattern, task="t1"):
        """`pattern` has {} for the name that stands for the task."""
        return self.root / pattern.format(task_stem(self.vault, task))

    def snapshot(self):
        return {
            path: path.read_bytes()
            for path in self.root.rglob("*")
            if path.is_file() and not {".locks", "cache"} & {*path.parts}
        }


def fixture_space(version, folder):
    """A copy of a sealed workspace that an earlier version wrote."""
    os.environ["JB_IDENTITY"] = str(FIXTURES / "identity.txt")
    return Space(shutil.copytree(FIXTURES / version, folder / version))
