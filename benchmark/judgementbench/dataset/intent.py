"""What a user has said that an import means. Where it matters and they have not, the import stops and asks."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

ChangedText = Literal["same", "new"]
RaterRuling = Literal["reverse", "leave-out", "keep"]
GroupRuling = Literal["keep", "align"]


@dataclass(frozen=True)
class Intent:
    scale: tuple[float, float] | None = None
    """The range of every valid grade, gold and score."""
    keep_replies: bool = False
    revert: bool | None = None
    """Whether rows may undo earlier work, or are then passed over."""
    changed_text: ChangedText | None = None
    """Whether a changed text is the same answer in other words, or a new one."""
    rulings: Mapping[str, RaterRuling] = field(default_factory=dict)
    groups: GroupRuling | None = None
    """For groups of raters who share no item."""
