"""A rater at a packet's page, and what reaches gold from it."""

import tempfile
from pathlib import Path

from judgementbench.store.gold_log import load_gold
from tests.support.space import read_csv

PHONE, SMALL_PHONE, LAPTOP = (390, 750), (320, 568), (1366, 650)
NOTHING = (None, False, None)
MARKDOWN_PIECES = [
    "\n", "\n\n", "word", "重点", "7", " ", "    ", "# ", "> ", ">= ", "- ", "1. ", "*", "**", "_", "~~", "`", "```",
    "\n```\n", "|", "---", "\n| a | b |\n|-|-|\n", "<b>", "<script>", "<!-- x -->", "[a](b)", "![a](b)", "[r]: u\n",
    "&lt;", '"', "\\", "$",
]  # fmt: skip

# Each answer on the screen, by its first word, as [grade, flaw, comment].
_CARDS = """() => [...document.querySelectorAll("article")].map((card) => [
    card.querySelector(".text").textContent.split(" ")[0],
    card.querySelector(".grade.given") ? Number(card.querySelector(".grade").textContent) : null,
    !card.querySelector(".flaw").hidden,
    card.querySelector(".comment").hidden ? null : card.querySelector(".comment span").textContent,
])"""


def packets(space, *raters, options=()):
    made = space.json("gold", "packet", *(word for rater in raters for word in ("--rater", rater)), *options)
    return [(Path(packet["path"]), packet["passphrase"]) for packet in made["packets"]]


def send(space, raters, *options, status=0):
    """Gives the command's result, and the items of task t1 in each rater's last packet."""
    words = [f"--rater={rater}" for rater in raters]
    result = space.jb("gold", "packet", *words, "--spreadsheet", *options, status=status)
    return result, {packet.rater: packet.items for packet in load_gold(space.vault, "t1").packets}


def add_answers(space, tasks, items):
    """Each answer's first word names it, as "t1-i2". Some are one line, and some far more than a screen."""
    rows = [
        (f"t{t}", f"Question number {t}?", f"i{i}", f"t{t}-i{i} is an idea. " + "It goes on. " * (i % 3) ** 4 * 15)
        for t in range(1, tasks + 1)
        for i in range(1, items + 1)
    ]
    space.load("all.csv", "task,prompt,item,text", rows)


def exported(space, *saves):
    """Imports the saves, and gives what `jb export` then holds, as {"t1-i2": (grade, flaw, comment)}."""
    if saves:
        space.jb("import", *saves)
    folder = Path(tempfile.mkdtemp(dir=space.root.parent))
    space.jb("export", folder)
    return {
        f"{row['task']}-{row['item']}": (
            float(row["grade"]) if row["grade"] else None,
            row["flaw"] == "True",
            row["comment"].removeprefix("'") or None,
        )
        for row in read_csv(folder / "grades.csv")
    }


class RaterPage:
    """A Playwright page, used as a person would. Taps carry times of their own, so no test waits or races."""

    def __init__(self, page, passphrase, *, by_touch=False):
        self.page, self.passphrase, self.by_touch = page, passphrase, by_touch
        self._devtools = page.context.new_cdp_session(page)
        self._seconds = page.evaluate("Date.now() / 1000")

    def unlock(self):
        self.page.fill("#passphrase", self.passphrase)
        self.press("Enter").page.wait_for_selector("#page:visible")
        return self

    def reload(self):
        self.page.reload()
        return self.unlock()

    def type(self, text):
        self.page.keyboard.type(text)
        return self

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
        return self

    def hold(self, key, repeats=30):
        *modifiers, last = key.split("+")
        for each in (*modifiers, *[last] * repeats):
            self.page.keyboard.down(each)
        for each in (last, *modifiers):
            self.page.keyboard.up(each)
        return self

    def scroll(self, pixels):
        """Returns once the page has heard of it."""
        self.page.evaluate("(pixels) => (reading.scrollBy(0, pixels), new Promise(requestAnimationFrame))", pixels)
        return self

    def showing(self, selector):
        """How many pixels of its height are between the header and the footer."""
        box, room = (self.page.locator(each).first.bounding_box() for each in (selector, "#reading"))
        return max(0, min(box["y"] + box["height"], room["y"] + room["height"]) - max(box["y"], room["y"]))

    def press_on_layout(self, key, code, *, control=False):
        """The key at `code`, on a layout where it gives `key`."""
        event = {"key": key, "code": code, "modifiers": 2 if control else 0}
        self._devtools.send("Input.dispatchKeyEvent", event | {"type": "keyDown", "text": "" if control else key})
        self._devtools.send("Input.dispatchKeyEvent", event | {"type": "keyUp"})
        return self

    def centre(self, selector):
        return self.page.evaluate(
            """(selector) => {
                const element = document.querySelector(selector);
                if (element.closest("#reading")) element.scrollIntoView({ block: "nearest" });
                const { x, y, width, height } = element.getBoundingClientRect();
                return { x: x + width / 2, y: y + height / 2 };
            }""",
            selector,
        )

    def tap(self, selector, *, times=1):
        point = self.centre(selector)
        for count in range(times):
            self.tap_at(point, after=0.2 if count else 1)
        return self

    def tap_at(self, point, *, after=1):
        self._seconds += after
        when = {"timestamp": self._seconds}
        if self.by_touch:
            for kind, points in (("touchStart", [point]), ("touchEnd", [])):
                self._devtools.send("Input.dispatchTouchEvent", when | {"type": kind, "touchPoints": points})
        else:
            for kind in ("mousePressed", "mouseReleased"):
                click = {"type": kind, "button": "left", "clickCount": 1}
                self._devtools.send("Input.dispatchMouseEvent", when | point | click)
        return self

    def grade(self, grade):
        return self.tap(f'#grades [value="{grade}"]')

    def text(self, selector):
        return self.page.inner_text(selector)

    @property
    def cards(self):
        return {name: tuple(marks) for name, *marks in self.page.evaluate(_CARDS)}

    @property
    def answer(self):
        (name,) = self.cards
        return name

    def open_overview(self):
        self.press("Escape", "Escape")
        # A number in the comment holds the page once.
        for _ in range(2):
            if self.text("#heading") != "Overview":
                self.tap("#to-overview")
        return self

    def all_shown(self):
        """What the tasks' lists show, in the form that `exported` gives."""
        shown = {}
        self.open_overview()
        for task in range(self.page.locator("#tasks button").count()):
            self.tap(f'#tasks button[value="{task}"]')
            if "all answers" not in self.text("#heading"):
                self.tap("#to-list")
            shown |= self.cards
            self.tap("#to-overview")
        return {name: marks for name, marks in shown.items() if marks != NOTHING}

    def save(self, folder):
        with self.page.expect_download() as download:
            self.tap("#save")
        download.value.save_as(path := folder / download.value.suggested_filename)
        self.tap("#file-is-there")
        return path

    def load(self, *paths):
        before = self.text("#message")
        with self.page.expect_file_chooser() as chooser:
            self.tap("#load")
        chooser.value.set_files(paths)
        self.page.locator("#message").filter(has_not_text=before or None).filter(has_text=".").wait_for()
        return self
