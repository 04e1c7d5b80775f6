"""What a rater sees, and how their work moves between browsers."""

import random
import re
import shutil
from pathlib import Path

import pytest
from axe_playwright_python.sync_playwright import Axe

from tests.conftest import needs
from tests.support.rater import LAPTOP, MARKDOWN_PIECES, PHONE, SMALL_PHONE, add_answers, exported, packets
from tests.support.space import read_csv

MARKDOWN = """## A *plan*

<img src="https://example.org/a.png" onerror="document.title = 'run'"> ![b](https://example.org/b.png) </script>

- [one](javascript:alert(1))

| Cost | Gain |
| --- | --- |
| low | `high` |

OpenAI היא חברה גדולה מאוד
שלום is Hebrew for peace"""
NO_STORAGE = (
    """Object.defineProperty(window, "localStorage", { get() { throw new DOMException("", "SecurityError"); } })"""
)


def asks_before_closing(page):
    return not page.page.evaluate("dispatchEvent(new Event('beforeunload', { cancelable: true }))")


@pytest.mark.slow
def test_the_start_screen_briefs_the_rater_and_each_question_is_announced_with_its_rubric(empty, device):
    add_answers(empty, 2, 4)
    empty.configure('note = "For the report"\nrubric = "<b>Usual</b> taste"')
    empty.jb("task", "edit", "t2", "--rubric", "Its own taste")
    (packet,) = packets(empty, "cy", options=["--note", "Send it to **Sam**.", "--scale", 1, 7])
    assert not re.search("taste|Send it", packet[0].read_text(encoding="utf-8"))
    page = device(packet)
    page.page.locator("#passphrase").press_sequentially("wrong\n")
    page.page.wait_for_selector("#refusal:has-text('not this packet')")
    start = page.unlock().text("#reading")
    for words in ("8 answers to 2 questions", "about 10 minutes", "Send it to **Sam**.", "<b>Usual</b> taste"):
        assert words in start
    assert all(words in start for words in ("1 (worst) to 7 (best)", "severe flaw", "in this browser", ".jbgrades"))
    assert "only some" not in start
    page.press("Enter").tap("summary").press(*["ArrowRight"] * 6)
    assert page.text("#reading").split("\n")[0] == "Question 2 of 2"
    assert (page.text("#message"), page.text("#rubric")) == ("A new question, with 4 answers.", "Its own taste")
    assert device(packets(empty, "di", options=["--scale", 1, 7])[0]).unlock().text("#note") == "For the report"


def test_the_list_is_in_the_raters_order_and_is_edited_in_place(empty, device, packet, tmp_path):
    page, names = device(packet).unlock().press("Enter", "Enter"), []
    for grade in (3, 9, 5, 8):
        names.append(page.answer)
        page.type(f"{grade}\n")
    a, b, c, d = names
    assert list(page.cards) == [b, d, c, a]
    page.press("ArrowDown", "ArrowDown").type("9.5\n").tap('[data-item="0"] h2').grade(6)
    assert (list(page.cards), page.text("#best-first")) == ([b, d, c, a], "Sort again")
    assert list(page.tap("#best-first").cards) == [d, b, a, c]
    assert list(page.tap("#as-sent").cards) == names
    assert page.tap("#to-overview").page.locator("#tasks .count").all_inner_texts() == [
        "4 of 4 graded",
        "0 of 4 graded",
    ]
    assert page.tap('#tasks button[value="1"]').text("#prompt") == "Question number 2?"
    grades = {name: grade for name, (grade, _, _) in exported(empty, page.save(tmp_path)).items()}
    assert grades == {a: 6, b: 9, c: 5, d: 9.5}


@pytest.mark.slow
def test_on_a_phone_the_list_has_the_room_until_an_answer_is_chosen(empty, device, packet, tmp_path):
    page = device(packet, SMALL_PHONE).unlock().tap("#next").tap("#next")
    where = page.centre('#grades [value="6"]')
    assert not page.tap("#to-list").page.is_visible("#grades")
    name = list(page.cards)[2]
    page.tap('[data-item="2"] h2').tap_at(where)
    assert exported(empty, page.save(tmp_path)) == {name: (6, False, None)}


def test_reopening_returns_to_the_same_answer_and_nothing_readable_is_stored(device, packet):
    page = device(packet).unlock().type("\n\n7\n3\n").press("ArrowLeft").type("A telling comment")
    cards = page.cards
    assert not re.search("idea|telling|grade", page.page.evaluate("JSON.stringify(localStorage)"))
    again = device(packet, beside=page)
    page.page.close()
    assert (again.unlock().cards, again.text("#progress")) == (cards, "2 of 8 graded")
    assert again.text("#saved") == "Unsaved changes"


@pytest.mark.slow
def test_two_tabs_keep_each_others_grades(device, packet):
    first = device(packet).unlock()
    second = device(packet, beside=first).unlock()
    first.type("\n\n7\n3\n")
    second.page.wait_for_selector("#progress:has-text('2 of 8')")
    second.type("\n\n5\n")
    first.page.wait_for_selector("#progress:has-text('3 of 8')")


@pytest.mark.slow
def test_an_impatient_second_press_opens_the_packet_once(device, packet):
    page = device(packet).page
    page.fill("#passphrase", packet[1])
    page.evaluate("Promise.all([1, 2].map(() => unlock(new Event('submit'))))")
    assert page.locator("#grades [value]").count() == 11


@pytest.mark.slow
def test_a_browser_that_keeps_nothing_says_so_and_asks_before_closing(empty, device, packet, tmp_path):
    page = device(packet, SMALL_PHONE, script=NO_STORAGE).unlock()
    assert "keeps nothing" in page.text("header")
    assert "in this browser" not in page.text("#reading")
    assert not asks_before_closing(page)
    name = page.tap("#next").tap("#next").grade(4).answer
    assert "keeps nothing" in page.text("header")
    with page.page.expect_event("dialog") as dialog:
        page.page.close(run_before_unload=True)
    dialog.value.dismiss()
    assert exported(empty, page.save(tmp_path)) == {name: (4, False, None)}
    assert (page.text("#saved"), asks_before_closing(page)) == ("All saved", False)
    assert (page.type("9").text("#saved"), asks_before_closing(page)) == ("Unsaved changes", True)


@pytest.mark.slow
def test_a_download_that_is_refused_is_not_called_saved(device, packet):
    page = device(packet, PHONE, accept_downloads=False).unlock().tap("#next").tap("#next").grade(4)
    with page.page.expect_download() as download:
        page.tap("#save")
    assert download.value.failure()
    for _ in range(2):
        assert (page.text("#saved"), asks_before_closing(page)) == ("Check the save", True)
        assert f"Is {download.value.suggested_filename} among your downloads?" in page.text("header")
        page.page.once("dialog", lambda dialog: dialog.accept())
        page.reload()


@pytest.mark.slow
def test_on_a_phone_what_a_rater_needs_next_is_in_view(empty, device):
    table = "| " + " | ".join(f"العمود{number}" for number in range(12)) + " |\n"
    rows = [("t", "A long question. " * 200, name, f"{name} جدول\n{table * 3}") for name in "ab"]
    empty.load("all.csv", "task,prompt,item,text", rows)
    page = device(packets(empty, "cy", options=["--note", "Send it to Sam."])[0], PHONE).unlock()
    assert 0 < page.page.locator("#load").bounding_box()["y"] < PHONE[1] - 44
    page.tap("#next").tap("#next").reload()
    assert page.showing("article") > 100
    assert 0 < page.page.locator("article td").first.bounding_box()["x"] < PHONE[0] - 44
    page.grade(3).tap("#next").grade(4).tap("#next").tap("#next")
    assert (page.text("#what-is-left")[:10], page.showing("#note") > 20) == ("All graded", True)


# Each character that takes up room on the screen. axe checks their contrast.
SEEN = """(card) => {
    const [walker, range] = [document.createTreeWalker(card, NodeFilter.SHOW_TEXT), document.createRange()];
    let seen = "";
    for (let node; (node = walker.nextNode()); ) {
        if (!node.parentElement.checkVisibility({ opacityProperty: true, visibilityProperty: true })) continue;
        for (let index = 0; index < node.length; index++) {
            range.setStart(node, index);
            range.setEnd(node, index + 1);
            if (node.data[index] === "\\n" || range.getBoundingClientRect().width > 1) seen += node.data[index];
        }
    }
    return seen;
}"""


@pytest.mark.slow
def test_a_rater_sees_the_characters_of_any_item_in_order(empty, device):
    rng = random.Random(0)
    texts = [row["text"] for row in read_csv(Path(__file__).parents[1] / "cases" / "sheets" / "markdown_marks.csv")]
    texts += ["Steps:\n    indented\n\t- by a tab", "这是**“重点”。**内容"]
    texts += [f"{number}" + "".join(rng.choices(MARKDOWN_PIECES, k=25)) + "." for number in range(60)]
    empty.load("all.csv", "task,prompt,item,text", [("t", "Why?", index, text) for index, text in enumerate(texts)])
    page = device(packets(empty, "cy")[0]).unlock().tap("#next").tap("#to-list")
    assert sorted(card.evaluate(SEEN) for card in page.page.locator("article .text").all()) == sorted(texts)


@pytest.mark.slow
def test_what_a_rater_removes_is_withdrawn_whichever_save_is_imported_last(empty, device, packet, tmp_path):
    page = device(packet).unlock().press("Enter", "Enter")
    first, second = page.answer, page.type("7\n").answer
    older = page.type("2").press("Control+m").type("Weak").save(tmp_path)
    assert exported(empty, older) == {first: (7, False, None), second: (2, True, "Weak")}
    page.tap("#flaw").tap("#comment").press("Control+a", "Backspace").tap("#back").tap("#clear")
    assert page.text("#saved") == "Unsaved changes"
    newer = page.save(tmp_path)
    assert older.name < newer.name
    assert "withdraws 3 values" in empty.jb("import", newer).err
    assert exported(empty, older) == {second: (2, False, None)}


@pytest.mark.slow
def test_two_devices_merge_by_item_even_if_one_clock_is_wrong(empty, device, packet, tmp_path):
    laptop = device(packet, script="const now = Date.now; Date.now = () => now() + 86_400_000").unlock()
    first, second = laptop.press("Enter", "Enter").answer, laptop.type("7\n").answer
    from_laptop = laptop.type("6\n").save(tmp_path)
    phone = device(packet, PHONE).unlock().tap("#next").tap("#next")
    phone.grade(1).tap("#undo").tap("#next").tap("#comment").type("From the phone")
    third = phone.tap("#next").grade(3).answer
    from_phone = phone.save(tmp_path)
    merged = {first: (7, False, None), second: (6, False, "From the phone"), third: (3, False, None)}
    assert exported(empty, from_laptop, from_phone) == merged

    phone.tap("#to-overview").load(from_laptop)
    assert (phone.text("#message"), phone.text("#saved")) == ("Loaded your work on 2 answers.", "Unsaved changes")
    assert phone.tap("#back").tap("#back").grade(9).answer == first
    assert exported(empty, phone.save(tmp_path), from_laptop) == merged | {first: (9, False, None)}
    assert "Nothing in it is newer" in phone.tap("#to-overview").load(from_phone, from_laptop).text("#message")
    assert phone.text("#saved") == "All saved"


@pytest.mark.slow
def test_loading_older_saves_keeps_a_newer_edit_even_if_one_of_them_agrees_with_it(empty, device, packet, tmp_path):
    laptop = device(packet).unlock().press("Enter", "Enter")
    saves = [laptop.grade(grade).save(tmp_path) for grade in (7, 9)]
    phone = device(packet, PHONE).unlock().tap("#next").tap("#next").grade(7)
    name = phone.answer
    assert exported(empty, phone.tap("#to-overview").load(*saves).save(tmp_path), *saves) == {name: (7, False, None)}


@pytest.mark.slow
def test_a_file_that_is_no_save_of_this_packet_changes_nothing(empty, device, packet, tmp_path):
    others = device(packets(empty, "di")[0]).unlock().type("\n\n1\n").save(tmp_path)
    page = device(packet).unlock().type("\n\n7\n")
    damaged = page.save(tmp_path)
    damaged.write_text(damaged.read_text().replace('"data":"', '"data":"AAAA'))
    page.tap("#to-overview")
    for path, why in [(others, "of another packet"), (damaged, "is damaged"), (packet[0], "is not a save")]:
        assert why in page.load(path).text("#message")
    assert [grade for grade, _, _ in page.all_shown().values()] == [7]


@pytest.mark.slow
@pytest.mark.parametrize("size", [SMALL_PHONE, PHONE, LAPTOP], ids=str)
def test_160_items_are_graded_once_each_across_two_profiles(empty, device, tmp_path, size):
    add_answers(empty, 8, 20)
    (packet,) = packets(empty, "cy")
    meant = {}

    def grade_until(page, count):
        buttons = [page.centre(f'#grades [value="{grade}"]') for grade in range(11)]
        forward = page.centre("#next")
        assert all(0 < point["x"] < size[0] and 0 < point["y"] < size[1] for point in [*buttons, forward])
        while len(meant) < count:
            # An emulated touch takes three times as long as a click, so only some answers get one.
            page.by_touch = size != LAPTOP and len(meant) % 10 == 0
            ((name, marks),) = page.cards.items()
            assert (name in meant, marks[0]) == (False, None)
            meant[name] = (grade := len(meant) * 7 % 11, False, None)
            if size != LAPTOP:
                page.tap_at(buttons[grade]).tap_at(forward)
            else:
                page.type(f"{grade}\n")
            if len(meant) % 20 == 0:
                assert page.page.evaluate("reading.scrollWidth <= reading.clientWidth && innerWidth") == size[0]
                page.tap_at(forward)
                if len(meant) < 160:
                    page.tap_at(forward)
        return page.save(tmp_path)

    halfway = grade_until(device(packet, size).unlock().tap("#next").tap("#next"), 73)
    page = device(packet, size).unlock().load(halfway)
    last = grade_until(page, 160)
    assert page.text("#what-is-left") == f"All graded. Thank you. Send back {last.name}."
    assert (len(meant), exported(empty, last, halfway)) == (160, meant)


@pytest.mark.slow
@pytest.mark.parametrize("size", [SMALL_PHONE, LAPTOP], ids=str)
def test_markdown_is_drawn_and_html_is_not_and_every_screen_passes_axe(empty, device, size):
    empty.load(
        "all.csv", "task,prompt,item,text,rubric", [("t", "**Why**?", name, MARKDOWN, "Be fair") for name in "ab"]
    )
    page, axe = device(packets(empty, "cy", options=["--note", "Thanks"])[0], size), Axe()

    def check():
        assert axe.run(page.page).generate_snapshot() == ""
        assert page.page.evaluate("document.documentElement.scrollWidth") == size[0]

    check()
    page.unlock()
    check()
    page.press("Enter")
    check()
    page.type("\n7").press("Control+m").type("Why not").press("Escape").type("77")
    check()
    assert (page.text("article em"), page.text("article td code")) == ("plan", "high")
    assert page.page.locator("#page :is(img, a, script)").count() == 0
    assert all(line in page.text("article") for line in (MARKDOWN.split("\n")[2], "[one](javascript:alert(1))"))
    lines = page.page.locator("article .text > :nth-last-child(-n + 2)")
    assert lines.evaluate_all("lines => lines.map(line => getComputedStyle(line).direction)") == ["rtl", "ltr"]
    page.press("Escape").tap("#to-list").press("ArrowDown")
    check()
    page.tap("#to-overview")
    check()


@pytest.mark.slow
def test_the_main_path_in_firefox(empty, packet, tmp_path):
    from selenium.webdriver import ActionChains, Firefox, FirefoxOptions, FirefoxService, Keys
    from selenium.webdriver.support.wait import WebDriverWait

    driver_path = needs(shutil.which("firefox") and shutil.which("geckodriver"), "Firefox or geckodriver is missing")
    options = FirefoxOptions()
    options.add_argument("--headless")
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(tmp_path))
    options.set_preference("browser.download.alwaysOpenPanel", False)
    with Firefox(options, FirefoxService(driver_path)) as firefox:
        wait = WebDriverWait(firefox, 30, poll_frequency=0.05)

        def find(selector):
            return firefox.find_element("css selector", selector)

        def keys(*typed):
            ActionChains(firefox).send_keys(*typed).perform()

        def open_packet():
            firefox.get(packet[0].as_uri())
            find("#passphrase").send_keys(packet[1], Keys.ENTER)
            wait.until(lambda _: find("#page").is_displayed())

        def answer():
            return find("article .text").text.split(" ")[0]

        def save():
            ActionChains(firefox).key_down(Keys.CONTROL).send_keys("s").key_up(Keys.CONTROL).perform()
            path = tmp_path / find("#file").text
            wait.until(lambda _: path.exists() and path.stat().st_size)
            return path

        open_packet()
        keys(Keys.ENTER, Keys.ENTER)
        meant = {answer(): (7.5, False, "so 3 flaws")}
        keys("7.5", Keys.TAB, "so 3 flaws", Keys.TAB, Keys.ENTER)
        meant[answer()] = (10, True, None)
        find('#grades [value="10"]').click()
        ActionChains(firefox).key_down(Keys.CONTROL).send_keys("m").key_up(Keys.CONTROL).send_keys(Keys.ENTER).perform()
        halfway = save()
        open_packet()
        assert (find("#progress").text, find("#heading").text) == ("2 of 8 graded", "Question 1 of 2, answer 3 of 4")
        firefox.execute_script("localStorage.clear()")
        open_packet()
        find("#files").send_keys(str(halfway))
        wait.until(lambda _: find("#progress").text == "2 of 8 graded")
        for count in range(6):
            meant[answer()] = (count, False, None)
            keys(str(count), Keys.ENTER)
            if count == 1:
                keys(Keys.ARROW_RIGHT, Keys.ENTER)
        assert exported(empty, save(), halfway) == meant
