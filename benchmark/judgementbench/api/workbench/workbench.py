"""A workspace that is kept open, and read again when its files change."""

from typing import Any

from judgementbench.api.session import Session
from judgementbench.api.workbench.open_split import HoldoutClosedError, OpenSplit
from judgementbench.core.errors import InputError
from judgementbench.store.access import has_holdout
from judgementbench.store.holdout_looks import HoldoutLook, load_looks, log_look
from judgementbench.store.stamp import Stamp, stamp_of


class Workbench:
    def __init__(self, session: Session) -> None:
        self.folder = session.folder
        self._memory: dict[object, Any] = {}
        self._stamp: Stamp = frozenset()
        self._holdout: OpenSplit | None = None
        self._refresh()

    @property
    def has_holdout(self) -> bool:
        return has_holdout(self.folder)

    @property
    def is_holdout_open(self) -> bool:
        return self._holdout is not None

    def dev(self) -> OpenSplit:
        self._refresh()
        return self._dev

    def holdout(self) -> OpenSplit:
        self._refresh()
        self._dev.require("holdout")
        if self._holdout is None:
            raise HoldoutClosedError("The holdout is closed.")
        return self._holdout

    def looks(self) -> list[HoldoutLook]:
        return load_looks(self.dev().vault)

    def open_holdout(self) -> None:
        """Logs one look, which is for the holdout as it is now."""
        self.dev().require("holdout")
        holdout = OpenSplit(self.folder, self._memory, dev=self._dev)
        if not holdout.tasks:
            raise InputError("No task is held out.")
        log_look(holdout.vault, list(holdout.tasks.values()), "view")
        self._holdout = holdout

    def close_holdout(self) -> None:
        self._holdout = None

    def _refresh(self) -> None:
        if (stamp := stamp_of(self.folder)) == self._stamp:
            return
        self._dev = OpenSplit(self.folder, self._memory)
        if self._holdout:
            self._holdout = OpenSplit(self.folder, self._memory, dev=self._dev, may_score=False)
        self._stamp = stamp
