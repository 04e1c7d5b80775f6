"""Writing the public site."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from judgementbench.api.arguments import Names, PathLike, names_in, path_in
from judgementbench.api.choices import SplitChoice
from judgementbench.api.scoring import scored
from judgementbench.api.session import Session, open_vault
from judgementbench.core.records import MetricName
from judgementbench.core.result import Result
from judgementbench.publish import site


@dataclass(frozen=True)
class Published(Result):
    folder: Path
    files: Sequence[str]
    fingerprint: str
    """The benchmark's version."""
    no_images: str | None
    """Why there are no SVG and PNG files, if there are none."""


def publish(
    session: Session,
    /,
    folder: PathLike,
    *,
    allow: Names = (),
    tasks: Names | None = None,
    split: SplitChoice = "dev",
    metric: MetricName = "compressed",
) -> Published:
    """Write the site, figures and numbers, unless the scan finds something private in them.

    `allow` lists task ids or raters' names that are there by chance.
    """
    path, allowed, vault = path_in("folder", folder), names_in("allow", allow), open_vault(session)
    written = site.publish(vault, scored(session, vault, tasks, split, metric, purpose="publish"), path, allowed)
    return Published(path, written.files, written.fingerprint, written.no_images)
