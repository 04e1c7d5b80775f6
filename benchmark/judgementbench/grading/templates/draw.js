// Shows the state of a `Session`. Only HTML that markup.py made goes into innerHTML.

const $ = (id) => document.getElementById(id);
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const fromTemplate = (id) => $(id).content.firstElementChild.cloneNode(true);
const hasKeyboard = () => matchMedia("(hover: hover)").matches;

// A screen reader repeats a live region whenever it is written to.
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function setHtml(element, html) {
  element.innerHTML = html;
  element.hidden = !html;
}

function drawOnce({ packet, items }) {
  const [low, high] = packet.scale;
  const size = `${counted(items.length, "answer")} to ${counted(packet.tasks.length, "question")}`;
  $("length").textContent = `It has ${size}, and may take about ${packet.duration}.`;
  $("scale").textContent = `${low} (worst) to ${high} (best)`;
  setHtml($("note"), packet.note);
  setHtml($("usual-rubric"), packet.rubric);
  $("own-rubrics").hidden = packet.tasks.every((task) => task.rubric === packet.rubric);
  $("selection").hidden = !packet.isSelection;
  for (let grade = low; grade <= high; grade++) {
    const button = Object.assign(document.createElement("button"), { value: grade, textContent: grade });
    const end = { [low]: "worst", [high]: "best" }[grade];
    if (end) button.append(" ", Object.assign(document.createElement("small"), { textContent: end }));
    $("half").before(button);
  }
  const buttons = $("grades").children.length;
  $("grades").style.setProperty("--narrow-columns", Math.ceil(buttons / Math.ceil(buttons / 7)));
}

// What changes only with the place, or with the order of the list.
function drawPlace(session) {
  const { packet, place, task } = session;
  $("page").dataset.screen = place.screen;
  for (const part of document.querySelectorAll("[data-screens]")) {
    part.hidden = !part.dataset.screens.split(" ").includes(place.screen);
  }
  const question = `Question ${place.task + 1} of ${packet.tasks.length}`;
  const headings = {
    start: `Grading packet for ${packet.rater}`,
    overview: "Overview",
    question,
    answer: `${question}, answer ${place.item + 1} of ${task.items.length}`,
    list: `${question}, all answers`,
  };
  setText($("heading"), headings[place.screen]);
  setHtml($("prompt"), task.prompt);
  setHtml($("rubric"), task.rubric);
  $("how-to-grade").hidden = !task.rubric;
  if (place.screen === "question") $("how-to-grade").open = true;
  $("items").replaceChildren(...session.shown.map((index) => itemCard(task, index, place.screen === "list")));
  $("tasks").replaceChildren(...(place.screen === "overview" ? packet.tasks.map(taskRow) : []));
}

function itemCard(task, index, isInList) {
  const card = fromTemplate("item-template");
  const name = card.querySelector(".number");
  card.dataset.item = index;
  card.querySelector(".text").innerHTML = task.items[index].text;
  if (isInList) name.textContent = `Answer ${index + 1}`;
  else name.replaceWith(`Answer ${index + 1} of ${task.items.length}`);
  return card;
}

function taskRow(task, index) {
  const row = fromTemplate("task-template");
  row.querySelector("button").value = index;
  row.querySelector("strong").textContent = `Question ${index + 1}`;
  Object.assign(row.querySelector(".prompt"), { textContent: task.title, dir: task.direction });
  return row;
}

function draw(session) {
  drawProgress(session);
  for (const card of $("items").children) drawMarks(session, card);
  drawControls(session);
  drawMessage(session);
}

function drawProgress(session) {
  const { packet, items, work } = session;
  const left = items.filter((item) => !session.isGraded(item)).length;
  $("progress").textContent = `${items.length - left} of ${items.length} graded`;
  $("saved").textContent = savedState(session);
  $("saved").classList.toggle("problem", session.couldLoseWork);
  $("check-save").hidden = !work.isFileInDoubt;
  $("file").textContent = work.file;
  $("last-save").textContent = work.file && !session.couldLoseWork ? `All your work is in ${work.file}.` : "";
  $("not-kept").hidden = session.isKept;
  $("where-kept").hidden = !session.isKept;
  const whenDone = work.needsSaving ? "Save, and send the file back." : `Send back ${work.file}.`;
  const [unfinished, finished] = [`${counted(left, "answer")} still to grade.`, `All graded. Thank you. ${whenDone}`];
  $("what-is-left").textContent = left ? unfinished : finished;
  [...$("tasks").children].forEach((row, index) => {
    const all = packet.tasks[index].items;
    const graded = all.filter(session.isGraded).length;
    row.querySelector(".count").textContent = `${graded} of ${all.length} graded`;
    row.querySelector("progress").value = graded / all.length;
  });
}

function savedState({ work, typing }) {
  if (work.needsSaving || !typing.isEmpty) return "Unsaved changes";
  if (work.isFileInDoubt) return "Check the save";
  return work.file ? "All saved" : "";
}

function drawMarks({ task, place, work }, card) {
  const { code } = task.items[card.dataset.item];
  const comment = work.get(code, "comment");
  card.setAttribute("aria-current", place.screen === "list" && Number(card.dataset.item) === place.item);
  card.querySelector(".grade").textContent = work.get(code, "grade") ?? "No grade";
  card.querySelector(".grade").classList.toggle("given", work.get(code, "grade") !== null);
  card.querySelector(".flaw").hidden = !work.get(code, "flaw");
  card.querySelector(".comment").hidden = !comment;
  card.querySelector(".comment span").textContent = comment;
}

function drawControls(session) {
  const { place, places, item } = session;
  const [grade, flaw, comment] = ["grade", "flaw", "comment"].map((column) => session.value(column));
  $("page").classList.toggle("has-no-answer", !item);
  $("recorded-for").textContent = item ? `Answer ${place.item + 1}` : "Grade";
  $("grade").textContent = grade ?? "–";
  for (const button of $("grades").querySelectorAll("[value]")) {
    button.setAttribute("aria-pressed", Number(button.value) === grade);
    button.disabled = !item;
  }
  $("half").disabled = grade === null || grade === session.packet.scale[1];
  $("half").setAttribute("aria-pressed", grade % 1 === 0.5);
  $("clear").disabled = grade === null;
  $("flaw").setAttribute("aria-pressed", Boolean(flaw));
  // A new box for each answer, or the browser's own undo would bring back another answer's comment.
  if ($("comment").dataset.code !== String(item?.code)) $("comment").replaceWith($("comment").cloneNode());
  $("comment").dataset.code = item?.code;
  $("flaw").disabled = $("comment").disabled = !item;
  if ($("comment").value.trim() !== (comment ?? "")) $("comment").value = comment ?? "";
  $("undo").disabled = !session.history.length && session.typing.isEmpty;
  $("back").disabled = !places.before(place);
  $("next").textContent = nextLabel(session);
  $("to-overview").setAttribute("aria-pressed", place.screen === "overview");
  $("to-list").setAttribute("aria-pressed", place.screen === "list");
  $("to-list").disabled = ["start", "overview"].includes(place.screen);
  const needsSorting = session.isBestFirst && String(session.shown) !== String(session.order());
  $("sorting").classList.toggle("is-needed", needsSorting);
  $("best-first").textContent = needsSorting ? "Sort again" : "Best first";
  $("best-first").setAttribute("aria-pressed", session.isBestFirst && !needsSorting);
  $("as-sent").setAttribute("aria-pressed", !session.isBestFirst);
}

function nextLabel(session) {
  const { place, typing, nextPlace: next } = session;
  if (place.screen === "answer") return session.value("grade") === null && typing.isEmpty ? "Skip" : "Next";
  if (place.screen === "list") return next.screen === "question" ? "Next question" : "Finish";
  if (place.screen === "overview") return next ? "Go on grading" : "Save";
  return place.screen === "start" ? "Start" : "See the answers";
}

function drawMessage(session) {
  const { typing, message } = session;
  const isProblem = typing.isEmpty ? Boolean(message?.isProblem) : typing.grade === null;
  $("message").classList.toggle("problem", isProblem);
  const isInComment = document.activeElement === $("comment") && hasKeyboard();
  if (isInComment && !isProblem) return setText($("message"), "Enter ends the comment. Shift+Enter starts a new line.");
  if (typing.isEmpty) return setText($("message"), message?.text ?? hint(session));
  const typed = Object.assign(document.createElement("kbd"), { id: "typed", textContent: typing.asNumber.slice(-12) });
  $("message").replaceChildren(typed, isProblem ? ` is not ${session.scaleInWords}.` : " Enter records it.");
}

function hint(session) {
  const { place, task, item } = session;
  if (place.screen === "question") {
    return `${place.task ? "A new question" : "The first question"}, with ${counted(task.items.length, "answer")}.`;
  }
  if (item && hasKeyboard()) return "Type a grade and press Enter, or type a comment.";
  if (item) return session.isGraded(item) ? "Tap another grade to change it." : "Tap a grade.";
  if (place.screen !== "list") return "";
  const left = task.items.filter((each) => !session.isGraded(each)).length;
  const state = left ? `${left} with no grade yet.` : "Are your best few in order?";
  return `${state} Choose an answer to change it${hasKeyboard() ? ", or press → to go on" : ""}.`;
}

const cardOf = (index) => $("items").querySelector(`[data-item="${index}"]`);

// Whether the rater can be reading it: half of it shows, or it fills half of the room.
function isInView(card) {
  const [box, view] = [card, $("reading")].map((element) => element.getBoundingClientRect());
  const top = view.top + (parseFloat(getComputedStyle($("reading")).scrollPaddingTop) || 0);
  const showing = Math.min(box.bottom, view.bottom) - Math.max(box.top, top);
  return showing >= Math.min(box.height, view.bottom - top) / 2;
}
