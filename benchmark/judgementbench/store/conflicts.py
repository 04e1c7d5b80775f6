"""Finding the conflicts that git or a sync tool leaves in a workspace, and saying what to do about each."""

import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from judgementbench.core.errors import JudgementBenchError
from judgementbench.core.phrases import listed
from judgementbench.core.records import Task
from judgementbench.core.workspace import file_stem, is_file_stem
from judgementbench.store.git import Conflict, Repository
from judgementbench.store.keys import bundle_paths, is_append_only
from judgementbench.store.tasks import TASKS
from judgementbench.store.vault import Vault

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
