"""Loads scaffolds by name from their files, with their rubrics and lessons, as they are or in an earlier version."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from importlib.metadata import EntryPoint, entry_points
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

from jinja2 import TemplateError

from judgementbench.core.config import STAGES, CompoundSettings, parse_toml, validate
from judgementbench.core.errors import InputError, JudgementBenchError, suggestion
from judgementbench.core.hashing import digest
from judgementbench.core.names import CONTROLS, Ensemble, is_side_job_label
from judgementbench.core.phrases import counted
from judgementbench.core.records import Item, Task
from judgementbench.core.workspace import Workspace
from judgementbench.scaffolds.guidance import LOCKED, Guidance, usable_lesson, uses_lesson
from judgementbench.scaffolds.kind import MAX_PASSES, Kind, SimpleScaffold
from judgementbench.scaffolds.rounds import ANY_MODEL, foreseen
from judgementbench.scaffolds.stages import Compound, Member, Stage
from judgementbench.store.scaffold_files import ScaffoldFiles
from judgementbench.store.scaffold_versions import ScaffoldVersion, load_versions
from judgementbench.store.vault import Vault

MAX_PARTS = 100

KINDS_GROUP = "judgementbench.kinds"
"""The entry points through which another package adds a kind."""

_BUILT_IN = [
    EntryPoint("groups", "judgementbench.scaffolds.groups:Groups", KINDS_GROUP),
    EntryPoint("pairwise", "judgementbench.scaffolds.pairwise:Pairwise", KINDS_GROUP),
    EntryPoint("tournament", "judgementbench.scaffolds.pairwise:Tournament", KINDS_GROUP),
]


def sample_task(items: int) -> Task:
    return Task("sample", "", items=tuple(Item(str(number), str(number)) for number in range(items)))


def load_kind(path: Path, values: dict[str, Any]) -> Kind:
    kind = validate(_kind(str(values.get("kind")), path), values, path)
    kind = kind.with_guidance(Guidance(kind.guidance_names))
    try:
        foreseen(SimpleScaffold(path.stem, kind).rounds(sample_task(2), 1, ANY_MODEL))
    except (TemplateError, ArithmeticError, TypeError) as error:
        raise InputError(f"{path}: its template cannot be filled in: {error}.") from None
    return kind


def _kind(name: str, path: Path) -> type[Kind]:
    # Looking through the installed packages takes time, so it is done only for a kind that is not ours.
    offered = (
        _BUILT_IN if any(offer.name == name for offer in _BUILT_IN) else [*_BUILT_IN, *entry_points(group=KINDS_GROUP)]
    )
    point = next((offer for offer in offered if offer.name == name), None)
    if point is None:
        raise InputError(f"{path}: kind must be one of: {', '.join([*(offer.name for offer in offered), STAGES])}.")
    try:
        kind = point.load()
    except Exception as error:
        raise InputError(f'{path}: the kind "{name}" could not be loaded from {point.value}: {error}') from None
    if not (isinstance(kind, type) and issubclass(kind, Kind)):
        raise InputError(f"{path}: {point.value} is not a subclass of judgementbench.Kind.")
    if taken := sorted(kind.model_fields.keys() & vars(Kind).keys()):
        raise InputError(f'{path}: {point.value} has a setting "{taken[0]}", which is a method of Kind. Rename it.')
    return kind


class ScaffoldLibrary(ScaffoldFiles):
    """The scaffolds that some files make. Without `vault` it has no lessons and no earlier versions."""

    def __init__(self, workspace: Workspace, vault: Vault | None = None) -> None:
        super().__init__(workspace.root, vault.release.scaffolds if vault and vault.release else None)
        self._vault = vault
        self._config = workspace.config
        self._loaded: dict[str, SimpleScaffold | Compound] = {}
        self._lesson = cache(partial(usable_lesson, vault))

    @classmethod
    def of(cls, vault: Vault) -> Self:
        return cls(vault.workspace, vault)

    def get(self, name: str) -> SimpleScaffold | Compound:
        """Returns the scaffold in `NAME.toml`; for `NAME-xK`, K passes of it; and for `NAME~N`, an earlier version."""
        if name not in self._loaded:
            versions = self.versions_in(name) if self.is_earlier(name) else {}
            self._loaded[name] = self._load(name, self._parse(name), versions, ())
        return self._loaded[name]

    def fault(self, name: str) -> str | None:
        """Returns why a scaffold cannot be used, if it cannot."""
        try:
            self.get(name)
        except JudgementBenchError as error:
            return str(error)
        except OSError as error:
            return f"{error.filename}: {error.strerror}."
        return None

    def kinds(self, name: str) -> list[Kind]:
        """Returns a scaffold's kind, or those of all its stages. One that cannot be used has none."""
        return [] if self.fault(name) else [leaf.kind for leaf in self.get(name).leaves]

    def guidance(self, name: str) -> Guidance:
        """Returns the guidance of a scaffold's own file, which is empty for a compound or if it cannot be used."""
        scaffold = None if self.fault(name) else self.get(name)
        return scaffold.kind.bound_guidance if isinstance(scaffold, SimpleScaffold) else Guidance()

    def is_guided(self, name: str) -> bool:
        """Returns whether a scaffold shows a rubric or a lesson."""
        return any(kind.bound_guidance.names for kind in self.kinds(name))

    def uses_lesson(self, name: str) -> bool:
        return any(kind.bound_guidance.lesson is not None for kind in self.kinds(name))

    def is_locked(self, name: str) -> bool:
        """Returns whether a scaffold's calls and replies need gold access, which the user lacks."""
        return any(kind.bound_guidance.lesson is LOCKED for kind in self.kinds(name))

    def is_plug_in(self, name: str) -> bool:
        """Returns whether a scaffold has a kind that comes from another package."""
        return any(not type(kind).__module__.startswith("judgementbench.") for kind in self.kinds(name))

    def fingerprint(self, name: str) -> str | None:
        """Returns a digest of all that shapes a scaffold's calls, or None if it is unusable, as an imported one is."""
        if self.fault(name):
            return None
        scaffold = self.get(name)
        return scaffold.fingerprint if isinstance(scaffold, Compound) else _fingerprint(scaffold)

    def version_fingerprint(self, name: str) -> str:
        """Returns the fingerprint of a scaffold's file, less its models' settings. A broken one goes by its text."""
        base = self.base_of(name)
        return digest(self.text(base)) if self.fault(base) else _fingerprint(self.get(base))

    def versions(self, name: str) -> list[ScaffoldVersion]:
        """Returns all the versions that were kept of a scaffold's file, latest first."""
        return load_versions(self._vault, self.base_of(name)) if self._vault else []

    def earlier_versions(self, name: str) -> list[ScaffoldVersion]:
        """Returns the versions that differ from the file as it is now: `NAME~1`, `NAME~2` and so on."""
        return [version for version in self.versions(name) if version.fingerprint != self.version_fingerprint(name)]

    def version(self, name: str) -> ScaffoldVersion:
        """Returns the version that `NAME~N` stands for."""
        earlier, back = self.earlier_versions(name), self._version_name(name).back
        if back > len(earlier):
            raise InputError(
                f'There is no "{name}": {self.base_of(name)} has {counted(len(earlier), "earlier version")}. A '
                "version is kept when it is run, and is an earlier one once the scaffold is edited."
            )
        return earlier[back - 1]

    def versions_in(self, name: str) -> dict[str, ScaffoldVersion]:
        """Returns, by file, the version that `NAME~N` stands for and those that its stages ran."""
        version = self.version(name)
        kept = (each for base in version.stages for each in self.versions(base))
        return {each.name: each for each in kept if each.fingerprint == version.stages[each.name]} | {
            version.name: version
        }

    def _load(
        self, name: str, ensemble: Ensemble, versions: Mapping[str, ScaffoldVersion], within: tuple[str, ...]
    ) -> SimpleScaffold | Compound:
        """Loads a file, or its version if it is among `versions`. `within` are the compounds that run it."""
        base, times, is_fixed = ensemble
        version = versions.get(base)
        if base not in self._paths and not version:
            place = f"{self.path(within[-1])}: there" if within else "There"
            source = "The release" if self._is_frozen else self._folder
            raise InputError(
                f'{place} is no scaffold "{base}".{suggestion(base, self._paths)} {source} offers '
                f"{', '.join(sorted(self._paths))}; add -x4 to a name for four passes."
            )
        path = self._paths.get(base, self.path(base))
        if "@" in base or is_side_job_label(base):
            raise InputError(f"{path}: a scaffold's name cannot hold @, or start with a bracket. Rename it.")
        if base in within:
            raise InputError(f"{path}: it is a stage of itself, by way of {' and '.join(within)}.")
        values = parse_toml(version.text if version else self.text(base), path)
        if values.get("kind") == STAGES:
            return self._compound(name, ensemble, validate(CompoundSettings, values, path), versions, (*within, base))
        kind = load_kind(path, values)
        if kind.passes * times > MAX_PASSES:
            raise InputError(f'"{name}" would make {kind.passes * times} passes. The limit is {MAX_PASSES}.')
        lesson_name = (version and version.lesson) or kind.guiding_lesson
        lesson = self._lesson(lesson_name) if lesson_name and uses_lesson(kind.guidance_names) else None
        kind = kind.with_guidance(Guidance(kind.guidance_names, (version or self._config).rubric, lesson))
        changes = {"passes": kind.passes * times, "fixed_order": kind.fixed_order or is_fixed}
        return SimpleScaffold(name, kind.model_copy(update=changes))

    def _compound(
        self,
        name: str,
        ensemble: Ensemble,
        settings: CompoundSettings,
        versions: Mapping[str, ScaffoldVersion],
        within: tuple[str, ...],
    ) -> Compound:
        """Loads a compound. The passes that `ensemble` asks for multiply those of every stage."""
        path, stages = self.path(ensemble.base), []
        for number, stage in enumerate(settings.stage, 1):
            members = []
            for member in dict.fromkeys(stage.scaffold):
                if self.is_earlier(member):
                    raise InputError(f"{path}: {member} cannot be a stage, as that name shifts with each edit.")
                base, times, is_fixed = self._parse(member)
                passes = Ensemble(base, times * ensemble.times, is_fixed or ensemble.is_fixed)
                scaffold = self._load(passes.name, passes, versions, within)
                members += [Member(scaffold, model) for model in dict.fromkeys(stage.model) or [None]]
            stages.append(Stage(number, members, stage.keep))
        compound = Compound(name, stages, fingerprint="")
        if fault := _fault_in(compound):
            raise InputError(f"{path}: {fault}")
        models = [self._config.model(part.model).fingerprint for part in compound.parts(ANY_MODEL)]
        return replace(compound, fingerprint=digest(_fingerprint(compound), models))


def _fault_in(compound: Compound) -> str | None:
    """Returns what is wrong with a compound whose stages are each sound."""
    if len(leaves := compound.leaves) > MAX_PARTS:
        return f"it runs {len(leaves):,} scaffolds. The limit is {MAX_PARTS}."
    if fitted := next((leaf.name for leaf in leaves if leaf.kind.is_fitted), None):
        return f"{fitted} cannot be a stage, as its weights are fitted to gold, which no call may depend on."
    if blend := next((part.model for part in compound.parts(ANY_MODEL) if part.entry.is_blend), None):
        return f"{blend} makes no calls. For a panel, list its models in the stage."
    if compound.stages[-1].keep:
        return "the last stage has no next one to keep items for. Move its `keep` to the stage that chooses them."
    counts = [stage.keep for stage in compound.stages if isinstance(stage.keep, int)]
    if any(later >= earlier for earlier, later in pairwise(counts)):
        return "each `keep` must be less than the one before, or its stage would drop nothing."
    for stage, following in pairwise(compound.stages):
        has_words = any(member.model not in CONTROLS for member in stage.members)
        if not stage.keep and not (has_words and any(member.scaffold.shows_earlier for member in following.members)):
            return (
                f"stage {stage.number} would be paid for and change nothing. Give it a `keep`, or follow it with a "
                "scaffold that shows {{ earlier }}, such as second-opinion."
            )
    return None


def _fingerprint(scaffold: SimpleScaffold | Compound) -> str:
    """Returns a digest of a scaffold's settings and guidance."""
    if isinstance(scaffold, Compound):
        return digest(
            [
                [stage.keep, [(member.model, _fingerprint(member.scaffold)) for member in stage.members]]
                for stage in scaffold.stages
            ]
        )
    kind = scaffold.kind
    # Without defaults, so that an upgrade that adds a setting changes none. A lesson counts by what it holds.
    settings = kind.model_dump(mode="json", exclude_defaults=True, exclude={"lesson"} if kind.guiding_lesson else None)
    return digest(settings, *kind.bound_guidance.sources.values())
