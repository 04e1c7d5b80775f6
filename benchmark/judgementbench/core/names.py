"""The spelling of the names of models, scaffolds and side jobs, which no other code knows.

Users type these names, and journals and JSON hold them, so no spelling may change.
"""

from __future__ import annotations

import re
from enum import Enum
from typing import Literal, NamedTuple, get_args

from judgementbench.core.hashing import digest

CONTROLS = ("control/length", "control/random")
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
EFFORTS: tuple[Effort, ...] = get_args(Effort)
"""The reasoning efforts, least first. inspect-ai turns each into the setting that a provider uses."""
LEARNING_ID = "jb-learning"
"""The task id under which the replies that draft a lesson's rubrics are kept."""
_RANKING_ID_PREFIX = "jb-rank-"

_SNAPSHOT = r"(?:[-@:._](?:\d{2,}|v\d+(?::\d+)?|latest|preview|exp))*"
"""What a provider adds to a name for one version of that model, such as a date."""
_ENSEMBLE = re.compile(r"(.+)-x([1-9]\d{0,5})(-fixed)?")
_EARLIER = re.compile(r"(.+)~([1-9]\d{0,5})((?:-x\d+(?:-fixed)?)?)")


class ModelKind(Enum):
    """A kind of judge. Each value is the start of such a model's name."""

    REAL = ""
    SIMULATED = "sim/"
    CONTROL = "control/"
    BLEND = "blend/"
    OFFLINE = "offline/"
    """Its calls are exported, and answered elsewhere."""

    @classmethod
    def of(cls, model: str) -> ModelKind:
        # Imported scores may carry any other name that starts as a control's does.
        if model in CONTROLS:
            return cls.CONTROL
        return next(
            (kind for kind in (cls.SIMULATED, cls.BLEND, cls.OFFLINE) if model.startswith(kind.value)), cls.REAL
        )

    def full_name(self, short_name: str) -> str:
        return self.value + short_name

    def short_name(self, name: str) -> str:
        return name.removeprefix(self.value)


class EffortName(NamedTuple):
    """A model's name's parts that ask for a reasoning effort: `openai/gpt-5+high`.

    The sign is no colon, which Ollama and OpenRouter use in names such as `phi3:medium`.
    """

    base: str
    effort: str | None = None

    @classmethod
    def parse(cls, name: str) -> EffortName:
        base, _, effort = name.rpartition("+")
        return cls(base, effort) if base and effort in EFFORTS else cls(name)

    @property
    def name(self) -> str:
        return f"{self.base}+{self.effort}" if self.effort else self.base


class Ensemble(NamedTuple):
    """A name's parts that ask for several passes: `plain-x4-fixed` is four passes of `plain` in one order."""

    base: str
    times: int = 1
    is_fixed: bool = False

    @classmethod
    def parse(cls, name: str) -> Ensemble:
        match = _ENSEMBLE.fullmatch(name)
        return cls(match[1], int(match[2]), bool(match[3])) if match else cls(name)

    @property
    def name(self) -> str:
        return self.base + (f"-x{self.times}" if self.times > 1 or self.is_fixed else "") + "-fixed" * self.is_fixed


class VersionName(NamedTuple):
    """A name's parts that ask for a version: `plain-x4~2`, or `plain~2-x4`, is `plain-x4` two versions ago."""

    current: str
    back: int = 0

    @classmethod
    def parse(cls, name: str) -> VersionName:
        match = _EARLIER.fullmatch(name)
        return cls(match[1] + match[3], int(match[2])) if match else cls(name)


def side_job_label(what: str) -> str:
    """Returns what a side job's calls are listed under, in place of a scaffold. No scaffold may have such a name.

    A side job, such as generating answers or probing a judge, is in the ledger and on no leaderboard.
    """
    return f"({what})"


def is_side_job_label(scaffold: str) -> bool:
    return scaffold.startswith("(")


def ranking_id(prompt: str) -> str:
    """Returns the task id under which the replies to a ranking are kept."""
    return _RANKING_ID_PREFIX + digest(prompt)[:12]


def is_ranking_id(task: str) -> bool:
    return re.fullmatch(_RANKING_ID_PREFIX + "[0-9a-f]{12}", task) is not None


def is_side_job_id(task: str) -> bool:
    """Returns whether replies are kept under this id though no stored task has it."""
    return is_ranking_id(task) or task == LEARNING_ID


def is_snapshot_suffix(suffix: str) -> bool:
    return re.fullmatch(_SNAPSHOT, suffix) is not None


def is_same_model(first: str, second: str) -> bool:
    """Returns whether two names are one model's.

    Case does not count, nor any organisation or folder before a name, nor a date or version after one of the two.
    """
    shorter, longer = sorted((name.rstrip("/").rpartition("/")[2].lower() for name in (first, second)), key=len)
    return longer.startswith(shorter) and is_snapshot_suffix(longer.removeprefix(shorter))
