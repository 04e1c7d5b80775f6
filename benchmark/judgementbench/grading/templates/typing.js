// A grade that is being typed. It has no time limit, and is not recorded until the rater confirms it.

const isDigit = (character) => /^\p{Nd}$/u.test(character);

// The digit that a key stands for on any layout, or null.
function digitOf(event) {
  if (isDigit(event.key)) {
    // Unicode keeps each script's digits in a run of ten, from zero.
    let before = 0;
    while (isDigit(String.fromCodePoint(event.key.codePointAt(0) - before - 1))) before++;
    return String(before % 10);
  }
  // French and Czech keyboards have other characters on the digits' keys, unless Shift is held.
  const isPlain = !event.shiftKey && !event.getModifierState("AltGraph");
  return isPlain ? (event.code.match(/^Digit(\d)$/)?.[1] ?? null) : null;
}

class Typing {
  constructor([low, high]) {
    this.low = low;
    this.high = high;
    this.keys = [];
  }

  get isEmpty() {
    return this.keys.length === 0;
  }

  get asNumber() {
    return this.keys.map((key) => key.digit ?? key.character).join("").trim();
  }

  // In case it turns out to be the start of a comment.
  get asProse() {
    return this.keys.map((key) => key.character).join("");
  }

  get grade() {
    return this.gradeOf(this.asNumber);
  }

  gradeOf(typed) {
    const text = typed.normalize("NFKC").replace(/[,\u066b]/, ".");
    const isOnScale = /^\d+(\.\d{1,2})?$/.test(text) && this.low <= Number(text) && Number(text) <= this.high;
    return isOnScale ? Number(text) : null;
  }

  // On a Russian or French layout, the keys where one expects a point or a comma give something else.
  decimalPointOf(event) {
    const followsDigit = Boolean(this.keys.at(-1)?.digit);
    return followsDigit && !event.shiftKey && ["Period", "Comma"].includes(event.code) ? "." : null;
  }

  add(character, digit) {
    this.keys.push({ character, digit });
  }

  backspace() {
    this.keys.pop();
  }

  clear() {
    this.keys = [];
  }
}
