"""The sealed, append-only record of every request to a model.

Each model has a journal for each task: the union of the files `runs/journal/TASK/MODEL-RANDOM.age`.
No file is ever changed. Records go into a new file as they arrive, and compaction replaces a
journal's files with one. So a kill loses nothing sealed, and two people's runs merge in git.

Records that could reveal a grade have files of their own, `MODEL-RANDOM-gold.age`, which need gold access.
"""

from judgementbench.store.journal.files import (
    FileCheck,
    attempts_by,
    checksums_by_prefix,
    file_paths,
    file_prefix,
    may_open_journal,
    open_file,
    side_job_ids,
)
from judgementbench.store.journal.log import Journal, open_journals
from judgementbench.store.journal.records import (
    Attempt,
    CellRequest,
    DeferredRequest,
    Disclosure,
    Dispatch,
    ModelDetails,
    Route,
    now,
)

__all__ = [
    "Attempt",
    "CellRequest",
    "DeferredRequest",
    "Disclosure",
    "Dispatch",
    "FileCheck",
    "Journal",
    "ModelDetails",
    "Route",
    "attempts_by",
    "checksums_by_prefix",
    "file_paths",
    "file_prefix",
    "may_open_journal",
    "now",
    "open_file",
    "open_journals",
    "side_job_ids",
]
