"""An audit of one entry or two: the calls that it needs, and then its conclusions."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from judgementbench.analysis.results import Results
from judgementbench.audit import probes
from judgementbench.audit.biases import Calls, bias_probes, explain_gap
from judgementbench.audit.effects import Effect, Probe, effects_of
from judgementbench.audit.features import Feature, built_in_features, features_in
from judgementbench.cells.reader import CellReader
from judgementbench.core.records import Entry
from judgementbench.runner import Job
from judgementbench.store import Vault
from judgementbench.store.tasks import EVERY_TASK, load_tasks


class Auditor:
    def __init__(
        self,
        vault: Vault,
        results: Results,
        entries: Sequence[Entry],
        features: Path | None,
        rating_models: Mapping[str, str],
        wanted: Collection[str],
    ) -> None:
        """`rating_models` gives the model that is to rate each quality. `wanted` may hold "labels" and "guess"."""
        self._vault, self._results, self._entries = vault, results, entries
        self._tasks = tasks = [graded.task for graded in results.graded_tasks]
        self._from_file = features_in(features, load_tasks(vault, EVERY_TASK)) if features else []
        self._ratings = {
            quality: probes.rating_job(vault, model, quality, tasks) for quality, model in rating_models.items()
        }
        self._labels = {entry: probes.label_jobs(vault, entry, tasks) for entry in entries if "labels" in wanted}
        self._guesses = {entry: probes.guess_job(vault, entry, tasks) for entry in entries if "guess" in wanted}

    @property
    def jobs(self) -> list[Job]:
        return [
            *self._ratings.values(),
            *(job for pair in self._labels.values() for job in pair),
            *self._guesses.values(),
        ]

    def effects(self) -> list[Effect]:
        """From the replies that the journal holds."""
        rated = [
            Feature(f"rated: {quality}", probes.scores_of(self._vault, job)) for quality, job in self._ratings.items()
        ]
        features = [*built_in_features(self._results), *self._from_file, *rated]
        calls = {
            entry: {task: [call for cell in cells for call in cell.calls] for task, cells in by_task.items()}
            for entry, by_task in CellReader(self._vault).transcripts(self._tasks, self._entries).items()
        }
        by_subject = [(str(entry), probe) for entry in calls for probe in self._probes(entry, features, calls[entry])]
        if len(calls) == 2:
            by_subject += [
                (" minus ".join(map(str, calls)), probe) for probe in explain_gap(self._results, calls, features)
            ]
        return effects_of(by_subject)

    def _probes(self, entry: Entry, features: Sequence[Feature], calls: Calls) -> Iterator[Probe]:
        yield from bias_probes(self._results, entry, features, calls)
        if entry in self._labels:
            yield from probes.label_effects(
                self._tasks, *(probes.scores_of(self._vault, job) for job in self._labels[entry])
            )
        if entry in self._guesses:
            yield probes.guess_effect(self._tasks, probes.scores_of(self._vault, self._guesses[entry]))
