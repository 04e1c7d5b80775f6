"""Scaffolds by name, from the TOML files in a workspace's `scaffolds/` folder."""

import re
from pathlib import Path

from judgementbench.config import read_toml, validate
from judgementbench.errors import InputError, suggestion
from judgementbench.files import write_files
from judgementbench.scaffolds.groups import Groups
from judgementbench.scaffolds.protocol import MAX_PASSES, Kind, Scaffold
from judgementbench.workspace import Workspace, shipped

KINDS: dict[str, type[Kind]] = {"groups": Groups}

_ENSEMBLE = re.compile(r"(.+)-x([1-9]\d{0,5})")


class Library:
    """A workspace's own scaffolds, and behind them those that ship with the package."""

    def __init__(self, workspace: Workspace) -> None:
        self._folder = workspace.root / "scaffolds"
        self._paths = _files_in(shipped("scaffolds/builtin")) | _files_in(self._folder)
        self._loaded: dict[str, Scaffold] = {}

    def __contains__(self, name: str) -> bool:
        return self._base(name)[0] in self._paths

    def get(self, name: str) -> Scaffold:
        """The scaffold in `NAME.toml`, or for `NAME-xK`, K passes of it."""
        if name not in self._loaded:
            base, times = self._base(name)
            if base not in self._paths:
                raise InputError(
                    f'There is no scaffold "{base}".{suggestion(base, self._paths)} {self._folder} offers '
                    f"{', '.join(sorted(self._paths))}; add -x4 to a name for four passes."
                )
            kind = _load(self._paths[base])
            if kind.passes * times > MAX_PASSES:
                raise InputError(f'"{name}" would make {kind.passes * times} passes. The limit is {MAX_PASSES}.')
            self._loaded[name] = Scaffold(name, kind.model_copy(update={"passes": kind.passes * times}))
        return self._loaded[name]

    def pin(self) -> None:
        """Copy in any built-in that the workspace lacks, so that no upgrade can reword a paid call."""
        lacking = [path for path in self._paths.values() if path.parent != self._folder]
        write_files({self._folder / path.name: path.read_bytes() for path in lacking})

    def _base(self, name: str) -> tuple[str, int]:
        ensemble = _ENSEMBLE.fullmatch(name)
        return (ensemble[1], int(ensemble[2])) if ensemble and name not in self._paths else (name, 1)


def _files_in(folder: Path) -> dict[str, Path]:
    return {path.stem: path for path in folder.glob("[!.]*.toml")}


def _load(path: Path) -> Kind:
    if "@" in path.stem:
        raise InputError(f"{path}: a scaffold's name cannot hold @, which parts it from the model's. Rename it.")
    values = read_toml(path)
    kind = KINDS.get(str(values.get("kind")))
    if kind is None:
        raise InputError(f"{path}: kind must be one of: {', '.join(KINDS)}.")
    return validate(kind, values, path)
