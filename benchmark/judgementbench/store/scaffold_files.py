"""Finds a scaffold's file by name: in a workspace's `scaffolds/` folder, among the built-in ones, or in a release."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from judgementbench.core.config import STAGES, CompoundSettings, parse_toml, read_utf8, validate
from judgementbench.core.errors import InputError
from judgementbench.core.files import write_files
from judgementbench.core.names import Ensemble, VersionName
from judgementbench.core.workspace import shipped


class ScaffoldFiles:
    """A workspace's own scaffold files, and behind them those that ship with the package."""

    def __init__(self, root: Path, frozen: Mapping[str, str] | None = None) -> None:
        """`frozen` are a release's texts, which are then the only ones."""
        self._folder = root / "scaffolds"
        self._is_frozen = frozen is not None
        if frozen is None:
            self._own = _files_in(self._folder)
            self._paths = _files_in(shipped("scaffolds/builtin")) | self._own
        else:
            self._paths = self._own = {name: self.path(name) for name in frozen}
        self._texts = dict(frozen or {})

    def __contains__(self, name: str) -> bool:
        return self.base_of(name) in self._paths

    @property
    def names(self) -> list[str]:
        return sorted(self._paths)

    def base_of(self, name: str) -> str:
        """Returns the name of a scaffold's file."""
        return self._parse(name).base

    def is_pinned(self, name: str) -> bool:
        """Returns whether the workspace has a scaffold's file. A run leaves one, so cells with none mean a deletion."""
        # A copy of a workspace that has no scaffold files at all lost them some other way.
        return self.base_of(name) in (self._own or self._paths)

    def is_earlier(self, name: str) -> bool:
        """Returns whether a name is written as an earlier version of a scaffold. There need not be one."""
        return self._version_name(name).back > 0

    def current_name(self, name: str) -> str:
        """Returns the name without any `~N`."""
        return self._version_name(name).current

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

    def files_of(self, name: str) -> list[str]:
        """Returns the name of a scaffold's file, and those of all that its stages run, at any depth."""
        bases = [self.base_of(name)]
        for base in bases:
            stages = self._compounds[base].stage if base in self._compounds else ()
            members = dict.fromkeys(self.base_of(member) for stage in stages for member in stage.scaffold)
            bases += [member for member in members if member not in bases]
        return bases

    def stage_models(self, name: str) -> list[str]:
        """Returns the models that a scaffold's stages name, at any depth. An unreadable file names none."""
        compounds = (self._compounds[base] for base in self.files_of(name) if base in self._compounds)
        return list(dict.fromkeys(model for each in compounds for stage in each.stage for model in stage.model))

    def pin(self, names: Iterable[str]) -> None:
        """Copies in the built-in scaffolds that the workspace lacks, so that no upgrade can reword a paid call."""
        wanted = {base for name in names for base in self.files_of(name)} if self._own else self._paths.keys()
        lacking = [path for name, path in self._paths.items() if name in wanted and name not in self._own]
        write_files({self._folder / path.name: path.read_bytes() for path in lacking})

    @cached_property
    def _compounds(self) -> dict[str, CompoundSettings]:
        compounds = {}
        for name, path in self._paths.items():
            with suppress(InputError, OSError):
                if (values := parse_toml(self.text(name), path)).get("kind") == STAGES:
                    compounds[name] = validate(CompoundSettings, values, path)
        return compounds

    def _parse(self, name: str) -> Ensemble:
        return self._ensemble(self.current_name(name))

    def _ensemble(self, name: str) -> Ensemble:
        return Ensemble(name) if name in self._paths else Ensemble.parse(name)

    def _version_name(self, name: str) -> VersionName:
        """Parses any `~N`, unless a file has such a name. A release has only the versions that it froze."""
        parsed = VersionName.parse(name)
        is_version = not self._is_frozen and self._ensemble(parsed.current).base in self._paths
        return parsed if is_version and self._ensemble(name).base not in self._paths else VersionName(name)


def _files_in(folder: Path) -> dict[str, Path]:
    return {path.stem: path for path in folder.glob("[!.]*.toml")}
