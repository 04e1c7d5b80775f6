"""Faults in a workspace as a whole, which opening each bundle would not show. Most follow a merge."""

import re
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from judgementbench.core.errors import JudgementBenchError
from judgementbench.core.phrases import counted, listed
from judgementbench.store import Vault
from judgementbench.store.access import bundle_paths, needs
from judgementbench.store.conflicts import conflicted_copies, merge_conflicts
from judgementbench.store.gold import load_log
from judgementbench.store.gold.files import folders_with_lost_records
from judgementbench.store.keys import KEYS_FILE
from judgementbench.store.releases import RELEASED_TASK, Release, lacking_files, load_releases, task_path
from judgementbench.store.vault import ARMOR_BEGIN, recipient_ids

_RECIPIENT_LINE = re.compile(rb"^-> (?:X25519|ssh-ed25519|ssh-rsa) ", re.MULTILINE)


def unmerged_work(vault: Vault) -> list[str]:
    """A sentence for each sign that the workspace lacks some of a colleague's work."""
    lost = [
        f"{folder} lacks a record that a later one follows, so some grades may be missing. Restore it from git, or "
        "have its author commit it."
        for folder in folders_with_lost_records(vault)
    ]
    return [*merge_conflicts(vault), *conflicted_copies(vault.workspace.root), *lost]


def incomplete_releases(vault: Vault) -> Iterator[str]:
    """A sentence for each release that lacks a file, as when one was left out of a commit."""
    # Damage is reported by whatever opens the file.
    with suppress(JudgementBenchError):
        for name, release in load_releases(vault).items():
            if lacking := lacking_files(vault, release) or list(_without_their_gold(vault, release)):
                yield f'Release "{name}" lacks {listed(lacking, 2)}. Restore it from git, or have it committed.'


def _without_their_gold(vault: Vault, release: Release) -> Iterator[str]:
    for task in release.splits:
        if vault.has("gold") and vault.may_open(path := task_path(vault, release, task)):
            present = {record.id for record in load_log(vault, task).records}
            if not present.issuperset(vault.open(path, RELEASED_TASK).gold_records):
                yield f'a gold record of task "{task}"'


def wrongly_sealed(vault: Vault) -> list[str]:
    """A sentence, if any bundle is sealed to other keys than those that may now open it."""
    paths = [path for path in bundle_paths(vault.workspace.root) if not _has_the_listed_keys(vault, path)]
    if not paths:
        return []
    return [
        f"Sealed to other keys than {KEYS_FILE} lists: {counted(len(paths), 'bundle')}, namely {listed(paths, 3)}. A "
        "removed key may still open them, or a new one may not. Have someone with full access run `jb key reseal`."
    ]


def _has_the_listed_keys(vault: Vault, path: Path) -> bool:
    """age does not say whom a file is for. So a bundle says that inside, and its header gives at least their number."""
    members = vault.keys.with_access(needs(vault.workspace.root, path))
    # A run may have compacted it away. Damage is reported by whatever opens it.
    with suppress(FileNotFoundError, JudgementBenchError, ValueError):
        sealed = path.read_bytes()
        header, end_of_header, _ = _unarmored(sealed).partition(b"\n--- ")
        if end_of_header and len(_RECIPIENT_LINE.findall(header)) != len(members):
            return False
        return vault.decrypt(path, sealed=sealed).get("recipients") in (None, recipient_ids(members))
    return True


def _unarmored(sealed: bytes) -> bytes:
    return b64decode(sealed.split(b"-----")[2]) if sealed.startswith(ARMOR_BEGIN) else sealed
