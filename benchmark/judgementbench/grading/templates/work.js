// A rater's grades, flaw marks and comments, as edits: { code, column, value, time }. A null value is a removal.
// Of two edits of one value the later counts, here and in `jb import`.

const keyOf = ({ code, column }) => `${code} ${column}`;
const byKey = (edits) => new Map(edits.map((edit) => [keyOf(edit), edit]));
const lastTime = (edits) => edits.reduce((latest, edit) => Math.max(latest, edit.time), 0);

class Work {
  constructor({ saved = [], unsaved = [], file = null, hasSeenFile = false, savedAt = 0 } = {}) {
    // Edits that are in some save. A change that is taken back before the next save leaves no trace, so it cannot
    // overrule what was done on another device.
    this.saved = byKey(saved);
    this.unsaved = byKey(unsaved);
    // The name of a save that holds all of `saved`, if any one does.
    this.file = file;
    // No browser tells a page whether a download arrived, so only the rater can, or loading the file.
    this.hasSeenFile = hasSeenFile;
    this.savedAt = savedAt;
  }

  toJSON() {
    return { ...this, saved: [...this.saved.values()], unsaved: [...this.unsaved.values()] };
  }

  get edits() {
    return [...new Map([...this.saved, ...this.unsaved]).values()];
  }

  get needsSaving() {
    return this.unsaved.size > 0 || (this.saved.size > 0 && !this.file);
  }

  get isFileInDoubt() {
    return Boolean(this.file) && !this.hasSeenFile && !this.needsSaving;
  }

  get(code, column) {
    const key = keyOf({ code, column });
    return (this.unsaved.get(key) ?? this.saved.get(key))?.value ?? null;
  }

  set(code, column, value) {
    // In microseconds. It follows every known edit, even from a clock that runs ahead, and two devices do not tie.
    const time = Math.max(Date.now() * 1000, lastTime(this.edits)) + 1 + Math.floor(Math.random() * 1000);
    const key = keyOf({ code, column });
    if (value === (this.saved.get(key)?.value ?? null)) this.unsaved.delete(key);
    else this.unsaved.set(key, { code, column, value, time });
  }

  // Gives what to write to the file. Each save is at least a second after any known one, so its name is new.
  save(nameFor) {
    const [edits, savedAt] = [this.edits, Math.max(Date.now(), this.savedAt + 1000)];
    Object.assign(this, { saved: byKey(edits), unsaved: new Map(), file: nameFor(savedAt), hasSeenFile: false, savedAt });
    return { edits, savedAt };
  }

  // Takes in a save's edits, and gives those that changed a value.
  merge({ edits, savedAt }, file) {
    this.savedAt = Math.max(this.savedAt, savedAt);
    const before = edits.map((edit) => this.get(edit.code, edit.column));
    const newer = edits.filter((edit) => edit.time > (this.saved.get(keyOf(edit))?.time ?? 0));
    for (const edit of newer) {
      const own = this.unsaved.get(keyOf(edit));
      this.saved.set(keyOf(edit), edit);
      if (own?.time <= edit.time) this.unsaved.delete(keyOf(edit));
    }
    const inFile = byKey(edits);
    const holdsAll = [...this.saved].every(([key, edit]) => inFile.get(key)?.time === edit.time);
    if (holdsAll) Object.assign(this, { file, hasSeenFile: true });
    else if (newer.length) this.file = null;
    return edits.filter((edit, index) => this.get(edit.code, edit.column) !== before[index]);
  }
}
