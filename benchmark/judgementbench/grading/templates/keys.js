// What each key does. No character is a shortcut, so prose typed anywhere can only become a comment.

// A function to call, or nothing if the key is left to the browser.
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
  if (letter === "m") return () => session.toggleFlaw();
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
  const digit = digitOf(event) ?? typing.decimalPointOf(event);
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
  const comment = session.value("comment");
  session.typing.clear();
  session.message = null;
  $("comment").focus();
  const before = [comment, asProse].filter((part) => part !== null).join(" ");
  $("comment").value = before + letter;
  $("comment").dispatchEvent(new Event("input", { bubbles: true }));
  session.commentStart = letter ? { comment, keys, before } : null;
  session.numberInComment = grade;
  if (grade !== null) session.refuse(`${grade} went into the comment, and is not recorded as a grade.`);
}

function commentKeyAction(session, event) {
  // A phone has no Shift+Enter, so there Enter stays a new line.
  if (event.key === "Enter" && !event.shiftKey && hasKeyboard()) return () => confirmAndGoOn(session);
  return event.key === "Escape" ? focusText : null;
}

// A letter took the keyboard to the comment, so deleting that letter in any way gives the keyboard back.
function leaveErasedComment(session) {
  const [start, left] = [session.commentStart, $("comment").value];
  if (!start?.before.startsWith(left)) return;
  focusText();
  if (left === start.before) {
    // The letter was a typo, so the number that it interrupted is being typed again.
    session.setComment(start.comment ?? "");
    session.typing.keys = start.keys;
  }
  session.forgetNumberInComment();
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
      if (!typing.isEmpty) return () => typing.backspace();
      return item ? () => session.say("To clear a grade, press Delete or Clear.") : null;
    case "Escape":
      return () => typing.clear();
    case "Delete":
      return item && typing.isEmpty && !session.isChoiceOutOfSight ? () => session.setGrade(null) : null;
    case "ArrowRight":
      return scrollsSideways ? null : () => session.leaveFor(session.nextPlace);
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
  const grade = session.value("grade");
  focusText();
  if (place.screen === "list") return session.confirmAnswer();
  if (!item || !typing.isEmpty) return next(session);
  if (!session.confirmAnswer()) return;
  if (grade === null) return session.refuse("No grade yet. Type one, or press → to skip.");
  next(session);
  if (session.item) session.say(`Answer ${place.item + 1} has ${grade}. This is the next answer.`);
}
