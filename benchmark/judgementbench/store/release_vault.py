"""A workspace opened as it stood at a release. Tasks, gold, scaffolds, settings and cells then come from that."""

from functools import cached_property
from typing import Self

from judgementbench.core.config import Config
from judgementbench.core.errors import JudgementBenchError
from judgementbench.core.workspace import Workspace
from judgementbench.store import Vault
from judgementbench.store.release_settings import config_for_running, config_for_scoring
from judgementbench.store.releases import RELEASED_TASK, Release, ReleasedTask, lacking_files, load_additions, task_path


class ReleaseVault(Vault):
    def __init__(self, live: Vault, release: Release, config: Config) -> None:
        super().__init__(Workspace(live.workspace.root, config, release.scaffolds), live.identity)
        self.release = release
        self._live = live

    @classmethod
    def for_scoring(cls, live: Vault, release: Release) -> Self:
        return cls(live, release, config_for_scoring(release, load_additions(live, release), live.workspace.config))

    @classmethod
    def for_running(cls, live: Vault, release: Release) -> Self:
        return cls(live, release, config_for_running(release, load_additions(live, release), live.workspace.config))

    @property
    def live(self) -> Vault:
        return self._live

    @cached_property
    def tasks(self) -> dict[str, ReleasedTask]:
        """Without its holdout tasks, for a key that lacks that access. Dev scores need every dev task."""
        if lacking := lacking_files(self, self.release):
            raise JudgementBenchError(f'Release "{self.release.name}" lacks {lacking[0]}. `jb check` says what to do.')
        return {
            task: self.open(task_path(self, self.release, task), RELEASED_TASK)
            for task, split in self.release.splits.items()
            if split == "dev" or self.has("holdout")
        }
