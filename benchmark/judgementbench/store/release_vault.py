"""A workspace opened as it stood at a release. Tasks, gold, scaffolds, settings and cells then come from that."""

from functools import cached_property
from typing import Any, Self

from judgementbench.core.config import Config, ModelConfig, Suite, validate
from judgementbench.core.records import Entry
from judgementbench.core.workspace import Workspace
from judgementbench.store import Vault
from judgementbench.store.releases import RELEASED_TASK, Release, ReleasedTask, load_additions, task_path

_HOW_TO_CALL = ("prices", "base_url", "data_collection", "max_tokens", "concurrency", "retired")
"""The settings of a model that shape no reply."""


class ReleaseVault(Vault):
    def __init__(self, live: Vault, release: Release, config: Config) -> None:
        super().__init__(Workspace(live.workspace.root, config, release.scaffolds), live.identity)
        self.release = release
        self._live = live

    @classmethod
    def for_scoring(cls, live: Vault, release: Release) -> Self:
        """A model that was added later is a draft in the release, if it is one today."""
        config, added = _frozen_config(live, release)
        today = live.workspace.config.suite
        public = [entry for entry in added if today is None or entry.model in today.models]
        suite = config.suite
        if suite:
            suite = suite.model_copy(update={"models": _distinct(*suite.models, *(entry.model for entry in public))})
        elif public != added:
            suite = _suite_of([*release.entries, *public, *config.blend_entries]) or today
        return cls(live, release, config.model_copy(update={"suite": suite}))

    @classmethod
    def for_running(cls, live: Vault, release: Release) -> Self:
        """What shapes a reply is as it was. Who may be called, how and at what price is as it is today."""
        (frozen, _), today = _frozen_config(live, release), live.workspace.config
        models = dict(today.models)
        for name, about in frozen.models.items():
            is_same_model = today.model(name).id == frozen.model(name).id
            update = {setting: getattr(today.about(name), setting) for setting in _HOW_TO_CALL}
            models[name] = about.model_copy(update=update) if is_same_model else about
        update = {"models": models, "allowed_providers": today.allowed_providers, "run": today.run}
        return cls(live, release, frozen.model_copy(update=update))

    @property
    def live(self) -> Vault:
        return self._live

    @cached_property
    def tasks(self) -> dict[str, ReleasedTask]:
        """Without its holdout tasks, for a key that lacks that access. Dev scores need every dev task."""
        return {
            task: self.open(task_path(self, self.release, task), RELEASED_TASK)
            for task, split in self.release.splits.items()
            if split == "dev" or self.has("holdout")
        }


def frozen_settings(config: Config, models: set[str]) -> dict[str, Any]:
    """For `Release.settings`."""
    return config.model_dump(mode="json", exclude_unset=True) | {"models": model_tables(config, models)}


def model_tables(config: Config, models: set[str]) -> dict[str, Any]:
    return {name: config.about(name).model_dump(mode="json", exclude_unset=True) for name in sorted(models)}


def _frozen_config(live: Vault, release: Release) -> tuple[Config, list[Entry]]:
    """With the models that were added since, whose entries it also gives."""
    source, additions = f'release "{release.name}"', load_additions(live, release)
    config = validate(Config, release.settings, source)
    tables: dict[str, Any] = {name: table for added in reversed(additions) for name, table in added.models.items()}
    models = {name: validate(ModelConfig, table, source) for name, table in tables.items()} | config.models
    return config.model_copy(update={"models": models}), [entry for added in additions for entry in added.entries]


def _suite_of(entries: list[Entry]) -> Suite | None:
    models, scaffolds = (entry.model for entry in entries), (entry.scaffold for entry in entries)
    return Suite(models=_distinct(*models), scaffolds=_distinct(*scaffolds)) if entries else None


def _distinct(*names: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))
