"""`jb run --race`, among models whose names say how much they err."""

import json
import shlex
from collections import Counter
from dataclasses import replace

import pytest

from judgementbench import Benchmark, Hooks
from judgementbench.core.hashing import shuffled, uniform
from tests.support.server import Fail, erring, fair_scores
from tests.support.space import dollar_a_call
from tests.support.wire import Say

MODELS = [f"openai/errs-{size}" for size in range(8)]
RACE = ["run", "--race", *(f"--model={model}" for model in MODELS)]
BEST = f"{MODELS[0]}@plain"
CALLS = 8 * 3 + 4 * 3 + 2 * 6
"""With 12 tasks, the rounds take in 3, 6 and 12."""


def erring_by_name(seen):
    share = int(seen.model[-1]) / 8
    scores = fair_scores(seen).items()
    marks = {key: round((1 - share) * worth + share * 10 * uniform(seen.turns[0], key), 2) for key, worth in scores}
    return Say(json.dumps({"scores": marks}), tokens_out=1000)


@pytest.fixture
def field(empty, services):
    """Twelve dev tasks and two held out, at a dollar a call. An estimate from no earlier reply is 90 cents."""
    empty.fill(tasks=14).load(
        "split.csv", "task,prompt,split", [(task, f"Why {task}?", "holdout") for task in ("t13", "t14")]
    )
    empty.configure("".join(map(dollar_a_call, MODELS)))
    services.script = erring_by_name
    return empty


def test_it_halves_the_field_on_dev_tasks_and_ends_with_the_command_that_confirms_it(field, services):
    assert field.json(*RACE, "--dry-run")["calls"] == CALLS
    assert not (field.root / "runs" / "races").exists()
    race = field.json(*RACE, "--model", "control/length")
    assert (race["winner"], race["rounds"], race["cost"]) == (BEST, [3, 6, 12], pytest.approx(CALLS))
    assert [(row["dropped_in"], row["tasks"]) for row in race["entries"]] == [(None, 12)] * 2 + [(2, 6)] * 2 + [
        (1, 3)
    ] * 4
    assert (race["calls_saved"], race["cost_saved"]) == (96 - CALLS, pytest.approx(96 - CALLS))
    assert not any("t13" in seen.turns[0] or "t14" in seen.turns[0] for seen in services.seen)

    assert race["confirm"] in field.jb(*RACE).out
    assert len(services.seen) == CALLS
    for command in race["confirm"].split(" && "):
        confirmed = field.json(*shlex.split(command)[1:])
    assert (confirmed["tasks"], len(services.seen)) == (2, CALLS + 4)


def test_dropped_entries_are_out_of_the_way_until_they_are_named_or_run(field):
    dropped = sorted(row["entry"] for row in field.json(*RACE)["entries"] if row["dropped_in"])
    status, board = field.json("status"), field.json("leaderboard")
    assert (status["unfinished"], status["dropped"], board["dropped"]) == ([], dropped, dropped)
    assert (len(board["entries"]), board["unranked"]) == (2, [])
    assert sum(entry["cost"] for entry in status["entries"]) == pytest.approx(CALLS)
    assert field.json("compare", BEST, dropped[-1])["tasks"] == 3
    assert "A race dropped 6 entries" in field.jb("select").text
    field.jb("run", "--model", dropped[-1])
    assert len(field.json("leaderboard")["entries"]) == 3


def test_it_uses_the_replies_that_exist_and_resumes_where_a_model_was_stopped(field, services):
    field.run(model=MODELS[0])
    services.script = lambda seen: Fail(400) if len(services.seen) > 12 + 21 else erring_by_name(seen)
    stopped = field.json(*RACE, status=3)
    assert (stopped["winner"], stopped["rounds"], len(stopped["entries"])) == (None, [3], 4)
    services.script = erring_by_name
    assert field.json(*RACE, "--dry-run")["calls"] == CALLS - 12 - 21 + 6
    assert field.json(*RACE)["winner"] == BEST
    assert sum(attempt.reply is not None for attempt in field.attempts()) == CALLS


def test_consent_is_asked_once_for_the_whole_race_and_a_refusal_stores_nothing(field, services):
    class Asking(Hooks):
        asked, answer = [], False

        def confirm_calls(self, estimate):
            self.asked.append(estimate.calls)
            return self.answer

    hooks, before = Asking(), field.snapshot()
    race = Benchmark(field.root, hooks=hooks).prepare_race(MODELS)
    with pytest.raises(Exception, match="refused"):
        race.run()
    assert (field.snapshot(), services.seen) == (before, [])
    hooks.answer = True
    assert (str(race.run().winner), hooks.asked) == (BEST, [CALLS, CALLS])


@pytest.mark.parametrize("cap", [25, 30, 37, 44])
def test_its_rounds_are_fitted_to_a_cap_which_a_repeat_does_not_spend_again(field, services, cap):
    race = field.json(*RACE, "--max-cost", cap)
    assert (race["winner"], race["unfinished"]) == (BEST, [])
    assert cap - 3 <= len(services.seen) <= cap
    assert field.json(*RACE, "--max-cost", cap)["cost"] == 0
    assert field.json(*RACE, "--max-cost", 60)["rounds"] == [3, 6, 12]


def test_a_cap_too_low_for_any_race_is_refused_before_anything_is_sent(field, services):
    assert "Even a race on 3 tasks may need $22.60" in field.jb(*RACE, "--max-cost", 20, status=2).err
    assert services.seen == []


def test_a_round_that_costs_more_than_was_estimated_is_decided_on_the_tasks_that_all_have(field, services):
    def dearer_after_a_round(seen):
        return Say("Hm.", tokens_out=1000) if len(services.seen) > 36 and len(seen.turns) == 1 else erring_by_name(seen)

    services.script = dearer_after_a_round
    race = field.json(*RACE, "--max-cost", 55, "--concurrency", 1)
    assert (race["winner"], race["rounds"][-1] < 12, len(services.seen) <= 55) == (BEST, True, True)


def test_in_batches_each_command_is_a_round_and_the_cap_holds_across_them(field, services):
    statuses = [field.jb(*RACE, "--batch", "--max-cost", 20, status=3).status]
    while statuses[-1] == 3 and len(statuses) < 9:
        statuses.append(field.jb(*RACE, "--batch", status=None).status)
    assert statuses == [3, 3, 3, 0]
    assert 37 <= len(services.seen) == sum(len(batch.requests) for batch in services.submitted) <= 40


def test_waiting_for_batches_gives_the_whole_race_and_a_compound_can_run_in_it(field, services):
    field.write_stages("screen", {"scaffold": "plain", "model": MODELS[7], "keep": 3}, {"scaffold": "plain"})
    entries = [BEST, f"{MODELS[0]}@screen", f"{MODELS[2]}@plain"]
    race = field.json("run", "--race", "--batch", "--wait", *(f"--model={entry}" for entry in entries))
    assert race["winner"] == BEST
    assert max(Counter((seen.model, seen.turns[0]) for seen in services.seen).values()) == 1


def test_an_entry_that_fails_is_dropped_and_holds_up_no_other(field, services):
    services.script = lambda seen: Say("No.") if seen.model == "errs-0" else erring_by_name(seen)
    race = field.json(*RACE)
    assert (race["winner"], race["entries"][-1]["entry"], race["entries"][-1]["failed"]) == (
        f"{MODELS[1]}@plain",
        BEST,
        3,
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--split", "all"], "dev tasks"),
        (["--task", "t13"], "holdout"),
        (["--model", "offline/judge"], "cannot call an offline model"),
        (["--model", "openai/judge@shortlst"], 'Did you mean "shortlist"?'),
        (["--task", "t1"], "needs 3 dev tasks"),
        (["--scaffold", "plain", "--scaffold", "rubric"], "it needs a rubric"),
    ],
)
def test_a_race_that_could_not_be_fair_is_refused(field, services, options, cause):
    assert cause in field.jb(*RACE, *options, status=2).err
    assert services.seen == []


def test_it_needs_two_entries_and_gold_access(field, ada):
    assert "two entries" in field.jb(*RACE[:3], "--model", "control/length", status=2).err
    field.jb("key", "add", "ada", ada.public, "--access", "tasks")
    with ada.at_the_keyboard():
        assert "no gold access" in field.jb(*RACE, status=1).err


def test_a_cap_stays_when_a_task_is_added_in_mid_race_and_after_the_race_has_ended(field, services):
    field.jb(*RACE, "--batch", "--max-cost", 16, status=3)
    field.fill(first=15, tasks=16)
    for _ in range(8):
        ended = field.jb(*RACE, "--batch", status=None)
    assert (ended.status, "keeps its cap of $16.00" in ended.err) == (0, True)
    assert field.json("status")["entries"][0]["cost"] > 0
    assert len(services.seen) / 2 <= 16


def test_an_earlier_version_races_on_its_own_replies(field, services):
    services.script = lambda seen: erring(seen) if "Take care" in seen.turns[0] else erring_by_name(seen)
    field.run(model=MODELS[0])
    field.reword_scaffold()
    assert field.json(*RACE[:3], "--scaffold", "plain", "--scaffold", "plain~1")["winner"] == f"{BEST}~1"


def test_an_entry_that_has_every_task_already_is_not_lost_to_a_bad_start(field, services):
    first = [f" {task} " for task in shuffled([f"t{number}" for number in range(1, 13)], "race")[:3]]

    def starting_badly(seen):
        is_unlucky = seen.model == "errs-0" and any(task in seen.turns[0] for task in first)
        return erring_by_name(replace(seen, model="errs-5") if is_unlucky else seen)

    services.script = starting_badly
    field.run(model=MODELS[0])
    race = field.json("run", "--race", *(f"--model={MODELS[size]}" for size in (0, 3, 4)))
    assert (race["winner"], [row["tasks"] for row in race["entries"]]) == (BEST, [12, 12, 12])


def test_a_finalist_that_fails_most_tasks_does_not_win_on_the_rest(field, services):
    services.script = lambda seen: (
        Say("No.") if seen.model == "errs-0" and " t1 " not in seen.turns[0] else erring_by_name(seen)
    )
    race = field.json("run", "--race", f"--model={MODELS[0]}", f"--model={MODELS[5]}")
    assert [(row["entry"], row["failed"]) for row in race["entries"]] == [(f"{MODELS[5]}@plain", 0), (BEST, 11)]
