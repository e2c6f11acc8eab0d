const PAUSE = 1200; // milliseconds, after which typing is a new step
const MOST_STEPS = 2000;

/** One history for typing, accepted suggestions and restored versions. A change is { start, removed, text }. */
export class History {
  done = [];
  undone = [];

  /** Changes of one `kind` that follow each other closely make one step. Without a kind, a change stands alone. */
  record(change, kind) {
    const last = this.done.at(-1);
    const previous = last?.changes.at(-1);
    const caret = previous && previous.start + previous.text.length;
    const touches = change.start <= caret && caret <= change.start + change.removed.length;
    const isSoon = kind === "composing" || Date.now() - last?.time < PAUSE;
    if (kind && last?.kind === kind && touches && isSoon && !this.undone.length) {
      last.changes.push(change);
      last.time = Date.now();
    } else if (this.done.push({ kind, time: Date.now(), changes: [change] }) > MOST_STEPS) {
      this.done.shift();
    }
    this.undone = [];
  }

  /** The changes to make, in order. */
  undo() {
    const changes = move(this.done, this.undone);
    return changes.map(({ start, removed, text }) => ({ start, removed: text, text: removed })).reverse();
  }

  redo() {
    return move(this.undone, this.done);
  }
}

function move(from, to) {
  if (!from.length) return [];
  to.push({ ...from.pop(), kind: null });
  return to.at(-1).changes;
}
