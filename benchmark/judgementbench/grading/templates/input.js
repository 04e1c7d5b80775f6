// Turns the browser's events into calls on the `Session`, and draws the result.

const DOUBLE_TAP = { milliseconds: 500, pixels: 24 };

// The keyboard goes back to the text after each action, so that Enter never repeats the last button.
const focusText = () => $("reading").focus({ preventScroll: true });

function listen(session) {
  listenToButtons(session);
  listenToComment(session);
  listenToWindow(session);
  ignoreSecondTaps();
  document.addEventListener("keydown", (event) => {
    const action = actionFor(session, event);
    if (!action) return;
    event.preventDefault();
    // A held key counts once, but Backspace goes on deleting, as it does anywhere.
    if (!event.repeat || event.key === "Backspace") action();
    draw(session);
  });
}

function next(session) {
  if (session.nextPlace) session.leaveFor(session.nextPlace);
  else session.save();
}

const back = (session) => session.leaveFor(session.places.before(session.place));

function listenToButtons(session) {
  const { places } = session;
  const toggle = (screen) => {
    const { from, ...here } = session.place;
    session.leaveFor(here.screen === screen ? places.before(session.place) : places[screen](here.task, here));
  };
  const actions = {
    "to-overview": () => toggle("overview"),
    "to-list": () => toggle("list"),
    save: () => session.save(),
    "file-is-there": () => session.confirmFile(),
    load: () => $("files").click(),
    "best-first": () => session.sort(true),
    "as-sent": () => session.sort(false),
    undo: () => session.undo(),
    half: () => session.toggleHalf(),
    clear: () => session.setGrade(null),
    flaw: () => session.toggleFlaw(),
    back: () => back(session),
    next: () => next(session),
  };
  $("page").addEventListener("click", ({ target }) => {
    const [button, card] = [target.closest("button"), target.closest("[data-item]")];
    if (card && session.place.screen === "list") session.choose(Number(card.dataset.item));
    else if (!button) return;
    else if (button.matches("#grades *, #flaw") && session.isChoiceOutOfSight) session.dropChoice();
    else if (button.id) actions[button.id]();
    else if (button.closest("#grades")) session.setGrade(Number(button.value));
    else session.leaveFor(places.resume(Number(button.value)));
    focusText();
    draw(session);
    // On a phone the controls have just come back, and may cover the answer.
    if (card && session.isChoiceOutOfSight) card.scrollIntoView({ block: "nearest" });
  });
  $("files").addEventListener("change", async () => {
    await session.load([...$("files").files]);
    $("files").value = "";
    draw(session);
  });
}

function listenToComment(session) {
  const on = (type, action) =>
    $("page").addEventListener(type, (event) => {
      if (event.target !== $("comment")) return;
      action(event);
      draw(session);
    });
  on("focusin", () => {
    session.isAmidComment = false;
    session.commentStart = null;
    session.confirmTyping();
  });
  on("input", ({ inputType }) => {
    session.setComment($("comment").value);
    if (inputType?.startsWith("delete")) leaveErasedComment(session);
  });
  // The hint changes when the comment is left.
  $("reading").addEventListener("focus", () => draw(session));
}

function listenToWindow(session) {
  // Otherwise the next edit here would erase those made in another tab.
  const followOtherTabs = async () => {
    await session.readStoredWork();
    draw(session);
  };
  window.addEventListener("storage", (event) => event.key === session.store.workName && followOtherTabs());
  window.addEventListener("pageshow", (event) => event.persisted && followOtherTabs());
  // Always, since a private window forgets its store and cannot be told from any other.
  window.addEventListener("beforeunload", (event) => {
    if (session.couldLoseWork) event.preventDefault();
  });
  // A rater who is writing a comment may scroll to compare, so that leaves the answer chosen.
  $("reading").addEventListener("scroll", () => {
    const isIdle = session.typing.isEmpty && document.activeElement !== $("comment");
    if (!isIdle || !session.isChoiceOutOfSight) return;
    session.choose(null);
    draw(session);
  });
}

// The second tap of a double tap would skip an answer, or press whatever the first tap put under the finger.
function ignoreSecondTaps() {
  let last = null;
  const onClick = (event) => {
    const isByPointer = event.detail > 0;
    if (!isByPointer) return;
    const distance = last ? Math.hypot(event.clientX - last.clientX, event.clientY - last.clientY) : Infinity;
    const isSecond = distance <= DOUBLE_TAP.pixels && event.timeStamp - last.timeStamp <= DOUBLE_TAP.milliseconds;
    // A quick tap on the next grade corrects one that missed.
    if (!isSecond || [event, last].every(({ target }) => target.closest("#grades [value]"))) {
      last = event;
    } else if (event.target.closest("button")) {
      event.stopPropagation();
      focusText();
    }
  };
  document.addEventListener("click", onClick, { capture: true });
  document.addEventListener("keydown", () => (last = null), { capture: true });
}
