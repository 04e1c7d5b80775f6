"""The record of a race: how far it has come, so that it resumes under the same cap, and whom it dropped."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from judgementbench.core.records import Entry
from judgementbench.store.journal_records import now
from judgementbench.store.vault import Format, RecordFolder, Vault


@dataclass(frozen=True)
class Race:
    """It holds no score. Each round is decided again from the replies, whenever the race is repeated."""

    id: str
    """A digest of its entries and tasks, as they were defined."""
    entries: tuple[Entry, ...]
    tasks: tuple[str, ...]
    """The tasks, in the order that they are taken."""
    max_cost: float | None
    payers: tuple[tuple[str, str], ...]
    """Whose requests count towards the cap, since it started: a model's fingerprint, with its entry's scaffold."""
    started: datetime
    rounds: tuple[int, ...] = ()
    """For each round that has begun, how many of the tasks it takes in."""
    dropped: tuple[Entry, ...] = ()
    is_finished: bool = False
    updated: datetime = field(default_factory=now)


RACES = RecordFolder("runs/races", Format("race", 1, Race, if_lost="run that race again, which reuses its replies"))


def load_races(vault: Vault) -> dict[str, Race]:
    """Returns each race as it last stood, by id, the latest last."""
    latest = {race.id: race for race in sorted(RACES.load(vault), key=lambda race: race.updated)}
    return dict(sorted(latest.items(), key=lambda pair: pair[1].updated))


def save_race(vault: Vault, race: Race) -> None:
    """Records a race as the latest, unless that says nothing new."""
    time = now()
    for latest in list(load_races(vault).values())[-1:]:
        if replace(race, updated=latest.updated) == latest:
            return
        # The latest may come from a machine whose clock ran ahead.
        time = max(time, latest.updated + timedelta.resolution)
    vault.seal(RACES.pack(vault, replace(race, updated=time)))


def dropped_entries(vault: Vault) -> dict[Entry, tuple[str, ...]]:
    """Returns the entries that their latest race dropped, each with the tasks that the race went on to."""
    races = {entry: race for race in load_races(vault).values() for entry in race.entries}
    return {entry: race.tasks[: race.rounds[-1]] for entry, race in races.items() if entry in race.dropped}
