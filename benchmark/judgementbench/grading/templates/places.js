// The order of the screens: the start; for each task its question, its answers and their list; and the overview.
// A place is { screen, task, item }, by their indices. `item` is the answer that the controls act on, if any.
// It may also have:
// - `from`, the place from which a list or the overview was opened;
// - `passed`, the graded answers that the way here jumped over, so that Back retraces that way;
// - `isRereading`, if the rater stepped back to this answer and has not changed its grade.

const START = { screen: "start", task: 0, item: null };

class Places {
  constructor(tasks, isGraded) {
    this.tasks = tasks;
    this.isGraded = isGraded;
  }

  // The way on leads to what has no grade, so that a rater who types on overwrites none.
  after(place) {
    const { screen, task } = place;
    if (screen === "question") return this.firstGap(task);
    if (screen === "answer") return this.afterAnswer(place);
    const first = screen === "list" ? task + 1 : 0;
    const unfinished = this.tasks.findIndex(({ items }, index) => index >= first && !items.every(this.isGraded));
    if (unfinished < 0) return screen === "overview" ? null : this.overview(task);
    return screen === "overview" ? this.resume(unfinished) : this.question(unfinished);
  }

  afterAnswer({ task, item, passed = [], isRereading }) {
    const { items } = this.tasks[task];
    isRereading &&= this.isGraded(items[item]);
    const isPassed = (index) => this.isGraded(items[index]) && (!isRereading || passed.includes(index));
    const jumped = new Set(passed);
    let next = item + 1;
    while (next < items.length && isPassed(next)) jumped.add(next++);
    const place = next < items.length ? { ...this.answer(task, next), isRereading } : this.list(task);
    return { ...place, passed: [...jumped] };
  }

  before({ screen, task, item, from, passed = [] }) {
    if (from) return from;
    if (screen === "start") return null;
    if (screen === "overview") return this.list(task);
    if (screen === "question") return task > 0 ? this.list(task - 1) : START;
    let previous = (screen === "list" ? this.tasks[task].items.length : item) - 1;
    while (passed.includes(previous)) previous--;
    return previous < 0 ? this.question(task) : { ...this.answer(task, previous), passed, isRereading: true };
  }

  // Where there is most to do in a task.
  resume(task) {
    return this.tasks[task].items.some(this.isGraded) ? this.firstGap(task) : this.question(task);
  }

  firstGap(task) {
    const item = this.tasks[task].items.findIndex((each) => !this.isGraded(each));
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
