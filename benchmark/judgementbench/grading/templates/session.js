// The state of an open packet, and all that a rater can do to it.

const COLUMN_NAMES = { grade: "grade", flaw: "flaw mark", comment: "comment" };

class Session {
  constructor(envelope, cipher, packet) {
    this.packet = packet;
    this.items = packet.tasks.flatMap((task) => task.items);
    this.store = new BrowserStore(envelope.id, cipher, () => this.warnNotKept());
    this.saves = new Saves(envelope, cipher, packet.rater);
    this.places = new Places(packet.tasks, this.isGraded);
    this.typing = new Typing(packet.scale);
    this.work = new Work();
    this.place = START;
    // The indices of the answers on the screen. They keep their order after an edit, so that none moves under a finger.
    this.shown = [];
    this.isBestFirst = true;
    this.isKept = true;
    // For undo: { task, item, column, value }, with the value from before each change.
    this.history = [];
    this.isAmidComment = false;
    // If a letter started the comment: { comment, keys, before }, the comment and the number being typed as they were,
    // and the text that the two made before that letter.
    this.commentStart = null;
    // What may have been meant as the grade: a number that ran into the comment, or a new comment that is only a number.
    this.numberInComment = null;
    this.isCommentNew = false;
    this.message = null;
  }

  isGraded = (item) => this.work.get(item.code, "grade") !== null;

  get task() {
    return this.packet.tasks[this.place.task];
  }

  get item() {
    return this.task.items[this.place.item];
  }

  get couldLoseWork() {
    return this.work.needsSaving || this.work.isFileInDoubt || !this.typing.isEmpty;
  }

  get nextPlace() {
    // A grade that is being typed is recorded on leaving.
    return this.places.after(this.typing.isEmpty ? this.place : { ...this.place, isRereading: false });
  }

  get scaleInWords() {
    const decimals = /\d\D\d{3}/.test(this.typing.asNumber) ? ", with at most two decimals" : "";
    return `a grade from ${this.packet.scale.join(" to ")}${decimals}`;
  }

  value(column) {
    return this.item ? this.work.get(this.item.code, column) : null;
  }

  say(text) {
    this.message = { text };
  }

  refuse(text) {
    this.message = { text, isProblem: true };
  }

  warnNotKept() {
    this.isKept = false;
    draw(this);
  }

  resume() {
    const place = this.store.readPlace() ?? START;
    this.go(place);
    if (place.screen !== "start") this.say("You are back where you left off.");
  }

  async readStoredWork() {
    const stored = await this.store.readWork();
    // What a full store still holds is older than what is here.
    if (stored && this.isKept) this.work = stored;
  }

  // Changing values

  change(column, value) {
    if (value === this.value(column)) return;
    const { task, item } = this.place;
    // Undo takes back all that was typed in one visit to the comment.
    const isNewChange = !this.isAmidComment || column !== "comment";
    if (isNewChange) this.history.push({ task, item, column, value: this.value(column) });
    // A visit that ends as it began leaves nothing to undo.
    const isTakenBack = !isNewChange && this.history.at(-1)?.value === value;
    if (isTakenBack) this.history.pop();
    this.isAmidComment = column === "comment" && !isTakenBack;
    this.write(column, value);
  }

  write(column, value) {
    this.work.set(this.item.code, column, value);
    this.store.writeWork(this.work);
  }

  setGrade(grade) {
    const before = this.value("grade");
    const was = before === null || before === grade ? "" : ` It was ${before}.`;
    this.typing.clear();
    this.forgetNumberInComment();
    this.place = { ...this.place, isRereading: false };
    this.store.writePlace(this.place);
    this.change("grade", grade);
    this.say(`Answer ${this.place.item + 1}: ${grade === null ? "no grade." : `${grade} recorded.`}${was}`);
  }

  // Records what is being typed, if anything. False if that was refused, so that the page stays where it is.
  confirmTyping() {
    if (this.typing.isEmpty) return true;
    const { grade, asNumber } = this.typing;
    if (grade === null) this.refuse(`Not recorded: ${asNumber.slice(0, 12)} is not ${this.scaleInWords}.`);
    else this.setGrade(grade);
    this.typing.clear();
    return grade !== null;
  }

  setComment(text) {
    this.change("comment", text.trim() || null);
    this.isCommentNew = true;
  }

  forgetNumberInComment() {
    this.numberInComment = null;
    this.isCommentNew = false;
  }

  // Whether the rater may leave the answer. A number in the comment that is not the grade stops them once.
  confirmAnswer() {
    if (!this.confirmTyping()) return false;
    const [grade, comment] = [this.value("grade"), this.value("comment") ?? ""];
    const number = this.numberInComment ?? (this.isCommentNew ? this.typing.gradeOf(comment) : null);
    this.forgetNumberInComment();
    if (number === null || number === grade) return true;
    this.refuse(`${number} is in the comment. Give a grade, or go on with ${grade ?? "no grade"}.`);
    return false;
  }

  // So that close answers can be ordered by touch.
  toggleHalf() {
    const grade = this.value("grade");
    this.setGrade(Math.floor(grade) + (grade % 1 === 0.5 ? 0 : 0.5));
  }

  toggleFlaw() {
    if (!this.item || !this.confirmTyping()) return;
    this.change("flaw", this.value("flaw") ? null : true);
    const done = this.value("flaw") ? "marked as severely flawed" : "flaw mark taken off";
    this.say(`Answer ${this.place.item + 1}: ${done}.`);
  }

  undo() {
    this.isAmidComment = false;
    if (!this.typing.isEmpty) return this.typing.clear();
    if (!this.history.length) return this.say("There is nothing to undo.");
    const { task, item, column, value } = this.history.pop();
    this.forgetNumberInComment();
    if (this.place.screen === "list" && this.place.task === task) this.chooseAndShow(item);
    else this.go(this.places.answer(task, item));
    this.write(column, value);
    this.say(`Undid the last change to the ${COLUMN_NAMES[column]} of answer ${item + 1}.`);
  }

  // Moving

  go(place) {
    const hasSeenQuestion = place.task === this.place.task && !$("question").hidden;
    this.place = place;
    this.isAmidComment = false;
    this.forgetNumberInComment();
    this.shown = { list: this.order(), answer: [place.item] }[place.screen] ?? [];
    this.store.writePlace(place);
    drawPlace(this);
    draw(this);
    $("reading").scrollTop = 0;
    if (this.shown.length && (hasSeenQuestion || !isInView(cardOf(this.shown[0])))) $("answers").scrollIntoView();
    if (place.screen === "list" && this.item) cardOf(place.item).scrollIntoView({ block: "nearest" });
  }

  leaveFor(place) {
    if (!place) return;
    this.message = null;
    if (!this.confirmAnswer()) return;
    // On the next answer, the message confirms the grade just typed. Other screens have more to say.
    if (place.screen !== "answer") this.message = null;
    this.go(place);
  }

  // The list

  order() {
    const indices = this.task.items.map((_, index) => index);
    const gradeAt = (index) => this.work.get(this.task.items[index].code, "grade") ?? -1;
    return this.isBestFirst ? indices.sort((a, b) => gradeAt(b) - gradeAt(a)) : indices;
  }

  sort(isBestFirst) {
    this.isBestFirst = isBestFirst;
    this.leaveFor({ ...this.place, item: null });
  }

  choose(item) {
    if (item === this.place.item) return;
    this.message = null;
    // An answer that is scrolled away cannot stay chosen.
    if (item === null) this.forgetNumberInComment();
    if (!this.confirmAnswer()) return;
    this.place = { ...this.place, item };
    this.isAmidComment = false;
    this.store.writePlace(this.place);
  }

  // A grade meant for the answer being read must not go to one that has been scrolled away.
  get isChoiceOutOfSight() {
    return this.place.screen === "list" && Boolean(this.item) && !isInView(cardOf(this.place.item));
  }

  dropChoice() {
    this.typing.clear();
    this.choose(null);
    this.refuse("Not recorded. Choose an answer first.");
  }

  chooseAndShow(item) {
    this.choose(item);
    draw(this);
    cardOf(this.place.item).scrollIntoView({ block: "nearest" });
  }

  chooseNeighbour(step) {
    const neighbour = this.shown[this.shown.indexOf(this.place.item) + step] ?? this.place.item;
    this.chooseAndShow(this.item ? neighbour : (this.shown.find((index) => isInView(cardOf(index))) ?? this.shown[0]));
  }

  // Saves

  async save() {
    if (!this.confirmTyping()) return;
    if (!this.work.edits.length) return this.say("There is nothing to save yet.");
    const content = this.work.save((time) => this.saves.nameFor(time));
    this.store.writeWork(this.work);
    this.message = null;
    await this.saves.download(this.work.file, { ...content, place: this.place });
  }

  confirmFile() {
    this.work.hasSeenFile = true;
    this.store.writeWork(this.work);
  }

  async load(files) {
    let saves;
    try {
      saves = await Promise.all(files.map((file) => this.saves.read(file)));
    } catch (error) {
      return this.refuse(`${error.message} Nothing was loaded.`);
    }
    const changed = new Set();
    let place = this.place;
    for (const save of saves.sort((a, b) => a.savedAt - b.savedAt)) {
      const changes = this.work.merge(save, save.name);
      for (const edit of changes) changed.add(edit.code);
      if (changes.length) place = save.place;
    }
    this.store.writeWork(this.work);
    if (!changed.size) return this.say("Nothing in it is newer than the work here.");
    this.history = [];
    this.go(place);
    this.say(`Loaded your work on ${counted(changed.size, "answer")}.`);
  }
}
