// The order of the screens: the start; for each task its question, its answers and their list; and the overview.
// A place is { screen, task, item }, by their indices. `item` is the answer that the controls act on, if any.

const START = { screen: "start", task: 0, item: null };

class Places {
  constructor(tasks, isGraded) {
    this.tasks = tasks;
    this.isGraded = isGraded;
  }

  after({ screen, task, item }) {
    if (screen === "start") return this.question(0);
    if (screen === "question") return this.answer(task, this.firstUngraded(task) ?? 0);
    if (screen === "answer") return this.tasks[task].items[item + 1] ? this.answer(task, item + 1) : this.list(task);
    if (screen === "list") return task + 1 < this.tasks.length ? this.question(task + 1) : this.overview(task);
    const unfinished = this.tasks.findIndex((_, index) => this.firstUngraded(index) !== null);
    return unfinished < 0 ? null : this.resume(unfinished);
  }

  before({ screen, task, item, from }) {
    if (screen === "question") return task > 0 ? this.list(task - 1) : START;
    if (screen === "answer") return item > 0 ? this.answer(task, item - 1) : this.question(task);
    if (screen === "list") return from ?? this.answer(task, this.tasks[task].items.length - 1);
    return screen === "overview" ? (from ?? this.list(task)) : null;
  }

  // Where there is most to do in a task.
  resume(task) {
    if (!this.tasks[task].items.some(this.isGraded)) return this.question(task);
    const item = this.firstUngraded(task);
    return item === null ? this.list(task) : this.answer(task, item);
  }

  firstUngraded(task) {
    const index = this.tasks[task].items.findIndex((item) => !this.isGraded(item));
    return index < 0 ? null : index;
  }

  question(task) {
    return { screen: "question", task, item: null };
  }

  answer(task, item) {
    return { screen: "answer", task, item };
  }

  // No answer is chosen at first, so a rater who types on without looking changes none.
  list(task, from) {
    return { screen: "list", task, item: null, from };
  }

  overview(task, from) {
    return { screen: "overview", task, item: null, from };
  }
}
