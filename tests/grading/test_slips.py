"""No slip of a finger records a grade. Each test ends with what `jb export` holds."""

import os
import random

import pytest

from tests.support.rater import LAPTOP, PHONE, add_answers, exported, packets

pytestmark = pytest.mark.slow


@pytest.fixture
def page(device, packet):
    """At the first answer."""
    return device(packet).unlock().press("Enter", "Enter")


@pytest.fixture
def gold(empty, tmp_path):
    return lambda page: exported(empty, page.save(tmp_path))


def graded(grade, *, flaw=False, comment=None):
    return grade, flaw, comment


def test_a_grade_is_what_was_typed_however_slowly_and_with_whatever_corrections(page, gold):
    page.page.clock.install()
    first = page.answer
    page.type("1")
    assert (page.text("#typed"), page.text("#grade")) == ("1", "–")
    page.page.clock.fast_forward(60_000)
    second = page.type("0\n").answer
    third = page.type("7.5\n").answer
    fourth = page.type("1").press("Backspace").type("0\n").answer
    page.type("2,25\n")
    assert gold(page) == {first: graded(10), second: graded(7.5), third: graded(0), fourth: graded(2.25)}


def test_what_is_off_the_scale_is_refused_and_the_page_stays(empty, device, gold):
    add_answers(empty, 1, 3)
    page = device(packets(empty, "cy", options=["--scale", 1, 5])[0]).unlock().press("Enter", "Enter")
    first = page.answer
    page.type("4\n").press("ArrowLeft")
    for typed, key in [("10", "Enter"), ("0", "ArrowRight"), ("-1", "Enter"), ("5.5", "Control+s"), ("1.", "Enter")]:
        assert "is not a grade from 1 to 5" in page.type(typed).text("#message")
        assert page.press(key).text("#message").startswith(f"Not recorded: {typed} ")
        assert (page.answer, page.text("#grade")) == (first, "4")
    second = page.press("Enter").type("10\n\n").answer
    assert gold(page.type("5\n")) == {first: graded(4), second: graded(5)}


def test_tab_and_enter_from_the_comment_go_on(page, gold):
    first = page.answer
    second = (
        page.type("7").press("Tab").type("Good.").press("Shift+Enter").type("But dear.").press("Tab", "Enter").answer
    )
    page.type("3\n")
    assert gold(page) == {first: graded(7, comment="Good.\nBut dear."), second: graded(3)}


def test_enter_ends_a_comment_and_no_key_skips_an_answer_whose_grade_went_into_it(page, gold):
    first = page.answer
    second = page.type("7").press("Tab").type("Good\n").answer
    assert page.type("9 great idea").press("Tab", "Enter").answer == second
    assert gold(page.type("9\n")) == {first: graded(7, comment="Good"), second: graded(9, comment="9 great idea")}


def test_a_new_grade_that_went_into_the_comment_holds_the_page_once(page, gold):
    first = page.answer
    page.type("6\n").press("ArrowLeft").type("8 on reflection\n")
    assert (page.answer, "go on with 6" in page.text("#message")) == (first, True)
    second = page.type("8\n").answer
    assert page.type("5").press("Tab", "Escape").type("2 flaws\n\n").answer != second
    assert gold(page) == {first: graded(8, comment="8 on reflection"), second: graded(5, comment="2 flaws")}


def test_a_bare_number_in_the_comment_holds_the_page_too_however_the_answer_is_left(page, gold):
    first = page.answer
    assert page.grade(5).tap("#comment").type("8\n").answer == first
    second = page.type("8\n").answer
    assert page.grade(5).type("7 nice").tap("#next").answer == second
    third = page.grade(7).tap("#next").answer
    assert page.grade(4).tap("#comment").type("3 flaws\n").answer != third
    page.tap("#to-list").tap("article h2").type("9 best").press("Escape", "ArrowDown").type("9\n")
    assert gold(page) == {
        first: graded(9, comment="8 9 best"),
        second: graded(7, comment="7 nice"),
        third: graded(4, comment="3 flaws"),
    }


def test_backspace_takes_back_a_stray_letter(page, gold):
    first = page.answer
    second = page.type("1o").press("Backspace").type("0\n").answer
    page.type("4").press("Tab").type("Fair").press("Escape").type("xy").press("Backspace", "Backspace").type("8\n")
    assert gold(page) == {first: graded(10), second: graded(8, comment="Fair")}


@pytest.mark.parametrize("by_keyboard", [False, True])
def test_enter_does_not_repeat_save_or_back(page, gold, tmp_path, by_keyboard):
    def use(button):
        if by_keyboard:
            page.page.locator(button).press("Enter")
        else:
            page.tap(button)

    downloads = []
    page.page.on("download", lambda download: downloads.append(download))
    first, second = page.answer, page.type("7\n").answer
    page.type("6\n")
    use("#back")
    third = page.press("Enter").answer
    use("#save")
    fourth = page.type("5\n").answer
    page.type("4\n")
    assert gold(page) == {first: graded(7), second: graded(6), third: graded(5), fourth: graded(4)}
    assert len(downloads) == 2


def test_enter_on_a_grade_button_grades_and_enter_alone_skips_nothing(page, gold):
    first = page.answer
    page.page.locator('#grades [value="8"]').press("Enter")
    assert (page.answer, page.text("#grade")) == (first, "8")
    second = page.press("Enter").answer
    assert page.press("Enter", "Enter").answer == second
    assert gold(page.type("2")) == {first: graded(8), second: graded(2)}


def test_prose_typed_anywhere_is_a_comment_and_nothing_else(page, gold):
    downloads = []
    page.page.on("download", lambda download: downloads.append(download))
    prose, counting = "fails since 3 of its steps cost $50, so scrap it!", "3 things are wrong"
    first = page.answer
    second = page.grade(6).type(prose).press("Escape", "Enter").answer
    assert "not recorded as a grade" in page.type(counting).text("#message")
    assert gold(page) == {first: graded(6, comment=prose), second: graded(None, comment=counting)}
    assert len(downloads) == 1


def test_a_held_key_counts_once(page, gold):
    first = page.answer
    page.type("9\n").press("ArrowLeft")
    for key in ("1", "Backspace", "Enter"):
        page.hold(key, 5)
    assert "answer 2 of 4" in page.text("#heading")
    assert gold(page) == {first: graded(9)}


@pytest.mark.parametrize("words", ["weak idea", "3 things"])
@pytest.mark.parametrize("is_held", [True, False])
def test_erasing_a_comment_that_a_letter_began_gives_the_keys_back_to_the_grade(page, gold, words, is_held):
    first = page.type(words).answer
    if is_held:
        page.hold("Backspace")
    else:
        page.press("Control+a", "Delete")
    assert gold(page.type("6\n")) == {first: graded(6)}


def test_the_way_on_leads_to_the_next_gap_and_typing_on_overwrites_nothing(empty, device, gold):
    add_answers(empty, 3, 5)
    page, meant, gaps = device(packets(empty, "cy")[0]).unlock().press("Enter", "Enter"), {}, []
    for index in range(15):
        if index in (0, 3, 11):
            gaps.append(page.answer)
            page.press("ArrowRight")
        else:
            meant[page.answer] = graded(5)
            page.type("5\n")
        if index % 5 == 4:
            page.press("ArrowRight", "Enter")
    assert page.type("9\n").answer == gaps[1]
    assert page.type("9\n").press("ArrowRight").text("#heading") == "Question 3 of 3"
    assert gold(page.type("\n9\n9\n")) == meant | dict.fromkeys(gaps, graded(9))


@pytest.mark.parametrize(
    ("keys", "grades"),
    [
        ("9 Enter ArrowLeft 8 Enter 7", (8, 5, 5, 7)),
        ("9 Enter ArrowLeft Enter 7", (9, 5, 5, 7)),
        ("9 Enter 7 Enter ArrowLeft ArrowLeft 8", (8, 5, 5, 7)),
        ("9 Enter Control+z ArrowRight 7", (None, 5, 5, 7)),
        ("9 Tab Escape x Backspace Enter 7", (9, 5, 5, 7)),
    ],
)
def test_after_a_jump_to_a_gap_no_correction_lands_on_an_answer_in_between(page, gold, keys, grades):
    names = [page.answer, page.press("ArrowRight").answer, page.type("5\n").answer, page.type("5\n").answer]
    page.open_overview().tap('#tasks button[value="0"]').press(*keys.split())
    assert gold(page) == {name: graded(grade) for name, grade in zip(names, grades, strict=True) if grade}


def test_an_erased_comment_stays_erased_though_a_flaw_was_marked_amid_it(page, gold):
    first = page.type("weak idea").press("Control+m").hold("Backspace").answer
    assert gold(page.type("6\n")) == {first: graded(6, flaw=True)}


def test_going_back_one_can_read_on_but_a_new_grade_leads_to_the_next_gap(page, gold):
    names = [page.answer, *(page.type("5\n").answer for _ in range(3))]
    assert page.press(*["ArrowLeft"] * 3).press("ArrowRight").answer == names[1]
    assert page.type("7\n").answer == names[3]
    assert gold(page.type("2\n")) == dict(zip(names, map(graded, (5, 7, 5, 2)), strict=True))


def test_on_a_phone_no_control_moves_and_a_double_tap_counts_once(empty, device, gold):
    add_answers(empty, 1, 6)
    page = device(packets(empty, "cy")[0], PHONE).unlock().tap("#next", times=2).tap("#next", times=2)
    controls = ["#next", "#back", "#flaw", "#comment", "#undo", "#clear", '#grades [value="0"]', "#grade"]
    where, meant = [page.centre(control) for control in controls], {}
    for grade in range(6):
        assert [page.centre(control) for control in controls] == where
        assert 0 < page.centre("article h2")["y"] < page.centre("#grade")["y"]
        meant[page.answer] = graded(grade, flaw=grade == 2)
        if grade == 2:
            page.tap("#flaw", times=2)
        page.grade(grade).tap("#next", times=2)
    assert len(meant) == 6
    assert gold(page) == meant


def test_a_quick_tap_on_the_neighbouring_grade_is_a_correction(device, packet, gold):
    page = device(packet, PHONE).unlock().tap("#next").tap("#next")
    two, three = (page.centre(f'#grades [value="{grade}"]') for grade in (2, 3))
    between = (two["x"] + three["x"]) / 2
    page.tap_at(two | {"x": between - 8}).tap_at(two | {"x": between + 8}, after=0.3)
    assert gold(page) == {page.answer: graded(3)}


def test_half_a_grade_is_added_and_taken_off_by_touch_and_never_leaves_the_scale(device, packet, gold):
    page = device(packet, PHONE).unlock().tap("#next").tap("#next")
    first, second = page.answer, page.grade(8).tap("#half", times=2).tap("#next").answer
    third = page.grade(4).tap("#half").tap("#half").tap("#next").answer
    page.grade(10).tap("#half").tap("#next").tap("#half")
    assert gold(page) == {first: graded(8.5), second: graded(4), third: graded(10)}


def test_a_grade_is_cleared_by_touch_and_undo_goes_back_to_each_change(device, packet, gold):
    page = device(packet, PHONE).unlock().tap("#next").tap("#next")
    first, second = page.answer, page.grade(7).tap("#next").answer
    page.grade(4).tap("#comment").type("Keep this").tap("#clear").tap("#next").grade(1).tap("#flaw").tap("#next")
    page.tap("#comment").type("A slip")
    for _ in range(3):
        page.tap("#undo")
    assert (page.text("#heading"), page.text("#grade")) == ("Question 1 of 2, answer 3 of 4", "–")
    assert gold(page) == {first: graded(7), second: graded(None, comment="Keep this")}
    assert gold(page.tap("#undo")) == {first: graded(7), second: graded(4, comment="Keep this")}


def test_keys_work_on_other_layouts(page, gold):
    russian = page.answer
    page.type("3").press_on_layout("ю", "Period").type("5").press_on_layout("ь", "KeyM", control=True).press("Delete")
    page.press_on_layout("я", "KeyZ", control=True).press_on_layout("ы", "KeyS")
    french = page.press("Tab", "Enter").answer
    page.press_on_layout("&", "Digit1").press_on_layout("à", "Digit0").press("Enter")
    arabic = page.answer
    for key, code in [("\u0667", "Digit7"), ("\u066b", "Period"), ("\u0665", "Digit5")]:
        page.press_on_layout(key, code)
    dvorak = page.press("Enter").answer
    page.type("2").press_on_layout("b", "KeyM", control=True)
    page.press_on_layout("m", "Semicolon", control=True)
    assert gold(page) == {
        russian: graded(3.5, flaw=True, comment="ы"),
        french: graded(10),
        arabic: graded(7.5),
        dvorak: graded(2, flaw=True),
    }


def test_typing_on_past_the_last_answer_or_out_of_sight_changes_nothing(page, gold):
    meant = {}
    for grade in (8, 6, 4, 2):
        meant[page.answer] = graded(grade)
        page.type(f"{grade}\n")
    assert "Choose an answer first" in page.type("\n9\n").text("#message")
    page.press("ArrowDown")
    assert page.text("#grade") == "8"
    page.page.evaluate("reading.scrollTop = reading.scrollHeight")
    page.page.wait_for_selector("#flaw:disabled")
    assert gold(page.type("9\n9\n")) == meant


def test_nor_does_a_tap_after_scrolling_away_from_a_comment(page, gold):
    first = page.answer
    page.type("8\n").tap("#to-list").press("ArrowDown").type("Good")
    page.page.evaluate("reading.scrollTop = reading.scrollHeight")
    assert gold(page.grade(1)) == {first: graded(8, comment="Good")}


@pytest.mark.parametrize("left", [6, 50, 140])
def test_nor_does_a_tap_when_the_next_answer_fills_the_screen(empty, device, gold, left):
    empty.load("all.csv", "task,prompt,item,text", [("t", "Why?", i, f"t-{i} " + "goes on " * 300) for i in "abc"])
    page = device(packets(empty, "cy")[0], PHONE).unlock().type("\n\n8\n6\n4\n")
    first, second, third = page.cards
    button = page.tap("article h2").grade(5).centre('#grades [value="9"]')
    page.scroll(page.page.evaluate("cardOf(0).getBoundingClientRect().bottom - reading.offsetTop") - left)
    assert page.showing("article") == pytest.approx(left, abs=1)
    page.tap_at(button)
    assert page.cards == {first: graded(5), second: graded(6), third: graded(4)}
    page.tap_at({"x": 200, "y": 400}).tap_at(button)
    assert gold(page) == {first: graded(5), second: graded(9), third: graded(4)}


def test_undo_in_a_comment_brings_back_no_other_answers_comment(page, gold):
    first = page.answer
    second = page.type("8").press("Tab").type("Gone").press("Control+a", "Backspace", "Tab", "Enter").answer
    page.type("3").press("Tab", "Control+z", "Control+z")
    assert gold(page) == {first: graded(8), second: graded(3)}


KEYS = [*"0123456789111...,-x ", *["Enter"] * 12, *["ArrowLeft", "ArrowRight", "ArrowDown", "Escape", "Tab"] * 2]
KEYS += ["ArrowUp", "Backspace", "Backspace", "Delete", "Control+z", "Control+m"]
TAPS = ["#half", "#next", "#back", "#clear", "#flaw", "#undo", "#comment", "#to-list", "#to-overview"]
TAPS += [f'#grades [value="{grade}"]' for grade in (0, 3, 7, 10)] + ["article:last-child h2", "#best-first"]
HELD = ["Backspace", "Backspace", "Enter", "1", "x", "ArrowDown", "ArrowRight", "Delete", "Control+z"]


def fumble(page, rng):
    for _ in range(40):
        chance = rng.random()
        if chance < 0.5:
            page.press(rng.choice(KEYS))
        elif chance < 0.6:
            page.hold(rng.choice(HELD), rng.randint(2, 6))
        elif chance < 0.7:
            page.scroll(rng.randint(-900, 900))
        elif page.page.is_visible(target := rng.choice(TAPS)):
            before = page.cards
            heights = {name: page.showing(f"article >> nth={index}") for index, name in enumerate(before)}
            page.tap(target, times=rng.choice([1, 1, 2]))
            if "#grades" in target and len(before) > 1:
                assert all(heights[name] > 30 for name, marks in page.cards.items() if marks != before[name])
    if rng.random() < 0.5:
        before = page.cards
        assert page.reload().cards == before


@pytest.mark.parametrize("seed", range(int(os.environ.get("JB_SEEDS", 3))))
def test_whatever_is_done_on_two_devices_the_export_is_what_the_page_last_showed(empty, device, packet, tmp_path, seed):
    rng = random.Random(seed)
    pages = [device(packet, size).unlock().type("\n\n5\n") for size in rng.sample([LAPTOP, PHONE], 2)]
    saves = []
    for turn in range(4):
        page = pages[turn % 2]
        fumble(page, rng)
        page.open_overview()
        if loaded := saves if turn == 3 else rng.sample(saves, rng.randint(0, len(saves))):
            page.load(*loaded)
        shown = page.all_shown()
        # If all that was done has been undone, there is nothing to save.
        if shown or page.text("#saved"):
            saves.append(page.save(tmp_path / str(turn)))
        page.tap(f'#tasks button[value="{rng.randrange(2)}"]')
    assert len(shown) >= 2
    for save in rng.sample(saves, len(saves)):
        empty.jb("import", save)
    assert exported(empty) == shown
