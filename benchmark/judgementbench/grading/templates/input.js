// Keys and taps. No character is a shortcut, so prose typed anywhere can only become a comment.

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
    if (!event.repeat) action();
    draw(session);
  });
}

function next(session) {
  const place = session.places.after(session.place);
  if (place) session.leaveFor(place);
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
    load: () => $("files").click(),
    "best-first": () => session.sort(true),
    "as-sent": () => session.sort(false),
    undo: () => session.undo(),
    clear: () => session.setGrade(null),
    flaw: () => session.confirmTyping() && session.toggleFlaw(),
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
      action();
      draw(session);
    });
  on("focusin", () => {
    session.isAmidComment = false;
    session.commentStart = null;
    session.confirmTyping();
  });
  $("reading").addEventListener("focus", () => draw(session));
  on("input", () => session.change("comment", $("comment").value.trim() || null));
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
    if (session.work.needsSaving || !session.typing.isEmpty) event.preventDefault();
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
    if (!isSecond || (event.target.closest("#grades") && last.target.closest("#grades"))) {
      last = event;
    } else if (event.target.closest("button")) {
      event.stopPropagation();
      focusText();
    }
  };
  document.addEventListener("click", onClick, { capture: true });
  document.addEventListener("keydown", () => (last = null), { capture: true });
}

// What a key does, or nothing if it is left to the browser.
function actionFor(session, event) {
  const isInComment = event.target === $("comment");
  if ((event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph")) {
    return event.altKey || event.shiftKey ? null : shortcutFor(session, letterOf(event), isInComment);
  }
  if (isInComment) return event.isComposing ? null : commentKeyAction(session, event);
  if (event.key === "Dead") return void startComment(session, "");
  if ([...event.key].length === 1) return characterAction(session, event);
  return namedKeyAction(session, event);
}

// By the letter on a Latin layout, and otherwise by the key's position, as browsers' own shortcuts go.
const letterOf = ({ key, code }) => (/^[ -~]+$/.test(key) ? key : code.replace("Key", "")).toLowerCase();

function shortcutFor(session, letter, isInComment) {
  if (letter === "s") return () => session.save();
  if (letter === "m") return () => session.item && session.confirmTyping() && session.toggleFlaw();
  return letter === "z" && !isInComment ? () => session.undo() : null;
}

function characterAction(session, event) {
  const { typing, item, place } = session;
  if (event.key === " " && typing.isEmpty) return null;
  if (typing.isEmpty && session.isChoiceOutOfSight) return () => session.dropChoice();
  if (!item) {
    const remedy = place.screen === "list" ? "Choose an answer first." : "No answer is shown here.";
    return () => session.refuse(`Not recorded. ${remedy}`);
  }
  const digit = digitOf(event);
  if (digit === null && /\p{L}/u.test(event.key)) return () => startComment(session, event.key);
  return () => {
    focusText();
    session.message = null;
    typing.add(event.key, digit);
  };
}

// "3 things are wrong" is a comment and no grade, so a number that runs into words goes with them.
function startComment(session, letter) {
  if (!session.item) return;
  const { asProse, grade, keys } = session.typing;
  session.typing.clear();
  session.message = null;
  $("comment").focus();
  $("comment").value = [session.value("comment"), asProse + letter].filter((part) => part !== null).join(" ");
  $("comment").dispatchEvent(new Event("input", { bubbles: true }));
  session.commentStart = letter ? { text: $("comment").value, keys } : null;
  if (grade !== null) session.refuse(`${grade} went into the comment, and is not recorded as a grade.`);
}

function commentKeyAction(session, event) {
  // A phone has no Shift+Enter, so there Enter stays a new line.
  if (event.key === "Enter" && !event.shiftKey && hasKeyboard()) return () => confirmAndGoOn(session);
  if (event.key === "Backspace" && $("comment").value === session.commentStart?.text) return () => takeBackLetter(session);
  return event.key === "Escape" ? focusText : null;
}

// The letter was a typo, so the number that it interrupted is being typed again.
function takeBackLetter(session) {
  const { keys } = session.commentStart;
  focusText();
  session.undo();
  session.typing.keys = keys;
  session.message = null;
}

function namedKeyAction(session, event) {
  const { typing, item, place } = session;
  const isInList = place.screen === "list";
  const scrollsSideways = event.target.matches(".table");
  switch (event.key) {
    case "Enter": {
      // Tab and Enter from the comment must not skip an answer, any more than Enter alone.
      const isNext = event.target === $("next") && place.screen === "answer";
      return event.target.matches("button, summary") && !isNext && !event.repeat ? null : () => confirmAndGoOn(session);
    }
    case "Tab":
      return typing.isEmpty ? null : () => $("comment").focus();
    case "Backspace":
      return () => (typing.isEmpty ? item && session.say("To clear a grade, press Delete or Clear.") : typing.backspace());
    case "Escape":
      return () => typing.clear();
    case "Delete":
      return () => item && typing.isEmpty && !session.isChoiceOutOfSight && session.setGrade(null);
    case "ArrowRight":
      return scrollsSideways ? null : () => session.leaveFor(session.places.after(place));
    case "ArrowLeft":
      return scrollsSideways ? null : () => back(session);
    case "ArrowDown":
    case "ArrowUp":
      return isInList ? () => session.chooseNeighbour(event.key === "ArrowDown" ? 1 : -1) : null;
    default:
      return null;
  }
}

function confirmAndGoOn(session) {
  const { typing, item, place } = session;
  focusText();
  if (place.screen === "list") session.confirmTyping();
  else if (item && typing.isEmpty && !session.isGraded(item)) session.refuse("No grade yet. Type one, or press → to skip.");
  else next(session);
}
