"""`jb doctor`: checks the key, the workspace, the providers' keys and the browser, and changes nothing."""

import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from judgementbench.core.arguments import PathLike, checked
from judgementbench.core.errors import JudgementBenchError
from judgementbench.core.results import Result
from judgementbench.core.workspace import CONFIG_FILE, Workspace, named_root, nearest_root
from judgementbench.providers.credentials import key_sources, key_variables
from judgementbench.releases.release import unmerged_work
from judgementbench.report import site
from judgementbench.scaffolds.library import ScaffoldLibrary
from judgementbench.store.git import MERGE_UNCOMMITTED, is_merge_uncommitted
from judgementbench.store.keys import KEYS_FILE, Identity, bundle_paths, identity_path
from judgementbench.store.tasks import TASKS
from judgementbench.store.transaction import is_committed
from judgementbench.store.vault import Vault
from judgementbench.workspace.check import incomplete_releases, wrongly_sealed

Severity = Literal["ok", "warning", "fault"]


@dataclass(frozen=True)
class HealthCheck:
    check: str
    status: Severity
    """A fault stops commands from working, or puts data at risk. A warning is about something not set up, or unwise."""
    message: str
    """Unless all is well, it ends with the remedy."""


@dataclass(frozen=True)
class Health(Result):
    ok: bool
    """False for a fault, but not for a warning."""
    checks: Sequence[HealthCheck]


@checked
def doctor(folder: PathLike | None = None) -> Health:
    """Checks the key, the workspace, providers' keys and the browser. A check that needs a failed one is left out."""
    here = Path.cwd()
    root = named_root(None if folder is None else Path(folder)) or nearest_root(here)
    checks: list[HealthCheck] = []
    identity = workspace = None
    with _noting_faults(checks, "key"):
        if root or identity_path().exists():
            identity = Identity.load(identity_path())
            checks.append(_key(identity))
        else:
            checks.append(
                HealthCheck("key", "warning", f"There is none at {identity_path()} yet. `jb init` makes one.")
            )
    with _noting_faults(checks, "workspace"):
        if root:
            workspace = Workspace.at(root)
            checks.append(HealthCheck("workspace", "ok", f"{root.resolve() / CONFIG_FILE} is valid."))
        else:
            checks.append(HealthCheck("workspace", "warning", "None is here. Name one with -C DIR, or run `jb init`."))
    if workspace:
        checks += _scaffolds(workspace)
    if workspace and identity:
        with _noting_faults(checks, "access"):
            checks += _access(Vault(workspace, identity))
    with _noting_faults(checks, "providers"):
        checks += _providers(root or here, workspace)
    checks.append(_browser(site.can_draw()))
    return Health(all(check.status != "fault" for check in checks), checks)


@contextmanager
def _noting_faults(checks: list[HealthCheck], check: str) -> Iterator[None]:
    try:
        yield
    except JudgementBenchError as error:
        checks.append(HealthCheck(check, "fault", str(error)))
    except OSError as error:
        checks.append(HealthCheck(check, "fault", f"{error.filename}: {error.strerror}. Make it a file you can read."))


def _key(identity: Identity) -> HealthCheck:
    # Windows guards files with access lists, of which the mode says nothing.
    if os.name != "nt" and identity.path.stat().st_mode & 0o077:
        remedy = shlex.join(["chmod", "600", str(identity.path)])
        return HealthCheck("key", "warning", f"Other users of this machine have access to your key. Run: {remedy}")
    return HealthCheck("key", "ok", f"{identity.path} holds a key.")


def _scaffolds(workspace: Workspace) -> list[HealthCheck]:
    library = ScaffoldLibrary(workspace)
    paths = sorted((workspace.root / "scaffolds").glob("[!.]*.toml"))
    faults: list[HealthCheck] = []
    for path in paths:
        with _noting_faults(faults, "scaffolds"):
            library.get(path.stem)
    return faults or [HealthCheck("scaffolds", "ok", f"Valid files: {len(paths)}.")]


def _access(vault: Vault) -> list[HealthCheck]:
    checks: list[HealthCheck] = []
    with _noting_faults(checks, "access"):
        vault.require(["tasks"], "open this workspace")
    if not checks and (user := vault.user):
        checks.append(HealthCheck("access", "ok", f'In {KEYS_FILE} you are "{user.name}": {", ".join(user.access)}.'))
        with _noting_faults(checks, "bundles"):
            checks += _bundles(vault)
            checks += (HealthCheck("bundles", "fault", problem) for problem in wrongly_sealed(vault))
        with _noting_faults(checks, "merge"):
            checks += (
                HealthCheck("merge", "fault", problem)
                for problem in (*unmerged_work(vault), *incomplete_releases(vault))
            )
            if is_merge_uncommitted(vault.workspace.root):
                checks.append(HealthCheck("merge", "warning", MERGE_UNCOMMITTED))
    if is_committed(vault.workspace.root):
        checks.append(HealthCheck("bundles", "warning", "A change was interrupted. `jb check` finishes it."))
    return checks


def _bundles(vault: Vault) -> list[HealthCheck]:
    if not TASKS.paths(vault):
        return [HealthCheck("bundles", "warning", "There is no task for you to open yet. `jb import` adds some.")]
    paths = list(filter(vault.may_open, bundle_paths(vault.workspace.root)))
    faults: list[HealthCheck] = []
    for path in paths:
        # A run may have compacted it away.
        with _noting_faults(faults, "bundles"), suppress(FileNotFoundError):
            vault.decrypt(path)
    return faults or [HealthCheck("bundles", "ok", f"All {len(paths):,} that your key is for open.")]


def _providers(root: Path, workspace: Workspace | None) -> list[HealthCheck]:
    configured = {workspace.config.model(name).provider for name in workspace.config.models} if workspace else set()
    found = key_sources(root, sorted(configured))
    checks = [HealthCheck("providers", "ok", f"{provider}: {place}.") for provider, place in found.items()]
    where = f"in the environment or in {root / '.env'}"
    for provider in sorted(configured - found.keys()):
        if variables := key_variables(provider):
            problem = f"{provider} has a model in {CONFIG_FILE}, but no key."
            checks.append(HealthCheck("providers", "warning", f"{problem} Set {variables[0]} {where}."))
    remedy = f"For a hosted model, set one such as ANTHROPIC_API_KEY, OPENAI_API_KEY or GOOGLE_API_KEY {where}."
    return checks or [HealthCheck("providers", "warning", f"No well-known provider's key is set. {remedy}")]


def _browser(draws: bool) -> HealthCheck:
    if draws:
        return HealthCheck("browser", "ok", "It draws SVG and PNG images.")
    remedy = "Install Chrome or Chromium, or set BROWSER_PATH to one."
    return HealthCheck("browser", "warning", f"None can draw, so `jb publish` will write no SVG or PNG. {remedy}")
