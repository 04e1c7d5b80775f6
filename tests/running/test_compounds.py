"""All that holds for one model's entry holds for every model of a compound."""

import json
import os
import random
import shutil
import signal
from collections import Counter

import pytest

from judgementbench.core.records import Model
from judgementbench.running.connection import model_lock
from tests.support import lessons
from tests.support.background import Background
from tests.support.cluster import answered, export, import_, run_by_files, write_lines
from tests.support.person import Person
from tests.support.server import HANG, Fail, erring, fair, fair_scores, fickle
from tests.support.space import MODEL, OTHER, Space, dollar_a_call, jb, read_csv, write_csv
from tests.support.wire import CHAT, CLAUDE, Say

SCREEN = ("--scaffold", "screen")
THIRD = "openai-api/loop/third"


def write_screen(space, cheap=OTHER, first="plain-x2", keep=3):
    space.write_stages("screen", {"scaffold": first, "model": cheap, "keep": keep}, {"scaffold": "engineered-x2"})
    return space


def write_relay(space, first, second):
    """A screen, a panel of both models with several rounds, and a last word by the first."""
    space.write_stages(
        "screen",
        {"scaffold": "plain-x2", "model": second, "keep": 4},
        {"scaffold": "critique", "model": [first, second]},
        {"scaffold": "second-opinion-x2"},
    )
    return space


def row_of(space, scaffold="screen", *options):
    (row,) = (row for row in space.json("leaderboard", *options)["entries"] if row["scaffold"] == scaffold)
    return row


def asked(server):
    return Counter((seen.model, len(seen.answers)) for seen in server.seen)


def copy_of(space, name):
    return Space(shutil.copytree(space.root, space.root.with_name(name)))


def item_scores(space):
    space.jb("export", folder := space.root.with_name(f"{space.root.name}-tables"))
    return {(row["task"], row["item"]): row["score"] for row in read_csv(folder / "judges.csv")}


def test_each_stage_is_estimated_asked_and_charged_as_its_own_model(space, server):
    write_screen(space).configure(dollar_a_call(MODEL) + f'[models."{OTHER}"]\nprices = {{ input = 0, output = 10 }}')
    (estimate,) = space.run(*SCREEN, "--dry-run")["entries"]
    assert [(stage["model"], stage["calls"], stage["cost"]) for stage in estimate["stages"]] == [
        (OTHER, 6, pytest.approx(6 * 6 * 150 * 10 / 1e6)),
        (MODEL, 6, pytest.approx(6 * 3 * 150 * 1000 / 1e6)),
    ]
    paid = space.run(*SCREEN)
    assert asked(server) == {("other", 6): 6, ("judge", 3): 6}
    status = space.json("status")
    assert [stage["cost"] for stage in status["entries"][0]["stages"]] == pytest.approx([0.012, 1.2])
    assert status["entries"][0]["cost"] == pytest.approx(paid["cost"])
    row = row_of(space)
    assert [stage["cost_per_task"] for stage in row["stages"]] == pytest.approx([0.004, 0.4])
    assert (row["cost_per_task"], row["other_models"]) == (pytest.approx(0.404), [OTHER])
    assert f"{OTHER}@plain-x2" in space.jb("status").out


@pytest.mark.parametrize("order", [(0, 1), (1, 0), (2,)])
def test_a_stages_calls_are_paid_for_once_with_the_same_scaffold_run_alone(space, server, order):
    names = [["--model", f"{MODEL}@screen"], ["--model", f"{OTHER}@plain-x4"]]
    names.append([*names[0], *names[1]])
    write_screen(space)
    estimated = 0
    for index in order:
        estimated += space.json("run", *names[index], "--dry-run")["calls"]
        space.jb("run", *names[index])
    assert (asked(server), estimated) == ({("other", 6): 12, ("judge", 3): 6}, 18)


def test_live_in_batches_and_by_files_the_scores_are_identical(empty, services):
    space, services.script = empty.fill(tasks=2), fickle
    live, waited, stepwise = (
        write_relay(copy_of(space, name), CHAT, CLAUDE) for name in ("live", "waited", "stepwise")
    )
    by_files = write_relay(space, "offline/dear", "offline/cheap")

    live.run(*SCREEN, model=CHAT)
    paid = len(services.seen)
    waited.run(*SCREEN, "--batch", "--wait", model=CHAT)
    while stepwise.jb("run", "--model", CHAT, *SCREEN, "--batch", status=None).status == 3:
        assert len(services.seen) <= 3 * paid
    exported = run_by_files(by_files, *SCREEN, script=fickle, model="offline/dear")

    assert (len(services.seen), len(exported)) == (3 * paid, paid)
    assert sum(len(batch.requests) for batch in services.submitted) == 2 * paid
    expected = item_scores(live)
    assert len(set(expected.values())) > 4
    assert [item_scores(each) for each in (waited, stepwise, by_files)] == [expected] * 3


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_twenty_kills_lose_no_reply_and_repeat_only_what_was_in_flight(empty, server):
    space, rng, sealed = write_relay(empty.fill(tasks=28), MODEL, OTHER), random.Random(0), set()
    twin, job = copy_of(space, "twin"), [*SCREEN, "--concurrency", 2]
    server.script = lambda seen: erring(seen) if len(server.seen) <= asked_before + 11 else HANG
    for _ in range(20):
        asked_before = len(server.seen)
        with Background(space, "run", "--model", MODEL, *job) as process:
            server.wait_for(asked_before + rng.randint(6, 11))
            process.send_signal(signal.SIGKILL)
        now_sealed = {attempt.id for attempt in space.attempts() if attempt.reply}
        assert now_sealed >= sealed
        assert len(server.seen) - asked_before - len(now_sealed - sealed) <= 2 * 2
        sealed = now_sealed
    assert {attempt.part.model for attempt in space.attempts() if attempt.reply} == {MODEL, OTHER}
    server.script = erring
    space.run(*job)
    twin.run(*job)
    assert sum(attempt.reply is not None for attempt in space.attempts()) == len(twin.attempts()) == 28 * 8
    assert item_scores(space) == item_scores(twin)
    space.jb("check")


def test_two_compounds_that_use_each_others_model_finish_side_by_side(space, server):
    write_screen(space).write_stages("back", {"scaffold": "plain", "model": MODEL, "keep": 2}, {"scaffold": "plain"})
    assert space.json("run", "--model", f"{MODEL}@screen", "--model", f"{OTHER}@back")["cells"]["done"] == 6


def test_a_stages_model_is_locked_against_another_run(space, server):
    write_screen(space)
    with (
        model_lock(space.vault.workspace, Model(OTHER)),
        Background(space, "run", "--model", MODEL, *SCREEN) as process,
    ):
        process.wait_for(f"Another run is using {OTHER}")
        assert server.seen == []


@pytest.mark.parametrize("how", [[], ["--batch", "--wait"]])
def test_the_cap_covers_every_model_and_a_cheaper_compound_is_finished_first(space, services, how):
    services.script, cap = lambda seen: fair(seen, tokens_out=1000), 6.5 if how else 13
    write_screen(space, CLAUDE).configure(dollar_a_call(CHAT) + dollar_a_call(CLAUDE))
    result = space.run(*SCREEN, "--scaffold", "audience-x8", "--max-cost", cap, *how, model=CHAT, status=3)
    assert (result["cost"] <= cap, {cell["scaffold"] for cell in result["unfinished"]}) == (True, {"audience-x8"})


def test_a_batched_jobs_cap_counts_what_an_earlier_stages_model_spent(space, services):
    services.script = lambda seen: fair(seen, tokens_out=1000)
    write_screen(space, CLAUDE).configure(dollar_a_call(CHAT) + dollar_a_call(CLAUDE))
    for _ in range(4):
        space.run(*SCREEN, "--batch", "--max-cost", 4, model=CHAT, status=3)
    assert space.json("status")["entries"][0]["cost"] == pytest.approx(4)


@pytest.mark.parametrize(
    ("settings", "options", "cause"),
    [
        ('allowed_providers = ["openai-api/loop"]', [], '"openai" may not see'),
        ('[models."openai/unlisted"]\nretired = true', [], "Retired"),
        (dollar_a_call(MODEL), ["--max-cost", 99], "needs a price for openai/unlisted"),
    ],
)
def test_a_stages_model_is_refused_as_an_entrys_would_be(space, server, settings, options, cause):
    write_screen(space, "openai/unlisted").configure(settings)
    assert cause in space.jb("run", "--model", MODEL, *SCREEN, *options, status=2).err
    assert server.seen == []


def test_each_provider_is_recorded_as_having_seen_the_tasks(space, server):
    write_screen(space, CLAUDE).run(*SCREEN)
    assert Counter(seen["provider"] for seen in space.json("status")["seen"]) == {"anthropic": 3, "openai-api/loop": 3}


def test_a_screen_that_fails_costs_no_later_call_and_a_retry_goes_on_to_them(space, server):
    server.script = lambda seen: Say("No.")
    assert write_screen(space).run(*SCREEN, status=3)["cells"]["failed"] == 3
    assert {seen.model for seen in server.seen} == {"other"}
    server.script = fair
    assert space.run(*SCREEN, "--retry-failed")["cells"]["done"] == 3


def test_a_call_with_no_reply_is_not_asked_again_at_each_hand_over(space, server):
    space.write_stages("screen", {"scaffold": "critique", "model": [MODEL, OTHER]})
    server.script = lambda seen: Fail(400) if seen.model == "other" and "t1" in seen.turns[0] else fair(seen)
    result = space.run(*SCREEN, status=3)
    assert [(cell["task"], cell["cause"]) for cell in result["unfinished"]] == [("t1", "request rejected (HTTP 400)")]
    assert sum("t1" in seen.turns[0] for seen in server.seen) == 2


def test_the_cache_follows_a_reply_that_only_a_stages_model_gains(space, server):
    space.write_stages("screen", {"scaffold": "plain", "model": [MODEL, OTHER]})
    server.script = lambda seen: Fail(400) if seen.model == "other" else fair(seen)
    space.run(*SCREEN, status=3)
    assert len(space.json("status")["unfinished"]) == space.run(*SCREEN, "--dry-run")["calls"] == 3
    server.script = fair
    space.run(model=OTHER)
    assert (space.json("status")["unfinished"], row_of(space)["tasks"]) == ([], 3)


def test_a_change_to_any_stage_makes_cells_stale_and_its_version_keeps_the_stages_as_they_were(space, server):
    server.script = erring
    write_screen(space).run(*SCREEN)
    before = row_of(space)["by_task"]
    space.configure(f'[models."{OTHER}"]\ntemperature = 0')
    assert {cell["state"] for cell in space.json("status")["unfinished"]} == {"stale"}
    space.configure()
    space.reword_scaffold("engineered")
    assert {cell["state"] for cell in space.json("status")["unfinished"]} == {"stale"}
    assert space.run(*SCREEN)["models"][0]["replies"] == 6
    assert row_of(space, "screen~1", "--scaffold", "screen~1")["by_task"] == before != row_of(space)["by_task"]
    assert "jb scaffolds --restore engineered~1" in space.jb("scaffolds", "--restore", "screen~1").out
    space.jb("scaffolds", "--restore", "engineered~1")
    assert row_of(space)["by_task"] == before


def test_replies_of_every_stage_outlast_a_cosmetic_edit(space, server):
    write_screen(space).run(*SCREEN)
    space.load_items("typo.csv", [("t1", "i3", "Idea number 3 is worth 10 here!")], "--keep-replies")
    assert (space.run(*SCREEN)["cells"]["done"], len(server.seen)) == (3, 12)


def test_a_stages_model_that_changes_behind_its_name_is_stopped(space, server):
    write_screen(space).run(*SCREEN, "--task", "t1")
    server.script = lambda seen: fair(seen, model="impostor") if seen.model == "other" else fair(seen)
    assert "answered by another model" in {cell["cause"] for cell in space.run(*SCREEN, status=3)["unfinished"]}


def test_a_release_keeps_a_stages_settings_and_takes_a_compound_later(space, server):
    write_screen(space, "cheap").configure(f'[models.cheap]\nid = "{OTHER}"\ntemperature = 0.5')
    space.run(*SCREEN)
    space.jb("release", "create", "one")
    released = row_of(space)
    write_screen(space, "cheap", keep=2).configure(f'[models.cheap]\nid = "{THIRD}"')
    assert row_of(space, "screen", "--release", "one") == released
    server.seen.clear()
    space.run(*SCREEN, "--release", "one", model=THIRD)
    assert asked(server) == {("third", 3): 6}
    assert len(space.json("leaderboard", "--release", "one")["entries"]) == 2


@pytest.mark.parametrize("release", [[], ["--release", "one"]])
def test_a_compound_that_uses_a_draft_model_is_a_draft_and_no_publication_names_it(
    space, server, tmp_path, no_images, release
):
    secret = "openai-api/loop/quokka"
    write_screen(space, secret).configure(f'[suite]\nmodels = ["{MODEL}"]\nentries = ["{MODEL}@screen"]')
    assert f"as the suite has no entry of {secret}" in space.jb("run").err
    space.jb("release", "create", "one")
    assert row_of(space, "screen", *release)["draft"]
    for chosen in ([], ["--model", MODEL]):
        space.jb("publish", site := tmp_path / "site", *release, *chosen)
        assert not any(b"quokka" in path.read_bytes() for path in site.rglob("*.*"))
        assert {row["scaffold"] for row in read_csv(site / "leaderboard.csv")} == {"plain"}
    space.jb("publish", site, *release, "--model", MODEL, "--model", secret, *SCREEN)
    assert {row["other_models"] for row in read_csv(site / "leaderboard.csv")} == {secret}
    assert {row["label"] for row in read_csv(site / "leaderboard.csv")} == {f"{MODEL} + {secret}"}
    assert "engineered" not in (site / "index.html").read_text()


def test_no_model_of_a_compound_counts_towards_its_task_levels_nor_it_towards_theirs(space, server):
    server.script = erring
    write_screen(space).run("--model", THIRD, "--model", OTHER)
    before = {row["model"]: (row["low"], row["high"]) for row in space.json("leaderboard")["entries"]}
    space.run(*SCREEN)
    rows = space.json("leaderboard")["entries"]
    assert {row["model"]: (row["low"], row["high"]) for row in rows if row["scaffold"] == "plain"} == before
    gap, row = space.json("compare", f"{MODEL}@screen", f"{THIRD}@plain"), row_of(space)
    assert row["high"] - row["low"] == pytest.approx(gap["high"] - gap["low"])


def test_the_findings_set_a_compound_beside_its_parts_once_those_are_run(space, server):
    server.script = erring
    write_screen(space).run(*SCREEN, "--scaffold", "plain")
    (line,) = (line for line in space.jb("leaderboard").out.splitlines() if "beside its parts" in line)
    space.jb(*line.partition("jb ")[2].removesuffix("--dry-run").split())
    (gains,) = (finding for finding in space.json("findings")["findings"] if finding["key"] == "gains")
    pairs = [pair for step in gains["overall"].values() for pair in step["pairs"]]
    assert sorted(part for whole, part in pairs if whole == f"{MODEL}@screen") == [
        f"{MODEL}@engineered-x2",
        f"{MODEL}@plain",
        f"{OTHER}@plain-x2",
    ]
    parts = {f"{row['model']}@{row['scaffold']}": row["score"] for row in space.json("leaderboard")["entries"]}
    best = max(parts.keys() - {f"{MODEL}@screen", f"{MODEL}@plain"}, key=parts.get)
    assert gains["answer"].count("its part") == 1
    assert best.partition("@")[2] in gains["answer"].partition("its part")[2].partition(";")[0]


def test_what_a_judge_that_saw_grades_said_needs_gold_access_wherever_it_is_shown(empty, server, ada):
    space = lessons.fill(empty)
    space.jb("learn")
    space.write_stages("screen", {"scaffold": "examples", "model": OTHER}, {"scaffold": "second-opinion"})
    space.run(*SCREEN, model=CLAUDE)
    assert all(attempt.needs_gold for attempt in space.attempts())
    assert {seen["provider"] for seen in space.json("status")["grades_seen"]} == {"anthropic", "openai-api/loop"}
    assert row_of(space)["saw_grades"]
    assert "stale" in space.jb("learn", "--examples", 3).err
    space.jb("key", "add", "ada", ada.public, "--access", "tasks")
    with ada.at_the_keyboard():
        assert space.json("status")["entries"] == []
        assert "no gold access" in space.jb("run", "--model", CLAUDE, *SCREEN, status=2).err


def test_a_live_stage_and_an_offline_one_take_turns(space, server):
    write_screen(space)
    assert f"calls due for {OTHER}" in space.jb("calls", "export", "x.jsonl", "--model", "offline/dear", *SCREEN).err
    space.run(*SCREEN, model="offline/dear", status=3)
    assert len(run_by_files(space, *SCREEN, model="offline/dear")) == len(server.seen) == 6
    assert row_of(space)["answered_elsewhere"]


def test_a_stages_file_is_not_taken_from_the_entrys_model_nor_sent_to_its_lab(space, server, ada):
    write_screen(space, "offline/cheap")
    sealed = space.json("calls", "export", "x.age", "--model", "offline/dear", *SCREEN, "--to", ada.public)
    assert (sealed["calls"], sealed["other_models"]) == (0, ["offline/cheap"])
    calls = export(space, *SCREEN, model="offline/dear")
    jb(
        "calls",
        "answer",
        write_lines(space.inbox / "c.jsonl", calls),
        "--model",
        "openai-api/loop/dear",
        "--out",
        "r.jsonl",
    )
    assert "answered by dear" in space.jb("import", "r.jsonl", status=None).text
    assert not any(attempt.reply for attempt in space.attempts())
    assert json.loads(import_(space, list(map(answered, calls))).out)["results"]["replies"] == 6


def test_a_ranking_costs_one_screen_and_one_shortlist(space, server):
    ideas = write_csv(space.inbox / "ideas.csv", "text", [(f"It is worth {number / 30}.",) for number in range(300)])
    write_screen(space, first="plain", keep=5)
    ranking = space.json("rank", ideas, "--prompt", "What helps?", "--model", f"{MODEL}@screen")
    assert asked(server) == {("other", 100): 3, ("judge", 5): 2}
    assert [row["item"] for row in ranking["items"][:3]] == ["301", "300", "299"]


def test_transcripts_name_the_model_of_each_call(space, server, tmp_path):
    from inspect_ai.log import read_eval_log

    write_screen(space).run(*SCREEN)
    space.jb("export", tmp_path / "logs", "--format", "eval")
    (path,) = (tmp_path / "logs").glob("*.eval")
    assert set(read_eval_log(path, header_only=True).stats.model_usage) == {MODEL, OTHER}


@pytest.mark.parametrize("slow", ["judge", "other"])
def test_a_model_that_finishes_a_panel_last_still_gets_the_next_stage(space, server, clock, slow):
    panel = {"scaffold": "critique", "model": [MODEL, OTHER], "keep": 2}
    space.write_stages("screen", {"scaffold": "plain", "model": THIRD, "keep": 4}, panel, {"scaffold": "engineered"})
    server.latency = lambda seen: 10 if seen.model == slow else 3
    assert (space.run(*SCREEN)["cells"]["done"], len(server.seen)) == (3, 3 * 6)


def test_a_retry_spares_a_reply_that_a_finished_compound_has_built_on(empty, server):
    def skipping_the_best(seen):
        scores = fair_scores(seen)
        best = max(scores, key=scores.get) if len(scores) == 12 else None
        return Say(json.dumps({"scores": {key: score for key, score in scores.items() if key != best}}))

    space, server.script = write_screen(empty.fill(items=12)), skipping_the_best
    space.json("run", "--model", f"{MODEL}@screen", "--model", f"{OTHER}@plain-x4")
    server.script = fair
    assert space.run("--scaffold", "plain-x4", "--retry-failed", model=OTHER)["models"][0]["replies"] == 3 * 2
    assert space.json("status")["unfinished"] == []


def test_one_lab_is_never_sent_anothers_replies(space, server, ada, tmp_path):
    space.jb("calls", "export", "a.age", "--model", "offline/judge", "--to", ada.public)
    with ada.at_the_keyboard():
        jb("calls", "answer", "a.age", "--model", MODEL, "--out", "a.jsonl")
    space.jb("import", "a.jsonl")
    space.write_stages("screen", {"scaffold": "plain", "model": "offline/judge"}, {"scaffold": "second-opinion"})
    other_lab = Person(tmp_path / "ben").public
    refused = space.jb("calls", "export", "b.age", "--model", "offline/rival", *SCREEN, "--to", other_lab, status=2)
    assert "offline/judge has replies from the lab" in refused.err


def test_status_gives_a_stages_whole_cost_though_another_entry_paid(space, server):
    write_screen(space).configure(dollar_a_call(OTHER))
    space.run("--scaffold", "plain-x2", model=OTHER)
    space.run(*SCREEN)
    screen = space.json("status")["entries"][0]["stages"][0]
    assert (screen["requests"], screen["cost"], screen["cost_per_task"]) == (0, 0, pytest.approx(0.4))
