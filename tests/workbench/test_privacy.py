import os
import re
from unittest.mock import patch

from judgementbench.workbench.server import SCREENS
from tests.support.space import MODEL
from tests.support.viewing import viewing


def every_file(space):
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in space.root.rglob("*")}


def looks(space):
    return [look["purpose"] for look in space.json("status")["holdout_looks"]]


def test_a_request_needs_the_token_and_the_workbenchs_own_host_and_origin(judged, viewer):
    port, before = viewer.host.partition(":")[2], judged.snapshot()
    settling = viewer.at("settle", task="t1", item="i5")
    for address, form in ((viewer.at("item", task="t1", item="i5"), None), (settling, {"gold": "5"})):
        refused = [
            viewer.request(address.replace(viewer.at.token, token), form, 403) for token in ("", "wrong", "%C3%A9")
        ]
        for headers in (
            {"Host": f"elsewhere.example:{port}"},
            {"Host": "127.0.0.1"},
            {"Origin": "http://elsewhere.example"},
            {"Origin": f"http://127.0.0.1:{port}0"},
            {"Origin": "null"},
        ):
            refused.append(viewer.request(address, form, 403, **headers))
        assert all(page.source.startswith("Refused") and viewer.at.token not in page.source for page in refused)
    viewer.request("/style.css", status=403)
    viewer.request(viewer.at("settle", task="t1", item="i5", gold=5))
    assert judged.snapshot() == before
    viewer.request(viewer.at(""), Host=f"localhost:{port}", Origin=f"http://localhost:{port}")


def test_a_tour_writes_nothing_and_no_address_or_title_holds_text(judged, viewer):
    before = every_file(judged)
    pages = [*viewer.crawl(viewer.at("")), viewer.request(viewer.at("disagreements"), {"words": "quokkaitem"})]
    assert every_file(judged) == before
    assert {page.address[1:].partition("?")[0] or "leaderboard" for page in pages} == {*SCREENS, "style.css"}
    for page in (*pages, viewer.request("/", status=403)):
        assert page.headers["cache-control"] == "no-store"
        assert page.headers["content-security-policy"].startswith("default-src 'none'; style-src 'self';")
        assert "set-cookie" not in page.headers
        assert "quokkaheld" not in page.source
        title = re.search("<title>(.*?)</title>|$", page.source)[0]
        assert not re.search(
            r"quokka|annika|\b[ti]\d\b", " ".join([page.address, *page.links, title]).replace(viewer.at.token, "")
        )
    assert [page.address for page in pages if page.status != 200] == []


def test_the_holdout_opens_only_on_purpose_and_each_opening_is_one_logged_look(judged, viewer):
    held = viewer.in_holdout
    for address in (held(""), held("item", task="t4", item="i1"), held("agenda"), held("runs")):
        assert "The holdout is closed" in viewer.request(address, status=403).text
    viewer.request(held("settle", task="t4", item="i1"), {"gold": "3"}, 403)
    viewer.get("item", 404, task="t4", item="i1")
    viewer.get("holdout", open="yes")
    assert looks(judged) == []

    assert "private: the holdout" in viewer.request(viewer.at("holdout"), {"open": "yes"}).source
    pages = list(viewer.crawl(held(""), most=3))
    assert any("quokkaheld" in page.source for page in pages)
    viewer.request(held("compare", a=f"{MODEL}@plain", b=f"{MODEL}@plain~1"))
    viewer.get("item", 404, task="t4", item="i1")
    assert looks(judged) == ["view"]

    assert "would be another look" in viewer.request(held("settle", task="t4", item="i1"), {"gold": "3"}).text
    assert "has changed since you opened" in viewer.request(held(""), status=403).text
    viewer.request(viewer.at("holdout"), {"open": "yes"})
    assert looks(judged) == ["view", "view"]
    assert "looked at 2 times" in viewer.request(held("")).text
    judged.jb("task", "edit", "t3", "--move-to", "holdout")
    assert "has gained a task" in viewer.request(held("agenda"), status=403).text
    viewer.request(viewer.at("holdout"), {"open": "yes"})
    viewer.request(viewer.at("holdout"), {"close": "yes"})
    viewer.request(held("agenda"), status=403)


def test_a_key_sees_only_what_it_was_given_and_nothing_once_it_is_removed(judged, ada):
    owner = os.environ["JB_IDENTITY"]
    judged.jb("key", "add", "ada", ada.public)
    with ada.at_the_keyboard(), viewing(judged) as viewer:
        item = {"task": "t1", "item": "i5"}
        for screen in ("leaderboard", "entry", "task", "item", "calls", "disagreements", "compare", "agenda", "settle"):
            assert "no gold access" in viewer.get(screen, 403, **item).text
        viewer.request(viewer.at("settle", **item), {"gold": "5"}, 403)
        assert "no holdout access" in viewer.request(viewer.at("holdout"), {"open": "yes"}, 403).text
        assert "quokkagarble" in viewer.request(viewer.get().link("failures")).text
    judged.jb("key", "add", "ada", ada.public, "--access", "gold")
    with ada.at_the_keyboard(), viewing(judged) as viewer:
        assert "quokkacomment" in viewer.get("item", task="t1", item="i5").text
        viewer.request(viewer.in_holdout(""), status=403)
        with patch.dict(os.environ, JB_IDENTITY=owner):
            judged.jb("key", "remove", "ada")
        assert "cannot open this workspace" in viewer.get("item", 500, task="t1", item="i5").text
    with ada.at_the_keyboard():
        assert "cannot open this workspace" in judged.jb("view", "--no-open", status=1).err
    assert looks(judged) == []
