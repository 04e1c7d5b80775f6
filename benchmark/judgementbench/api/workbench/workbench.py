"""A workspace that is kept open, and read again when its files change."""

from judgementbench.api.session import Session
from judgementbench.api.workbench.open_split import HoldoutClosedError, OpenSplit
from judgementbench.core.errors import InputError
from judgementbench.store.access import PARTS, has_holdout
from judgementbench.store.holdout_looks import HoldoutLook, load_looks, log_look
from judgementbench.store.in_memory import CacheMemory
from judgementbench.store.stamp import Stamp, stamp_of


class Workbench:
    def __init__(self, session: Session) -> None:
        self.folder = session.folder
        self._memory = CacheMemory()
        self._stamp: Stamp = frozenset()
        self._holdout: OpenSplit | None = None
        self._looked_at: set[str] = set()
        self._refresh()

    @property
    def has_holdout(self) -> bool:
        return has_holdout(self.folder)

    @property
    def is_holdout_open(self) -> bool:
        return self._holdout is not None

    @property
    def may_score_holdout(self) -> bool:
        return self._holdout is not None and self._holdout.may_score

    def dev(self) -> OpenSplit:
        self._refresh()
        return self._dev

    def holdout(self) -> OpenSplit:
        self._refresh()
        self._dev.require("holdout")
        if self._holdout is None:
            raise HoldoutClosedError("The holdout is closed.")
        if self._holdout.tasks.keys() - self._looked_at:
            self.close_holdout()
            raise HoldoutClosedError("The holdout is closed, as it has gained a task since you opened it.")
        return self._holdout

    def looks(self) -> list[HoldoutLook]:
        return load_looks(self.dev().vault)

    def open_holdout(self) -> None:
        """Logs one look, which is for the holdout as it is now. While that look lasts, it does nothing."""
        self.dev().require("holdout")
        if self.may_score_holdout:
            return
        holdout = OpenSplit(self.folder, self._memory, dev=self._dev)
        if not holdout.tasks:
            raise InputError("No task is held out.")
        log_look(holdout.vault, list(holdout.tasks.values()), "view")
        self._holdout, self._looked_at = holdout, set(holdout.tasks)

    def close_holdout(self) -> None:
        self._holdout = None

    def _refresh(self) -> None:
        if (stamp := stamp_of(self.folder)) == self._stamp:
            return
        self._dev = OpenSplit(self.folder, self._memory)
        self.access = set(filter(self._dev.vault.has, PARTS))
        if self._holdout:
            self._holdout = OpenSplit(self.folder, self._memory, dev=self._dev, may_score=False)
        self._stamp = stamp
