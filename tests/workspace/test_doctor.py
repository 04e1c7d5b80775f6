import json
import os
from pathlib import Path

import pyrage
import pytest

from judgementbench.report import site as images
from judgementbench.report.site import can_draw
from judgementbench.store.task_names import holdout_marker
from tests.support.space import jb


@pytest.fixture(autouse=True)
def _no_browser(monkeypatch):
    monkeypatch.setattr(images, "can_draw", lambda: False)


def said(report, status):
    """The messages of that status, joined for each check."""
    found = [each for each in report["checks"] if each["status"] == status]
    return {one["check"]: " ".join(each["message"] for each in found if each["check"] == one["check"]) for one in found}


def test_a_new_machine_gets_remedies_but_no_fault_and_no_file(tmp_path):
    report = json.loads(jb("doctor", "--json").out)
    warnings = said(report, "warning")
    remedies = {"key": "jb init", "workspace": "jb init", "providers": "OPENAI_API_KEY", "browser": "BROWSER_PATH"}
    assert report["ok"]
    assert all(remedy in warnings[check] for check, remedy in remedies.items())
    assert list(tmp_path.iterdir()) == []


def test_a_sound_workspace_is_found_upwards_and_its_access_is_shown(space, monkeypatch):
    monkeypatch.chdir(space.root / "reports")
    assert set(said(space.json("doctor"), "ok")) == {"key", "workspace", "scaffolds", "access", "bundles"}
    assert '"owner": tasks, gold, holdout' in jb("doctor").out


@pytest.mark.parametrize(
    ("file", "content", "check", "words"),
    [
        ("../user/identity.txt", None, "key", "JB_IDENTITY"),
        ("../user/identity.txt", b"junk", "key", "backup"),
        ("../user/identity.txt", str(pyrage.x25519.Identity.generate()).encode(), "access", "jb key add"),
        ("judgementbench.toml", None, "workspace", "jb init"),
        ("judgementbench.toml", b"titel = 'x'", "workspace", "titel"),
        ("keys.toml", None, "access", "Restore it"),
        ("scaffolds/mine.toml", b"kind = 'odd'", "scaffolds", "mine.toml"),
        ("tasks/{}.age", b"", "bundles", "Restore it"),
        (".env", "OPENAI_API_KEY=x".encode("utf-16"), "providers", "as UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_is_named_with_its_remedy_and_the_other_checks_go_on(space, file, content, check, words):
    path = space.path(file)
    path.unlink() if content is None else path.write_bytes(content)
    report = space.json("doctor", status=1)
    assert list(said(report, "fault")) == [check]
    assert words in said(report, "fault")[check]
    assert (report["ok"], report["checks"][-1]["check"]) == (False, "browser")


@pytest.mark.skipif(os.name == "nt", reason="Windows has no file modes")
def test_a_key_that_others_can_read_gets_a_warning(space):
    Path(os.environ["JB_IDENTITY"]).chmod(0o644)
    assert "chmod 600" in said(space.json("doctor"), "warning")["key"]


def test_providers_keys_are_found_as_a_run_finds_them_and_never_shown(space):
    os.environ.update(ANTHROPIC_API_KEY="SECRET1", OPENAI_API_KEY="")
    (space.root / ".env").write_text("OPENAI_API_KEY=SECRET2\nMY_LAB_API_KEY=SECRET3\n")
    space.configure('[models."openai-api/my-lab/a"]\n[models."openai/b"]\n[models."ollama/c"]')
    report = space.json("doctor")
    assert said(report, "ok")["providers"] == (
        "anthropic: ANTHROPIC_API_KEY is set in the environment. "
        f"openai-api/my-lab: MY_LAB_API_KEY is set in {space.root / '.env'}."
    )
    assert said(report, "warning")["providers"].count("Set ") == 1
    assert "Set OPENAI_API_KEY" in said(report, "warning")["providers"]
    assert "SECRET" not in json.dumps(report) + space.jb("doctor").text


def test_the_browser_is_tried_by_drawing(chromium, tmp_path):
    assert can_draw()
    os.environ["BROWSER_PATH"] = str(tmp_path / "no-browser")
    assert not can_draw()


def test_the_doctor_restores_no_missing_holdout_marker(space, monkeypatch):
    monkeypatch.setattr("judgementbench.report.site.can_draw", lambda: False)
    space.jb("task", "edit", "t1", "--move-to", "holdout")
    holdout_marker(space.vault, "t1").unlink()
    before = space.snapshot()
    space.jb("doctor")
    assert space.snapshot() == before
