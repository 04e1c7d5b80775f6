"""What a scaffold's name says."""

import re
from typing import NamedTuple

_ENSEMBLE = re.compile(r"(.+)-x([1-9]\d{0,5})(-fixed)?")
_EARLIER = re.compile(r"(.+)~([1-9]\d{0,5})((?:-x\d+(?:-fixed)?)?)")


class Ensemble(NamedTuple):
    """`plain-x4-fixed` is four passes of `plain` in one order."""

    base: str
    times: int = 1
    is_fixed: bool = False

    @classmethod
    def parse(cls, name: str) -> "Ensemble":
        match = _ENSEMBLE.fullmatch(name)
        return cls(match[1], int(match[2]), bool(match[3])) if match else cls(name)


class VersionName(NamedTuple):
    """`plain-x4~2`, or `plain~2-x4`, is `plain-x4` as it was two versions ago."""

    current: str
    back: int = 0

    @classmethod
    def parse(cls, name: str) -> "VersionName":
        match = _EARLIER.fullmatch(name)
        return cls(match[1] + match[3], int(match[2])) if match else cls(name)
