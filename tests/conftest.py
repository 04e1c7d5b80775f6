import gc
import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from unittest.mock import patch

import pytest
from filelock import FileLock
from hypothesis import settings

from tests.support.batch_services import BatchServer, listing_delay
from tests.support.clock import Clock
from tests.support.person import Person
from tests.support.server import Server
from tests.support.space import Space

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")


def pytest_configure():
    """Collecting the tests imports every SDK, whose objects the garbage collector would walk over and over."""
    gc.set_threshold(1_000_000, 50)


def pytest_sessionfinish():
    """pytest ends with several full collections, which would take seconds."""
    gc.freeze()


def needs(thing, reason):
    """Skip without it, except in CI, where everything must run."""
    if not thing:
        (pytest.fail if os.environ.get("JB_REQUIRE_ALL") else pytest.skip)(reason)
    return thing


@pytest.fixture(autouse=True)
def _own_user(tmp_path, monkeypatch):
    """No test sees the real user's key, provider keys or workspace, or changes the next test's."""
    inherited = {name: value for name, value in os.environ.items() if not name.endswith(("_API_KEY", "_AUTH_TOKEN"))}
    for name in ("JB_WORKSPACE", "JB_DEBUG", "SSL_CERT_FILE"):
        inherited.pop(name, None)
    with patch.dict(os.environ, inherited, clear=True):
        os.environ["JB_IDENTITY"] = str(tmp_path / "user" / "identity.txt")
        # No test uses TLS, and loading the real certificates would take longer than most tests do.
        os.environ["SSL_CERT_DIR"] = str(tmp_path)
        monkeypatch.chdir(tmp_path)
        yield


@pytest.fixture(autouse=True)
def _no_waiting_for_the_disk(monkeypatch):
    """Only a power cut could tell the difference."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@pytest.fixture
def server(_own_user):
    with Server() as running:
        os.environ.update(running.environment)
        yield running


@pytest.fixture
def services(_own_user):
    """They list a batch at once, so no run need wait for that."""
    with BatchServer() as running, listing_delay(0):
        os.environ.update(running.environment)
        yield running


@pytest.fixture
def clock(server):
    """Runs in this process skip their waits, and the server's."""
    skipping = Clock()
    server.delay, server.keeps_alive = skipping.delay, False
    with patch("time.monotonic", skipping.monotonic), patch("asyncio.new_event_loop", skipping.new_event_loop):
        yield skipping


@pytest.fixture
def ada(tmp_path):
    return Person(tmp_path / "ada")


@pytest.fixture(scope="session")
def _templates(tmp_path_factory):
    """A key and its new workspace in `empty`, and in `filling` what `Space.fill` adds to them."""
    folder = tmp_path_factory.mktemp("templates")
    empty, filling = folder / "empty", folder / "filling"
    with patch.dict(os.environ, JB_IDENTITY=str(empty / "user" / "identity.txt")):
        Space.create(empty / "workspace")
        Space(shutil.copytree(empty / "workspace", filling / "workspace")).fill()
    for path in empty.rglob("*"):
        same = filling / path.relative_to(empty)
        if same.is_file() and same.read_bytes() == path.read_bytes():
            same.unlink()
    return folder


@pytest.fixture
def empty(_templates, tmp_path):
    shutil.copytree(_templates / "empty", tmp_path, dirs_exist_ok=True)
    return Space(tmp_path / "workspace")


@pytest.fixture
def space(empty, _templates, tmp_path):
    """Three tasks of six items, with two raters."""
    shutil.copytree(_templates / "filling", tmp_path, dirs_exist_ok=True)
    return empty


@pytest.fixture(scope="session")
def first_demo(tmp_path_factory):
    """The folder of one `jb demo`, shared by every worker, with its output and its trace of imports."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "first-demo"
    with FileLock(folder.with_suffix(".lock")):
        if not (folder / "stdout").exists():
            folder.mkdir(exist_ok=True)
            command = [sys.executable, "-X", "importtime", "-m", "judgementbench", "demo"]
            environment = {**os.environ, "JB_IDENTITY": str(folder / "identity.txt"), "PYTHONUTF8": "1"}
            ended = subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True)
            (folder / "stderr").write_bytes(ended.stderr)
            (folder / "stdout").write_bytes(ended.stdout)
    return folder


@pytest.fixture
def demo(_own_user, first_demo):
    """Shared between tests, so change only a copy."""
    os.environ["JB_IDENTITY"] = str(first_demo / "identity.txt")
    return Space(first_demo / "demo")


@pytest.fixture
def small_demo(monkeypatch):
    """Makes `jb demo` run one entry only."""
    from judgementbench.workspace.demo import MODELS

    monkeypatch.setattr("judgementbench.workspace.demo.MODELS", {"sim/alder-3": MODELS["sim/alder-3"]})
    monkeypatch.setattr("judgementbench.workspace.demo.CONTROLS", ())
    monkeypatch.setattr("judgementbench.workspace.demo.SCAFFOLDS", ("plain",))


@pytest.fixture
def shared():
    return Path(needs(os.environ.get("JB_SHARED"), "JB_SHARED does not name the folder of public data")) / "data"


@pytest.fixture
def real_data():
    return json.loads((Path(__file__).parent / "cases" / "real_data.json").read_text())


@pytest.fixture
def age():
    return needs(shutil.which("age"), "the age command is not installed")


@pytest.fixture
def git():
    program = needs(shutil.which("git"), "git is not installed")
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    return lambda folder, *words: subprocess.run(
        [program, "-C", folder, *identity, *words], check=True, capture_output=True
    )


@pytest.fixture
def ollama():
    needs(os.environ.get("JB_LOCAL_MODEL"), "no local model is being served: use scripts/with-local-model make test")
    return os.environ["JB_LOCAL_MODEL"]


@pytest.fixture(scope="session")
def chromium():
    return needs(shutil.which("chromium") or shutil.which("google-chrome"), "Chromium is not installed")


@pytest.fixture(scope="module")
def browser(chromium):
    """One Chromium for a module. While it is open, no command that makes calls can run in this process."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright, launch_chromium(playwright, chromium) as launched:
        yield launched


def launch_chromium(playwright, chromium):
    # While a key's scrolling is animated, a button moves between being found and being tapped.
    flags = ["--disable-background-networking", "--disable-smooth-scrolling"]
    return playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def visit(chromium):
    """Open a page. Any console error, script error or request beyond the page itself fails the test."""
    from playwright.sync_api import sync_playwright

    complaints = []

    @cache
    def context():
        # Started only now, as Playwright leaves an event loop running that would be in a command's way.
        playwright = cleanup.enter_context(sync_playwright())
        return cleanup.enter_context(launch_chromium(playwright, chromium)).new_context()

    def open_page(path, width=1200):
        def is_own(url):
            return url.partition("?")[0] == path.as_uri() or url.startswith("blob:")

        page = context().new_page()
        page.set_viewport_size({"width": width, "height": 900})
        page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("request", lambda request: is_own(request.url) or complaints.append(request.url))
        page.goto(path.as_uri())
        return page

    with ExitStack() as cleanup:
        yield open_page
    assert complaints == []


@pytest.fixture
def no_images(monkeypatch):
    """Makes `jb publish` in this process skip its images and leave out plotly's code, which are slow."""
    for module in ("report.page", "report.site"):
        monkeypatch.setattr(f"judgementbench.{module}.get_plotlyjs", lambda: "/* plotly */")
    monkeypatch.setattr("judgementbench.report.site.draw_images", lambda figures: {})
