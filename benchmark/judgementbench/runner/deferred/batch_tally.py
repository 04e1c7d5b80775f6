"""What one command has collected from one model's batches."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from judgementbench.core.phrases import counted
from judgementbench.core.records import Fault
from judgementbench.providers.charges import charge_for
from judgementbench.runner.deferred.request_ids import DispatchId
from judgementbench.runner.job import Judge
from judgementbench.runner.model_queue import ModelTotals
from judgementbench.store.batches import Batch
from judgementbench.store.journal import Attempt


class BatchTally:
    def __init__(self, judge: Judge) -> None:
        self.totals = ModelTotals(judge.name)
        self.faults: dict[str, list[Fault]] = {}
        """By identity, for every call that has had a result."""
        self.model_change: str | None = None
        """What to tell the user, if another model gave some of the replies."""
        self._prices = judge.prices
        self._outcomes: defaultdict[str, Counter[Fault | None]] = defaultdict(Counter)
        self._costs: defaultdict[str, float] = defaultdict(float)

    def count(self, attempts: Iterable[Attempt]) -> None:
        for attempt in attempts:
            self.totals.replies += attempt.reply is not None
            self.totals.faults += attempt.fault is not None
            self.totals.charge += (charge := charge_for(attempt, self._prices))
            self.faults.setdefault(attempt.call, []).extend(filter(None, [attempt.fault]))
            if dispatch := DispatchId.of_request(attempt.request or ""):
                self._outcomes[dispatch.group][attempt.fault] += 1
                self._costs[dispatch.group] += charge.cost or 0

    def commonest_fault(self, batch: Batch) -> Fault | None:
        return next((fault for fault, _ in self._outcomes[batch.id].most_common() if fault), None)

    def cost(self, batch: Batch) -> float | None:
        """None unless this command has sealed all of its results."""
        return self._costs[batch.id] if self._outcomes[batch.id].total() == batch.requests else None

    def only_fault(self, batch: Batch) -> Fault | None:
        """The commonest, if the batch gave no reply at all."""
        return None if self._outcomes[batch.id][None] else self.commonest_fault(batch)

    def describe(self, batch: Batch) -> str:
        outcomes = self._outcomes[batch.id]
        causes = Counter(str(fault) for fault in outcomes.elements() if fault)
        failures = (f"{count:,} failed: {cause}" for cause, count in causes.most_common())
        return "; ".join([counted(outcomes[None], "reply", "replies"), *failures])
