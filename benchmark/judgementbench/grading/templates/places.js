// The order of the screens: the start; for each task its question, its answers and their list; and the overview.
// A place is { screen, task, item }, by their indices. `item` is the answer that the controls act on, if any.

const START = { screen: "start", task: 0, item: null };

class Places {
  constructor(tasks, isGraded) {
    this.tasks = tasks;
    this.isGraded = isGraded;
  }

  // The way on leads to what has no grade, so that a rater who types on overwrites none.
  after({ screen, task, item }) {
    if (screen === "question") return this.firstGap(task);
    if (screen === "answer") return this.firstGap(task, item + 1);
    const from = screen === "list" ? task + 1 : 0;
    const unfinished = this.tasks.findIndex(({ items }, index) => index >= from && !items.every(this.isGraded));
    if (unfinished < 0) return screen === "overview" ? null : this.overview(task);
    return screen === "overview" ? this.resume(unfinished) : this.question(unfinished);
  }

  // For a rater who has gone back, and reads on through answers that have grades.
  neighbour({ task, item }) {
    return this.tasks[task].items[item + 1] ? this.answer(task, item + 1) : this.list(task);
  }

  before({ screen, task, item, from }) {
    if (screen === "question") return task > 0 ? this.list(task - 1) : START;
    if (screen === "answer") return item > 0 ? this.answer(task, item - 1) : this.question(task);
    if (screen === "list") return from ?? this.answer(task, this.tasks[task].items.length - 1);
    return screen === "overview" ? (from ?? this.list(task)) : null;
  }

  // Where there is most to do in a task.
  resume(task) {
    return this.tasks[task].items.some(this.isGraded) ? this.firstGap(task) : this.question(task);
  }

  firstGap(task, from = 0) {
    const item = this.tasks[task].items.findIndex((each, index) => index >= from && !this.isGraded(each));
    return item < 0 ? this.list(task) : this.answer(task, item);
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
