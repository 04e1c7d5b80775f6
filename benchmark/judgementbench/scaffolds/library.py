"""Finds scaffolds by name, and loads them from the TOML files in a workspace's `scaffolds/` folder."""

import os
import re
from collections.abc import Iterable
from functools import cache, partial
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import NamedTuple, Self

from jinja2 import TemplateError

from judgementbench.core.config import parse_toml, read_utf8, validate
from judgementbench.core.errors import InputError, JudgementBenchError, suggestion
from judgementbench.core.files import write_files
from judgementbench.core.hashing import digest
from judgementbench.core.names import is_side_job_label
from judgementbench.core.phrases import counted
from judgementbench.core.records import Item, Task
from judgementbench.core.workspace import Workspace, shipped
from judgementbench.scaffolds.guidance import LOCKED, Guidance, usable_lesson, uses_lesson
from judgementbench.scaffolds.kind import MAX_PASSES, Kind, Scaffold
from judgementbench.store.scaffold_versions import ScaffoldVersion, load_versions
from judgementbench.store.vault import Vault

_ENSEMBLE = re.compile(r"(.+)-x([1-9]\d{0,5})(-fixed)?")
_EARLIER = re.compile(r"(.+)~([1-9]\d{0,5})((?:-x\d+(?:-fixed)?)?)")

KINDS_GROUP = "judgementbench.kinds"
"""The entry points through which another package adds a kind."""

_BUILT_IN = [
    EntryPoint("groups", "judgementbench.scaffolds.groups:Groups", KINDS_GROUP),
    EntryPoint("pairwise", "judgementbench.scaffolds.pairwise:Pairwise", KINDS_GROUP),
    EntryPoint("tournament", "judgementbench.scaffolds.pairwise:Tournament", KINDS_GROUP),
]


class Ensemble(NamedTuple):
    """A name's parts that ask for several passes: `plain-x4-fixed` is four passes of `plain` in one order."""

    base: str
    times: int = 1
    is_fixed: bool = False

    @classmethod
    def parse(cls, name: str) -> "Ensemble":
        match = _ENSEMBLE.fullmatch(name)
        return cls(match[1], int(match[2]), bool(match[3])) if match else cls(name)


class VersionName(NamedTuple):
    """A name's parts that ask for a version: `plain-x4~2`, or `plain~2-x4`, is `plain-x4` two versions ago."""

    current: str
    back: int = 0

    @classmethod
    def parse(cls, name: str) -> "VersionName":
        match = _EARLIER.fullmatch(name)
        return cls(match[1] + match[3], int(match[2])) if match else cls(name)


def sample_task(items: int) -> Task:
    return Task("sample", "", items=tuple(Item(str(number), str(number)) for number in range(items)))


def load_kind(path: Path, text: str) -> Kind:
    if "@" in path.stem or is_side_job_label(path.stem):
        raise InputError(f"{path}: a scaffold's name cannot hold @, or start with a bracket. Rename it.")
    values = parse_toml(text, path)
    kind = validate(_kind(str(values.get("kind")), path), values, path)
    kind = kind.with_guidance(Guidance(kind.guidance_names))
    try:
        Scaffold(path.stem, kind).plan(sample_task(2), 1, [])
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
        raise InputError(f"{path}: kind must be one of: {', '.join(offer.name for offer in offered)}.")
    try:
        kind = point.load()
    except Exception as error:
        raise InputError(f'{path}: the kind "{name}" could not be loaded from {point.value}: {error}') from None
    if not (isinstance(kind, type) and issubclass(kind, Kind)):
        raise InputError(f"{path}: {point.value} is not a subclass of judgementbench.Kind.")
    if taken := sorted(kind.model_fields.keys() & vars(Kind).keys()):
        raise InputError(f'{path}: {point.value} has a setting "{taken[0]}", which is a method of Kind. Rename it.')
    return kind


class ScaffoldLibrary:
    """A workspace's own scaffolds, and behind them those that ship with the package.

    Without `vault` it has no lessons and no earlier versions.
    """

    def __init__(self, workspace: Workspace, vault: Vault | None = None) -> None:
        self._vault = vault
        self._folder = workspace.root / "scaffolds"
        self._rubric = workspace.config.rubric
        self._frozen = vault.release.scaffolds if vault and vault.release else None
        if self._frozen is None:
            self._own = _files_in(self._folder)
            self._paths = _files_in(shipped("scaffolds/builtin")) | self._own
        else:
            self._paths = self._own = {name: self._folder / f"{name}.toml" for name in self._frozen}
        self._texts = dict(self._frozen or {})
        self._loaded: dict[str, Scaffold] = {}
        self._lesson = cache(partial(usable_lesson, vault))

    @classmethod
    def of(cls, vault: Vault) -> Self:
        return cls(vault.workspace, vault)

    def __contains__(self, name: str) -> bool:
        return self.base_of(name) in self._paths

    def base_of(self, name: str) -> str:
        """Returns the name of a scaffold's file."""
        return self._parse(name).base

    def is_pinned(self, name: str) -> bool:
        """Returns whether the workspace has a scaffold's file. A run leaves one, so cells with none mean a deletion."""
        # A copy of a workspace that has no scaffold files at all lost them some other way.
        return self.base_of(name) in (self._own or self._paths)

    def fault(self, name: str) -> str | None:
        """Returns why a scaffold cannot be used, if it cannot."""
        try:
            self.get(name)
        except JudgementBenchError as error:
            return str(error)
        except OSError as error:
            return f"{error.filename}: {error.strerror}."
        return None

    def fingerprint(self, name: str) -> str | None:
        """Returns a digest of a scaffold's settings and guidance, or None if it is unusable, as an imported one is."""
        if self.fault(name):
            return None
        kind = self.get(name).kind
        # Without defaults, so that an upgrade that adds a setting changes none. A lesson counts by what it holds.
        settings = kind.model_dump(
            mode="json", exclude_defaults=True, exclude={"lesson"} if kind.guiding_lesson else None
        )
        return digest(settings, *self.guidance(name).sources.values())

    def guidance(self, name: str) -> Guidance:
        """Returns a scaffold's guidance, which is empty if it cannot be used."""
        return Guidance() if self.fault(name) else self.get(name).kind.bound_guidance

    def uses_lesson(self, name: str) -> bool:
        return self.guidance(name).lesson is not None

    def is_locked(self, name: str) -> bool:
        """Returns whether a scaffold's calls and replies need gold access, which the user lacks."""
        return self.guidance(name).lesson is LOCKED

    def get(self, name: str) -> Scaffold:
        """Returns the scaffold in `NAME.toml`; for `NAME-xK`, K passes of it; and for `NAME~N`, an earlier version."""
        if name not in self._loaded:
            base, times, is_fixed = self._parse(name)
            if base not in self._paths:
                source = self._folder if self._frozen is None else "The release"
                raise InputError(
                    f'There is no scaffold "{base}".{suggestion(base, self._paths)} {source} offers '
                    f"{', '.join(sorted(self._paths))}; add -x4 to a name for four passes."
                )
            if self.is_earlier(name):
                version = self.version(name)
                kind = self._load(base, version.text, version.rubric, version.lesson)
            else:
                kind = self._load(base, self.text(base), self._rubric)
            if kind.passes * times > MAX_PASSES:
                raise InputError(f'"{name}" would make {kind.passes * times} passes. The limit is {MAX_PASSES}.')
            changes = {"passes": kind.passes * times, "fixed_order": kind.fixed_order or is_fixed}
            self._loaded[name] = Scaffold(name, kind.model_copy(update=changes))
        return self._loaded[name]

    def is_earlier(self, name: str) -> bool:
        """Returns whether a name is written as an earlier version of a scaffold. There need not be one."""
        return self._version_name(name).back > 0

    def current_name(self, name: str) -> str:
        """Returns the name without any `~N`."""
        return self._version_name(name).current

    def versions(self, name: str) -> list[ScaffoldVersion]:
        """Returns all the versions that were kept of a scaffold's file, latest first."""
        return load_versions(self._vault, self.base_of(name)) if self._vault else []

    def earlier_versions(self, name: str) -> list[ScaffoldVersion]:
        """Returns the versions that differ from the file as it is now: `NAME~1`, `NAME~2` and so on."""
        return [version for version in self.versions(name) if version.fingerprint != self.version_fingerprint(name)]

    def version_fingerprint(self, name: str) -> str:
        """Returns the fingerprint of a scaffold's file. One that cannot be loaded goes by its text."""
        base = self.base_of(name)
        return self.fingerprint(base) or digest(self.text(base))

    def version(self, name: str) -> ScaffoldVersion:
        """Returns the version that `NAME~N` stands for."""
        earlier, back = self.earlier_versions(name), self._version_name(name).back
        if back > len(earlier):
            raise InputError(
                f'There is no "{name}": {self.base_of(name)} has {counted(len(earlier), "earlier version")}. A '
                "version is kept when it is run, and is an earlier one once the scaffold is edited."
            )
        return earlier[back - 1]

    @property
    def names(self) -> list[str]:
        return sorted(self._paths)

    def path(self, name: str) -> Path:
        """Returns where the workspace keeps one of `names`, or would."""
        return self._folder / f"{name}.toml"

    def text(self, name: str) -> str:
        """Returns the file of one of `names`, as it was when first read."""
        if name not in self._texts:
            self._texts[name] = read_utf8(self._paths[name])
        return self._texts[name]

    def file_contents(self) -> dict[str, bytes]:
        return {
            name: path.read_bytes() for name, path in self._paths.items() if os.access(path, os.R_OK) and path.is_file()
        }

    def is_plug_in(self, name: str) -> bool:
        """Returns whether a scaffold's kind comes from another package. False for one that cannot be loaded."""
        return not self.fault(name) and not type(self.get(name).kind).__module__.startswith("judgementbench.")

    def pin(self, names: Iterable[str]) -> None:
        """Copies in the built-in scaffolds that the workspace lacks, so that no upgrade can reword a paid call."""
        wanted = {self.base_of(name) for name in names} if self._own else self._paths.keys()
        lacking = [path for name, path in self._paths.items() if name in wanted and name not in self._own]
        write_files({self._folder / path.name: path.read_bytes() for path in lacking})

    def _load(self, base: str, text: str, rubric: str, lesson_id: str | None = None) -> Kind:
        kind = load_kind(self._paths[base], text)
        name = lesson_id or kind.guiding_lesson
        lesson = self._lesson(name) if name and uses_lesson(kind.guidance_names) else None
        return kind.with_guidance(Guidance(kind.guidance_names, rubric, lesson))

    def _parse(self, name: str) -> Ensemble:
        return self._ensemble(self.current_name(name))

    def _ensemble(self, name: str) -> Ensemble:
        return Ensemble(name) if name in self._paths else Ensemble.parse(name)

    def _version_name(self, name: str) -> VersionName:
        """Parses any `~N`, unless a file has such a name. A release has only the versions that it froze."""
        parsed = VersionName.parse(name)
        is_version = self._frozen is None and self._ensemble(parsed.current).base in self._paths
        return parsed if is_version and self._ensemble(name).base not in self._paths else VersionName(name)


def _files_in(folder: Path) -> dict[str, Path]:
    return {path.stem: path for path in folder.glob("[!.]*.toml")}
