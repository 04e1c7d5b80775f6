"""Whatever a bundle holds, opening it gives a record or an error that names it, and soon."""

import json
from functools import partial

import pyrage
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from judgementbench.core.errors import JudgementBenchError
from judgementbench.providers.simulated import SIMULATION
from judgementbench.research.studies import STUDIES
from judgementbench.store.gold_log import open_record
from judgementbench.store.gold_records import open_as_record
from judgementbench.store.journal import open_file
from judgementbench.store.releases import RELEASE
from judgementbench.store.tasks import IMPORTED_SCORES, TASKS
from judgementbench.store.vault import Vault
from tests.support.damage import altered, spliced
from tests.support.space import fixture_space

READERS = {
    "tasks/t1.age": TASKS.open,
    "gold/t1.age": open_as_record,
    "runs/recorded/t1.age": IMPORTED_SCORES.open,
    "runs/journal/t1/*.age": open_file,
    "runs/studies/passes.age": STUDIES.open,
    "runs/simulation.age": partial(Vault.open, format=SIMULATION),
}
LATER_READERS = {
    "gold/t1/*.age": open_record,
    "runs/releases/*/release.age": partial(Vault.open, format=RELEASE),
}

quickly = settings(
    max_examples=75, deadline=5000, suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow]
)


class Bundle:
    def __init__(self, vault, pattern):
        self.vault, self.read = vault, (READERS | LATER_READERS)[pattern]
        self.path = min(vault.workspace.root.glob(pattern))
        self.sealed, self.envelope, self.record = self.path.read_bytes(), vault.decrypt(self.path), self.open()
        assert self.record

    def open(self):
        """None for a clear error."""
        try:
            return self.read(self.vault, self.path)
        except JudgementBenchError as error:
            message = str(error)
        assert message.startswith(str(self.path))
        assert "Restore it" in message or "Upgrade" in message
        return None


@pytest.fixture(params=READERS | LATER_READERS)
def bundle(request, tmp_path):
    return Bundle(fixture_space("v1" if request.param in READERS else "releases-v1", tmp_path).vault, request.param)


@quickly
@given(st.data())
def test_damage_to_the_file_never_gives_another_record(bundle, data):
    bundle.path.write_bytes(data.draw(spliced(bundle.sealed)))
    assert bundle.open() in (None, bundle.record)


@quickly
@given(st.data())
def test_any_content_that_is_soundly_sealed(bundle, data):
    as_json = altered(bundle.envelope).map(lambda value: json.dumps(value).encode())
    plain = data.draw(as_json | spliced(json.dumps(bundle.envelope).encode()))
    bundle.path.write_bytes(pyrage.encrypt(plain, [key.recipient for key in bundle.vault.keys.keys]))
    assert isinstance(bundle.open(), type(bundle.record) | None)
