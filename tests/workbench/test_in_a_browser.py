"""The real command, and Chromium with a profile of its own, driven by the keyboard alone."""

import os
import re
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from judgementbench.workbench.server import SCREENS
from tests.support.figures import LABEL_FAULTS
from tests.support.space import MODEL

pytestmark = pytest.mark.slow


@contextmanager
def served(space, *options, **environment):
    """Gives the address, and a list that holds all else that was printed once the command has been interrupted."""
    process, printed = space.spawn("view", *options, stderr=subprocess.PIPE, env=os.environ | environment), []
    try:
        yield process.stdout.readline().strip(), printed
    finally:
        process.send_signal(signal.SIGINT)
        printed += process.communicate(timeout=30)
    assert process.returncode == 0


class Keyboard:
    def __init__(self, page):
        self.page, self.screens = page, set()

    def tab_to(self, selector):
        target = self.page.locator(selector).first.element_handle()
        for _ in range(80):
            if target.evaluate("target => target === document.activeElement"):
                return
            self.page.keyboard.press("Tab")
        pytest.fail(f"Tab does not reach {selector}.")

    def follow(self, selector, typed=""):
        self.tab_to(selector)
        self.page.keyboard.type(typed)
        with self.page.expect_navigation():
            self.page.keyboard.press("Enter")
        assert self.page.evaluate("document.documentElement.scrollWidth <= innerWidth"), self.page.url
        self.screens.add(self.page.url.partition("?")[0].rpartition("/")[2] or "leaderboard")
        return self.page.locator("main").inner_text()


def do_the_three_jobs(keys, grade):
    keys.follow("nav >> text=Leaderboard")
    keys.follow(".board a")
    item = keys.follow(".cards a")
    assert "quokkareply" in item
    assert "Call 1 of" in item
    assert keys.page.locator("blockquote mark").count() > 0

    keys.follow(".trail a")
    keys.follow("nav >> text=Leaderboard")
    keys.follow(f".board >> text={MODEL} with plain")
    assert "A fixes" in keys.follow("text=With plain~1")
    assert keys.page.locator("ins").inner_text().strip() == "Take care."
    assert keys.follow(".cards a").count("is a marvel") == 2

    keys.follow("nav >> text=Agenda")
    keys.follow(".cards a")
    assert "scores moved" in keys.follow("[name=gold]", grade)


def see_the_other_screens(keys):
    keys.follow("nav >> text=Disagreements")
    assert "1 item," in keys.follow("[name=words]", "quokkaitem")
    keys.follow(".cards a")
    assert "quokkaprompt" in keys.follow("text=with its prompt")
    keys.follow(".trail >> text=Task")
    assert keys.page.locator(".item-plot svg").evaluate(LABEL_FAULTS) == []
    assert "hardest first" in keys.follow("nav >> text=Tasks")
    keys.follow("nav >> text=Runs")
    assert "quokkagarble" in keys.follow("main td a")
    keys.follow("nav >> text=Holdout")
    keys.follow("text=Open the holdout, and log a look")
    keys.follow(".board a")
    assert "quokkaheld" in keys.follow("main tbody a")
    keys.follow("nav >> text=Dev tasks")


@pytest.mark.skipif(sys.platform == "win32", reason="it interrupts the command with a signal")
def test_the_jobs_are_done_by_keyboard_at_both_widths_and_leave_no_marker_word_behind(judged, chromium, tmp_path):
    from playwright.sync_api import sync_playwright

    complaints, opener = [], tmp_path / "opener"
    opener.write_text(f'#!/bin/sh\necho "$1" > "{tmp_path}/opened"\n')
    opener.chmod(0o700)
    # Chromium's socket needs a shorter path than tmp_path.
    with tempfile.TemporaryDirectory() as temporary:
        folders = {"TMPDIR": temporary, "HOME": str(tmp_path / "home")}
        launch = {"executable_path": chromium, "args": ["--disable-background-networking"], "env": os.environ | folders}
        with (
            served(judged, BROWSER=str(opener), **folders) as (address, printed),
            sync_playwright() as playwright,
            playwright.chromium.launch_persistent_context(tmp_path / "profile", **launch) as browser,
        ):
            page = browser.pages[0]
            page.on("console", lambda message: complaints.append(message.text))
            page.on(
                "request", lambda sent: sent.url.startswith(address.partition("?")[0]) or complaints.append(sent.url)
            )
            keys = Keyboard(page)
            page.goto(address)
            for width, grade in ((1280, "2"), (390, "3")):
                page.set_viewport_size({"width": width, "height": 800})
                do_the_three_jobs(keys, grade)
            see_the_other_screens(keys)
        files = [path for folder in (tmp_path, Path(temporary)) for path in folder.rglob("*") if path.is_file()]
        contents = {path: path.read_bytes() for path in files}

    def holding(words):
        spellings = [words.encode(), words.encode("utf-16-le")]
        return [path for path, content in contents.items() if any(spelling in content for spelling in spellings)]

    assert (keys.screens, complaints) == (set(SCREENS), [])
    # The profile does keep addresses, so the search would find text there.
    assert any("profile" in path.parts for path in holding("/disagreements?"))
    assert holding("quokka") == []
    assert printed == ["", "The address holds a secret token. Press Ctrl-C to stop.\n"]


@pytest.mark.skipif(sys.platform == "win32", reason="it interrupts the command with a signal")
def test_what_the_process_list_shows_holds_no_secret_and_opens_the_workbench_once(judged, browser, tmp_path):
    opener, opened = tmp_path / "opener", tmp_path / "opened"
    os.mkfifo(opened)
    opener.write_text(f'#!/bin/sh\necho "$@" > "{opened}"\n')
    opener.chmod(0o700)
    with served(judged, BROWSER=str(opener)) as (address, _):
        shown = opened.read_text().strip()
        launcher = Path(urlsplit(shown).path)
        assert (shown.startswith("file:"), launcher.stat().st_mode & 0o777) == (True, 0o600)
        assert address.partition("token=")[2] not in shown + launcher.read_text()
        with_ticket = re.search('url=(.*?)"', launcher.read_text())[1]

        page = browser.new_page()
        page.goto(shown, wait_until="commit")
        page.wait_for_url(address)
        assert "Leaderboard" in page.inner_text("body")
        assert (launcher.exists(), page.goto(with_ticket).status) == (False, 403)
