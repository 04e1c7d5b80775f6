import itertools
import os
import random
import shutil
import signal

import pytest

from tests.support.background import Background
from tests.support.server import Fail, fickle
from tests.support.space import Space
from tests.support.wire import CHAT, CLAUDE, GEMINI

pytestmark = pytest.mark.slow

AT_THE_PROVIDER = [
    ("after", "create"),
    ("before", "create"),
    ("after", "status"),
    ("after", "create"),
    ("before", "delete"),
    ("after", "delete"),
]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
@pytest.mark.parametrize(("model", "kills"), [(CHAT, 17), (CLAUDE, 17), (GEMINI, 16)])
def test_fifty_kills_pay_for_nothing_twice_lose_no_reply_and_leave_nothing_behind(empty, services, model, kills):
    space, services.script, rng = empty.fill(tasks=2, items=4), fickle, random.Random(model)
    twin = Space(shutil.copytree(space.root, space.root.with_name("twin")))
    moments = [*AT_THE_PROVIDER, *rng.sample(range(4, 70), kills - len(AT_THE_PROVIDER))]
    rng.shuffle(moments)
    repeats = itertools.count(1)

    def job(count):
        return ["--scaffold", "critique", "--repeats", count]

    def is_killed_at(moment, count):
        def kill(operation):
            if operation == moment[1]:
                process.send_signal(signal.SIGKILL)
                return Fail(500)
            return None

        services.before = services.after = lambda operation: None
        if is_at_provider := isinstance(moment, tuple):
            setattr(services, moment[0], kill)
        command = ["run", "--model", model, "--batch", "--wait", *job(count)]
        with Background(space, *command, kill_at=None if is_at_provider else moment) as process:
            status = process.wait()
        assert status in (0, -signal.SIGKILL), process.output
        return status != 0

    count = next(repeats)
    for moment in moments:
        # A run that ends before its moment comes is given more to do.
        while not is_killed_at(moment, count):
            count = next(repeats)
    services.before = services.after = lambda operation: None
    space.run("--batch", "--wait", *job(count), model=model)

    paid = len(services.seen)
    assert sum(len(batch.requests) for batch in services.submitted) == paid
    assert sum(attempt.reply is not None for attempt in space.attempts()) == paid
    assert twin.run(*job(count), model=model)["models"][0]["replies"] == paid
    assert space.json("leaderboard")["entries"][0]["by_task"] == twin.json("leaderboard")["entries"][0]["by_task"]
    assert (services.left_behind, space.json("batch", "list")["batches"]) == ([], [])
    space.jb("check")
