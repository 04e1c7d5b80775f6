"""A release's `judgementbench.toml`: what is frozen, what added models bring, and what is taken from today's."""

from collections.abc import Collection, Sequence
from typing import Any

from judgementbench.core.config import Config, ModelConfig, validate
from judgementbench.core.records import Entry
from judgementbench.store.releases import Addition, Release

_PERMISSIONS = ("retired", "data_collection")
_HOW_TO_CALL = ("prices", "base_url", "max_tokens", "concurrency")


class _ScoringConfig(Config):
    public: frozenset[Entry]
    """The entries with scores that are no drafts. After additions, no list of models and scaffolds gives them."""
    added: frozenset[Entry]

    def includes(self, entry: Entry, models: Collection[str] = (), scaffolds: Collection[str] = ()) -> bool:
        if not models and not scaffolds:
            return entry in self.public or (entry not in self.added and super().includes(entry))
        models = models or {other.model for other in self.public}
        scaffolds = scaffolds or {other.scaffold for other in self.public}
        return bool(models and scaffolds) and super().includes(entry, models, scaffolds)


def frozen_settings(config: Config, models: set[str]) -> dict[str, Any]:
    """For `Release.settings`. The metric is written in full, so that no later default can move it."""
    return config.model_dump(mode="json", exclude_unset=True) | {
        "compression": config.compression.model_dump(mode="json"),
        "models": model_tables(config, models),
    }


def model_tables(config: Config, models: set[str]) -> dict[str, Any]:
    return {name: config.about(name).model_dump(mode="json", exclude_unset=True) for name in sorted(models)}


def config_for_scoring(release: Release, additions: Sequence[Addition], today: Config) -> Config:
    frozen = _frozen(release, additions, today)
    public = set(filter(frozen.includes, (*release.entries, *frozen.blend_entries)))
    for addition in additions:
        public.update(addition.public, (entry for entry in addition.entries if may_be_public(entry, frozen, today)))
    settings = {name: getattr(frozen, name) for name in frozen.model_fields_set}
    added = frozenset(entry for addition in additions for entry in addition.entries)
    config = _ScoringConfig(**settings, public=frozenset(public), added=added)
    return config.with_own_offline_models(frozen.own_offline_models)


def config_for_running(release: Release, additions: Sequence[Addition], today: Config) -> Config:
    """What shapes a reply is as it was. Who may be called, how and at what price is as it is today."""
    frozen, models = _frozen(release, additions, today), dict(today.models)
    for name, about in frozen.models.items():
        # The name may have been given to another model since, with an address and prices of its own.
        settings = _PERMISSIONS + _HOW_TO_CALL if today.model(name).id == frozen.model(name).id else _PERMISSIONS
        models[name] = about.model_copy(update={setting: getattr(today.about(name), setting) for setting in settings})
    todays = {name: getattr(today, name) for name in ("allowed_providers", "google", "run")}
    return frozen.model_copy(update={"models": models, **todays})


def may_be_public(added: Entry, frozen: Config, today: Config) -> bool:
    """Its model must be in today's suite, and its scaffold in the release's, or in today's if the release had none."""
    if frozen.suite:
        return today.suite is not None and today.includes(added, scaffolds=frozen.suite.scaffolds)
    return today.includes(added)


def _frozen(release: Release, additions: Sequence[Addition], today: Config) -> Config:
    source = f'release "{release.name}"'
    config = validate(Config, release.settings, source)
    tables: dict[str, Any] = {name: table for added in reversed(additions) for name, table in added.models.items()}
    models = {name: validate(ModelConfig, table, source) for name, table in tables.items()} | config.models
    return config.model_copy(update={"models": models}).with_own_offline_models(
        lambda before: today.own_offline_models(release.time)
    )
