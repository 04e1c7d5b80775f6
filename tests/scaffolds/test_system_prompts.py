import pytest

from tests.support.cluster import OFFLINE, export
from tests.support.playing import built_in, first_calls, ladder
from tests.support.space import MODEL, jb
from tests.support.wire import CHAT, CLAUDE, GEMINI, RESPONSES, Say


@pytest.mark.parametrize("model", [CHAT, RESPONSES, CLAUDE, GEMINI])
def test_each_provider_gets_the_system_prompt_with_every_ask(space, server, model):
    space.write_scaffold("stern", system="Mark out of {{ high }}.")
    server.script = lambda seen: Say("No scores.")
    space.run("--scaffold", "stern", "--task", "t1", model=model, status=3)
    assert [(seen.system, len(seen.turns)) for seen in server.seen] == [("Mark out of 10.", n) for n in (1, 3, 3)]


@pytest.mark.parametrize("name", ["plain", "critique", "tournament"])
def test_a_system_prompt_is_part_of_a_calls_identity(name):
    scaffolds = [built_in(name, system=system) for system in (None, "Be kind.", "Be stern.")]
    assert len({first_calls(scaffold, ladder(3))[0].content for scaffold in scaffolds}) == 3


def test_it_travels_in_an_export_to_whoever_answers_that(space, server):
    space.write_scaffold("stern", system="Be stern.")
    (call,) = export(space, "--scaffold", "stern", "--task", "t1")
    assert call["body"]["messages"][0] == {"role": "system", "content": "Be stern."}
    results = space.inbox / "results.jsonl"
    jb("calls", "answer", space.inbox / "calls.jsonl", "--model", MODEL, "--out", results)
    space.jb("import", results)
    assert [seen.system for seen in server.seen] == ["Be stern."]
    assert export(space, "--scaffold", "stern", "--task", "t1", model=OFFLINE) == []


def test_the_answers_belong_in_the_prompt(space):
    space.write_scaffold("stern", system="{{ answers }}")
    assert "{{ answers }} is not one of" in space.jb("run", "--model", MODEL, "--scaffold", "stern", status=2).err
