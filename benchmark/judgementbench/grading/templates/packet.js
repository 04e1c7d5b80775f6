"use strict";

const $ = (id) => document.getElementById(id);
const envelope = JSON.parse($("envelope").textContent);
const storageName = `judgementbench-${envelope.id}`;
const NONCE_BYTES = 12;
const SECOND_DIGIT_WITHIN_MS = 900;

let key, packet, items, marks;
let position = 0;
let saved = "";
let lastDigit = { text: "", time: 0 };
let storing = Promise.resolve();

// The twin of cipher.py.
async function deriveKey(passphrase) {
  const bytes = (text) => new TextEncoder().encode(text);
  const letters = bytes(passphrase.toLowerCase().replace(/[^a-z0-9]/g, ""));
  const material = await crypto.subtle.importKey("raw", letters, "PBKDF2", false, ["deriveKey"]);
  const how = { name: "PBKDF2", hash: "SHA-256", salt: bytes(envelope.id), iterations: envelope.iterations };
  return crypto.subtle.deriveKey(how, material, { name: "AES-GCM", length: 256 }, false, ["encrypt", "decrypt"]);
}

async function decrypt(text) {
  const data = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  const plain = await crypto.subtle.decrypt({ name: "AES-GCM", iv: data.slice(0, NONCE_BYTES) }, key, data.slice(NONCE_BYTES));
  return JSON.parse(new TextDecoder().decode(plain));
}

async function encrypt(value) {
  const iv = crypto.getRandomValues(new Uint8Array(NONCE_BYTES));
  const data = await crypto.subtle.encrypt({ name: "AES-GCM", iv }, key, new TextEncoder().encode(JSON.stringify(value)));
  return btoa(Array.from([...iv, ...new Uint8Array(data)], (byte) => String.fromCharCode(byte)).join(""));
}

async function unlock(event) {
  event.preventDefault();
  if (!crypto.subtle) return void ($("refusal").textContent = "Open this page as a file, or over https.");
  if ($("open").disabled) return;
  $("open").disabled = true;
  try {
    key = await deriveKey($("passphrase").value);
    packet = await decrypt(envelope.data);
  } catch {
    $("open").disabled = false;
    return void ($("refusal").textContent = "That is not this packet's passphrase.");
  }
  items = packet.tasks.flatMap((task, taskIndex) => task.items.map((item, index) => ({ ...item, task, taskIndex, index })));
  marks = await storedMarks();
  for (let grade = packet.scale[0]; grade <= packet.scale[1]; grade++) {
    const button = Object.assign(document.createElement("button"), { textContent: grade, onclick: () => mark({ grade }) });
    $("grades").append(button);
  }
  $("worst").textContent = `${packet.scale[0]} is worst`;
  $("best").textContent = `${packet.scale[1]} is best`;
  $("lock").remove();
  $("desk").hidden = false;
  document.addEventListener("keydown", onKey);
  window.addEventListener("storage", followOtherTab);
  go(firstUngraded());
}

async function storedMarks() {
  try {
    return await decrypt(localStorage.getItem(storageName));
  } catch {
    return {};
  }
}

// Otherwise the next mark made here would erase those made there.
async function followOtherTab(event) {
  if (event.key !== storageName || !event.newValue) return;
  marks = await decrypt(event.newValue);
  $("comment").value = marks[items[position].code]?.comment ?? "";
  draw();
}

// Marks are stored encrypted, as a comment may quote its item.
function mark(change) {
  const code = items[position].code;
  marks[code] = { ...marks[code], ...change };
  saved = "";
  storing = storing
    .then(async () => localStorage.setItem(storageName, await encrypt(marks)))
    .catch(() => ($("forgetful").hidden = false));
  draw();
}

const isGraded = (item) => Number.isFinite(marks[item.code]?.grade);
const firstUngraded = () => items.findIndex((item) => !isGraded(item));

function go(target) {
  const taskBefore = items[position].task;
  position = Math.max(0, Math.min(items.length - 1, target));
  if (items[position].task.rubric !== taskBefore.rubric) $("how-to-grade").open = true;
  lastDigit = { text: "", time: 0 };
  $("comment").value = marks[items[position].code]?.comment ?? "";
  draw();
  // On a small screen the buttons lie below the text, so its start may have scrolled away.
  const start = $(items[position].task === taskBefore ? "item-heading" : "task-heading");
  if (start.getBoundingClientRect().top < 0) start.scrollIntoView();
}

function draw() {
  const item = items[position];
  const own = marks[item.code] ?? {};
  const graded = items.filter(isGraded).length;
  $("progress").textContent = `${packet.rater}: ${graded} of ${items.length} graded`;
  $("bar").value = graded / items.length;
  $("task-heading").textContent = `Question ${item.taskIndex + 1} of ${packet.tasks.length}`;
  $("prompt").textContent = item.task.prompt;
  $("rubric").textContent = item.task.rubric;
  $("how-to-grade").hidden = !item.task.rubric;
  $("item-heading").textContent = `Answer ${item.index + 1} of ${item.task.items.length}`;
  $("item").textContent = item.text;
  $("flaw").checked = Boolean(own.flaw);
  for (const button of $("grades").children) button.setAttribute("aria-pressed", Number(button.textContent) === own.grade);
  $("back").disabled = position === 0;
  $("next").disabled = position === items.length - 1;
  $("ungraded").disabled = graded === items.length;
  $("next").hidden = $("next").disabled && graded === items.length;
  $("finish").hidden = !$("next").hidden;
  const left = position === items.length - 1 ? `This is the last answer. Still to grade: ${items.length - graded}.` : "";
  $("notice").textContent = saved || (graded === items.length ? "All graded. Save your grades and send the file back." : left);
}

// 1 and then 0, typed quickly, make 10.
function typeDigit(digit, time) {
  const [low, high] = packet.scale;
  const joined = time - lastDigit.time < SECOND_DIGIT_WITHIN_MS ? lastDigit.text + digit : digit;
  const text = Number(joined) <= high ? joined : digit;
  lastDigit = { text, time };
  if (low <= Number(text) && Number(text) <= high) mark({ grade: Number(text) });
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target === $("comment")) return void (event.key === "Escape" && $("comment").blur());
  if (event.key === "Enter" && event.target.matches("nav button, #save")) return;
  if (/^\d$/.test(event.key)) return typeDigit(event.key, event.timeStamp);
  const action = {
    enter: () => go(position + 1),
    arrowright: () => go(position + 1),
    arrowleft: () => go(position - 1),
    backspace: () => mark({ grade: null }),
    f: () => mark({ flaw: !$("flaw").checked }),
    c: () => $("comment").focus(),
    s: save,
  }[event.key.toLowerCase()];
  if (action) {
    event.preventDefault();
    action();
  }
}

async function save() {
  const file = JSON.stringify({ ...envelope.returnAs, data: await encrypt(marks) });
  const name = `grades-${packet.rater.replace(/[^\p{L}\p{N}]+/gu, "-")}-${envelope.id.slice(0, 6)}${envelope.suffix}`;
  const href = URL.createObjectURL(new Blob([file], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  saved = `Saved ${items.filter(isGraded).length} of ${items.length} grades as ${name}. Send that file back.`;
  draw();
  $("notice").scrollIntoView({ block: "nearest" });
}

$("lock").onsubmit = unlock;
$("save").onclick = $("finish").onclick = save;
$("back").onclick = () => go(position - 1);
$("next").onclick = () => go(position + 1);
$("ungraded").onclick = () => go(firstUngraded());
$("flaw").onchange = () => mark({ flaw: $("flaw").checked });
$("comment").oninput = () => mark({ comment: $("comment").value });
// After a click, Enter should mean "next" and not "that button again".
document.addEventListener("click", (event) => event.detail && event.target.matches("button") && event.target.blur());
