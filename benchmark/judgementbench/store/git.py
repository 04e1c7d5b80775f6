"""Works with the git repository around a workspace: keeps plain text out of it, and explains its conflicts.

git is only ever asked questions. The only changes made for it are lines in `.gitignore` and `.gitattributes`.
The conflicted copies that a sync tool leaves are found here too.
"""

import os
import re
import shlex
import subprocess
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Self

from judgementbench.core.errors import InputError, JudgementBenchError
from judgementbench.core.files import PARTIAL_SUFFIX, write_files
from judgementbench.core.phrases import listed
from judgementbench.core.records import Task
from judgementbench.core.workspace import file_stem, is_file_stem, nearest_root
from judgementbench.store.keys import bundle_paths, is_append_only
from judgementbench.store.tasks import TASKS
from judgementbench.store.vault import Vault

_SUBMODULE = "160000"

ENV_FILES = (".env*", "*.env", "*.env.*")
_DATA_FILES = ("*.csv", "*.tsv", "*.xlsx", "*.jsonl", "*.eval")
"""Exports, and also what no command writes: the tables to import, and the results of exported calls."""
_WORKSPACE_LINES = {
    ".gitignore": [
        "/reports/*",
        ".locks/",
        f"*{PARTIAL_SUFFIX}",
        *ENV_FILES,
        *_DATA_FILES,
    ],
    # Converting line ends, as git may on Windows, would damage a bundle.
    ".gitattributes": ["*.age binary"],
}

MERGE_UNCOMMITTED = "A merge is in progress. It has no conflict left, so commit it."

# Dropbox and Nextcloud say "conflicted copy", Syncthing "sync-conflict", and iCloud and Google Drive add a number.
_COPY_NAME = re.compile(r"conflicted copy|sync-conflict|\[conflict| \(?\d+\)?$", re.IGNORECASE)
_TASK_PARTS = {
    "prompt": "the prompt",
    "corrected_prompt": "the corrected prompt",
    "rubric": "the rubric",
    "split": "the split",
    "retired": "whether it is retired",
}
_THEN_RESEAL = "After the merge, run `jb key reseal`."


@dataclass(frozen=True)
class Conflict:
    """The ids of a file's content on each side of a merge. A side that lacks the file has None."""

    path: Path
    base: str | None
    ours: str | None
    theirs: str | None


@dataclass(frozen=True)
class Repository:
    root: Path
    """The workspace, which may be a folder inside the repository."""

    @classmethod
    def around(cls, root: Path) -> Self | None:
        folders = (root.resolve(), *root.resolve().parents)
        return cls(root) if any((folder / ".git").exists() for folder in folders) else None

    def staged(self) -> Iterator[tuple[str, str]]:
        """Yields the name and content id of what the next commit would hold of the workspace, or change elsewhere."""
        changed = set(self._git("diff", "--cached", "-z", "--name-only", "--diff-filter=d").split(b"\0"))
        own = set(self._git("ls-files", "-z", "--full-name").split(b"\0"))
        for name, mode, blob, _ in self._index("--full-name", "--stage", ":/"):
            if (name in own or name in changed) and mode != _SUBMODULE:
                yield os.fsdecode(name), blob

    def tracks(self, path: Path) -> bool:
        return bool(self._git("--literal-pathspecs", "ls-files", "--", str(path)))

    def conflicts(self) -> list[Conflict]:
        stages: defaultdict[Path, dict[str, str]] = defaultdict(dict)
        for name, _, blob, stage in self._index("--unmerged"):
            stages[self.root / os.fsdecode(name)][stage] = blob
        return [Conflict(path, blobs.get("1"), blobs.get("2"), blobs.get("3")) for path, blobs in stages.items()]

    @property
    def is_merging(self) -> bool:
        folder = Path(os.fsdecode(self._git("rev-parse", "--absolute-git-dir").strip()))
        return any((folder / name).exists() for name in ("MERGE_HEAD", "rebase-merge", "rebase-apply"))

    def merge_base_blob(self, name: str) -> str | None:
        """Returns the id of a file's content where the two sides of a merge parted, if it was there."""
        with suppress(JudgementBenchError):
            base = self._git("merge-base", "HEAD", "MERGE_HEAD").decode().strip()
            return self._git("rev-parse", f"{base}:./{name}").decode().strip()
        return None

    def content(self, blob: str) -> bytes:
        return self._git("cat-file", "blob", blob)

    def _index(self, *options: str) -> Iterator[tuple[bytes, str, str, str]]:
        for line in filter(None, self._git("ls-files", "-z", *options).split(b"\0")):
            details, _, name = line.partition(b"\t")
            mode, blob, stage = details.decode().split()
            yield name, mode, blob, stage

    def _git(self, *arguments: str) -> bytes:
        try:
            done = subprocess.run(["git", "-C", str(self.root), *arguments], capture_output=True, check=False)
        except FileNotFoundError:
            raise JudgementBenchError(
                f"{self.root} is in a git repository, whose index cannot be searched without git. Put git on PATH."
            ) from None
        if done.returncode:
            reason = done.stderr.decode(errors="replace").strip().partition("\n")[0]
            raise JudgementBenchError(f"git's index could not be searched. git said: {reason}")
        return done.stdout


def protect_workspace(root: Path) -> None:
    """Adds to a workspace's `.gitignore` and `.gitattributes` the lines that they lack."""
    for name, lines in _WORKSPACE_LINES.items():
        _add_lines(root / name, lines)


def write_plain_text(contents: Mapping[Path, bytes]) -> None:
    """Writes private text to files that only their owner can read, and that git ignores."""
    keep_out_of_git(contents)
    write_files(contents, mode=0o600)


def keep_out_of_git(paths: Collection[Path]) -> None:
    """Has git ignore files that are about to be written, if they are in a repository or a workspace."""
    files = [path.resolve() for path in paths]
    for file in files:
        if file.exists() and (repository := Repository.around(file.parent)) and repository.tracks(file):
            raise InputError(
                f"git tracks {file}, and would commit its plain text. Write to another place, or first run: "
                f"git rm --cached {file}"
            )
    for file in files:
        root = nearest_root(file.parent)
        if root and matches(file.name, _DATA_FILES):
            protect_workspace(root)
        elif root or Repository.around(file.parent):
            # A log's name holds its model's.
            line = "*.eval" if file.suffix == ".eval" else "/" + re.sub(r"([][*?\\ ])", r"\\\1", file.name)
            _add_lines(file.with_name(".gitignore"), [line])


def let_into_git(folder: Path, names: Iterable[str]) -> None:
    """Has git accept a publication's tables, which a workspace would otherwise ignore."""
    if nearest_root(folder.resolve()):
        _add_lines(folder / ".gitignore", [f"!/{name}" for name in names if matches(name, _DATA_FILES)])


def matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _add_lines(path: Path, lines: list[str]) -> None:
    present = path.read_bytes().splitlines() if path.exists() else []
    if lacking := [line.encode() for line in lines if line.encode() not in present]:
        write_files({path: b"\n".join([*present, *lacking, b""])})


def conflicted_copies(root: Path) -> list[str]:
    """Returns a sentence for each file that a sync tool has put beside the one that it conflicts with."""
    settings = [path for path in (*root.glob("*.toml"), *root.glob("scaffolds/*.toml")) if _COPY_NAME.search(path.stem)]
    return [
        f"{path} looks like a sync tool's conflicted copy. {_remedy_for_copy(root, path)}"
        for path in (*stray_bundles(root), *sorted(settings))
    ]


def stray_bundles(root: Path) -> list[Path]:
    """Returns the bundles with a name or folder that this program would not give, and so with unknown access."""
    return [
        path for path in bundle_paths(root) if not all(map(is_file_stem, path.relative_to(root).with_suffix("").parts))
    ]


def merge_conflicts(vault: Vault) -> list[str]:
    """Returns a sentence for each file that git could not merge, with the remedy."""
    root = vault.workspace.root
    repository = Repository.around(root)
    if repository is None:
        return []
    conflicts = repository.conflicts()
    # These are only ever sealed again or merged into another, so a file that either side kept has all of its content.
    harmless = [conflict.path for conflict in conflicts if _can_keep_any(root, conflict)]
    problems = [_describe(vault, repository, conflict) for conflict in conflicts if conflict.path not in harmless]
    if harmless:
        folders = sorted({Path(*path.relative_to(root).parent.parts[:2]).as_posix() for path in harmless})
        problems.append(
            f"A merge is in progress, with conflicts that lose nothing, in {listed(harmless, 2)}. "
            f"{_THEN_RESEAL} Keep them as they are: {shlex.join(['git', '-C', str(root), 'add', *folders])}"
        )
    return problems


def is_merge_uncommitted(root: Path) -> bool:
    """Returns whether a merge has no conflict left, and waits for its commit."""
    repository = Repository.around(root)
    return repository is not None and repository.is_merging and not repository.conflicts()


def _remedy_for_copy(root: Path, path: Path) -> str:
    if not all(map(is_file_stem, path.relative_to(root).parent.parts)):
        return "Move back any file that the first folder lacks, and move this folder out of the workspace."
    if is_append_only(root, path):
        return "Such files differ only in who can open them. Delete the copy, and run `jb key reseal`."
    return "Keep one of the two under the first name, delete the other, and make its change again."


def _can_keep_any(root: Path, conflict: Conflict) -> bool:
    is_gold_of_version_1 = conflict.path.parent == root / "gold"
    is_deleted_on_one_side = None in (conflict.ours, conflict.theirs)
    return is_append_only(root, conflict.path) or (is_gold_of_version_1 and is_deleted_on_one_side)


def _describe(vault: Vault, repository: Repository, conflict: Conflict) -> str:
    path = conflict.path
    opening = f"A merge is in progress, and both sides changed {path}."
    if path.suffix != ".age":
        return f"{opening} Edit it, then `git add` it."
    ours, theirs = _task_changes(vault, repository, conflict) or (["it"], ["it"])
    # Taking the side with more to lose leaves less to do again.
    side, other, lost = ("ours", "theirs", theirs) if len(ours) > len(theirs) else ("theirs", "ours", ours)
    name = shlex.quote(str(path))
    remedy = f"Keep {side}: git checkout --{side} {name} && git add {name}"
    if not lost:
        return f'{opening} git\'s "{other}" only moved it, or sealed it again. {_THEN_RESEAL} {remedy}'
    return (
        f'{opening} git\'s "ours" changed {listed(ours)}, and "theirs" changed {listed(theirs)}. Keep one, and after '
        f"the merge make the other's change again, as with `jb import`. Use --{other} for the other side. {remedy}"
    )


def _task_changes(vault: Vault, repository: Repository, conflict: Conflict) -> Sequence[list[str]] | None:
    """Returns what each side changed, in words that hold no text, or None unless it is a task the user can open."""
    if conflict.path.parent.name != TASKS.folder or not (conflict.ours and conflict.theirs):
        return None

    def task_in(blob: str) -> Task:
        return TASKS.format.decode(vault.decrypt(conflict.path, sealed=repository.content(blob)), conflict.path)

    try:
        ours, theirs = task_in(conflict.ours), task_in(conflict.theirs)
        # If both sides migrated, they parted when the file had its old name.
        base = conflict.base or repository.merge_base_blob(f"{TASKS.folder}/{file_stem(ours.id)}.age")
        return [list(_differences(task_in(base), side)) for side in (ours, theirs)] if base else None
    except JudgementBenchError:
        return None


def _differences(old: Task, new: Task) -> Iterator[str]:
    yield from (words for part, words in _TASK_PARTS.items() if getattr(old, part) != getattr(new, part))
    yield from (f'item "{item}"' for item in sorted({item.id for item in set(old.items) ^ set(new.items)}))
