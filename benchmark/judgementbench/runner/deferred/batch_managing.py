"""Going through a workspace's open batches: to collect, cancel or abandon them, or to see how far they are."""

from collections.abc import Awaitable, Callable, Sequence

from filelock import Timeout

from judgementbench.core.config import ModelConfig
from judgementbench.core.errors import InputError
from judgementbench.providers.batches.client import BatchClient
from judgementbench.providers.prices import Prices
from judgementbench.runner.connecting import connect
from judgementbench.runner.deferred.batch_abandoning import ABANDONED, abandon_requests
from judgementbench.runner.deferred.batch_collecting import BatchCollector, Progress
from judgementbench.runner.deferred.batch_tally import BatchTally
from judgementbench.runner.event_loop import run_to_end
from judgementbench.runner.job import Judge
from judgementbench.runner.model_lock import holding, model_lock
from judgementbench.store import Vault
from judgementbench.store.batches import Batch, Stage, save_batch


class BatchManager:
    def __init__(self, vault: Vault, notify: Callable[[str], None]) -> None:
        self.tallies: dict[str, BatchTally] = {}
        """By the model's fingerprint."""
        self._vault = vault
        self._notify = notify

    def collect(self, batches: Sequence[Batch]) -> list[Progress]:
        """A model that another run is using is passed over, so that it holds up no other."""

        async def collect(collector: BatchCollector, batch: Batch) -> Progress:
            try:
                with model_lock(self._vault.workspace, batch.model).acquire(blocking=False):
                    return await collector.collect(batch.id)
            except Timeout:
                return Progress(batch, problem="another run is using its model.")

        return self._for_each(batches, collect)

    def cancel(self, batches: Sequence[Batch]) -> list[Progress]:
        """Those that have ended by then are collected too."""

        async def cancel(collector: BatchCollector, batch: Batch) -> Progress:
            async with holding(model_lock(self._vault.workspace, batch.model), batch.name, self._notify, lambda: False):
                return await collector.collect(batch.id, cancel=True)

        return self._for_each(batches, cancel)

    def abandon(self, batch: Batch) -> Progress:
        """For one that `cancel` could not take to its end. Its deletion is tried once."""
        abandon_requests(self._vault, batch.id, self._notify)
        given_up = save_batch(self._vault, batch, stage=Stage.COLLECTED, fault=ABANDONED, was_cancelled=True)
        (deletion,) = self.collect([given_up])
        if deletion.problem or not batch.remote_id:
            self._notify(f"Batch {batch.id} was not deleted at the provider, which may keep its text.")
        return Progress(save_batch(self._vault, given_up, stage=Stage.CLOSED))

    def progress_of(self, batches: Sequence[Batch]) -> list[Progress]:
        """It changes nothing."""
        return self._for_each(batches, BatchCollector.progress_of)

    def _for_each(
        self, batches: Sequence[Batch], step: Callable[[BatchCollector, Batch], Awaitable[Progress]]
    ) -> list[Progress]:
        found: list[Progress] = []

        async def visit() -> None:
            for batch in batches:
                judge = self._judge_of(batch)
                try:
                    client = BatchClient(judge.model, connect(self._vault.workspace, judge))
                except InputError as error:
                    found.append(Progress(batch, problem=str(error), is_transient=False))
                    continue
                tally = self.tallies.setdefault(judge.model.fingerprint, BatchTally(judge))
                try:
                    found.append(await step(BatchCollector(self._vault, client, tally, self._notify), batch))
                finally:
                    await client.close()

        if run_to_end(visit()):
            raise KeyboardInterrupt
        return found

    def _judge_of(self, batch: Batch) -> Judge:
        """The model as it was submitted, whatever its settings are now, and even if it is retired."""
        config = self._vault.workspace.config
        names = [name for name in (batch.name, *config.models) if config.model(name).id == batch.model.id]
        # Its table gives the address, and may have been renamed.
        name = next((name for name in names if config.model(name) == batch.model), names[0] if names else None)
        about = config.about(name) if name else ModelConfig()
        return Judge((batch.name,), batch.model, about, Prices(batch.model, about.prices))
