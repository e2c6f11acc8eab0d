import { hasCommandKey } from "../dom.js";
import { History } from "./history.js";
import { Sheet } from "./sheet.js";
import { difference, plain } from "./text.js";

/**
 * Plain-text editing. The browser types within a line, which keeps its spelling checker and input methods working.
 * Every other edit is made here. Each change sends a "change" event whose detail is { start, end, text }.
 */
export class Editor extends EventTarget {
  history = new History();
  #selection = { start: 0, end: 0 };
  #typedLine = null;

  constructor(root, text) {
    super();
    this.root = root;
    this.sheet = new Sheet(root, text);
    root.contentEditable = "true";
    root.addEventListener("beforeinput", (event) => this.#beforeInput(event));
    root.addEventListener("input", (event) => this.#readBack(event));
    root.addEventListener("compositionstart", () => this.#beforeComposing());
    root.addEventListener("keydown", (event) => this.#onKey(event));
    root.addEventListener("copy", (event) => this.#copy(event));
    root.addEventListener("cut", (event) => this.#copy(event));
    root.addEventListener("paste", (event) => this.#paste(event));
    root.addEventListener("dragstart", (event) => event.preventDefault());
    document.addEventListener("selectionchange", () => this.dispatchEvent(new Event("select")));
    root.addEventListener("blur", () => this.selection);
  }

  get text() {
    return this.sheet.text;
  }

  /** The last that the editor had, while the focus is elsewhere. */
  get selection() {
    const range = getSelection().rangeCount && getSelection().getRangeAt(0);
    if (range && this.root.contains(range.commonAncestorContainer)) this.#selection = this.#offsets(range);
    return this.#selection;
  }

  select(start, end = start) {
    this.root.focus({ preventScroll: true });
    this.#restore({ start, end });
    const caret = this.sheet.rangeOf(end, end).getClientRects()[0];
    this.sheet.reveal(caret ?? this.sheet.elements[this.sheet.lineAt(end)].getBoundingClientRect());
  }

  /** As one step of the history, or with a `kind`, as part of one. */
  replace(start, end, text, kind = null) {
    text = plain(text);
    if (start === end && !text) return;
    this.#record(start, end, text, kind, false);
    this.select(start + text.length);
  }

  /** Change as little as it takes, and leave the focus where it is. */
  become(whole) {
    const { start, end, text } = difference(this.text, whole);
    const moved = (at) => (at <= start ? at : Math.max(at, end) + whole.length - this.text.length);
    const selection = { start: moved(this.selection.start), end: moved(this.selection.end) };
    if (whole !== this.text) this.#record(start, end, text, null, false);
    this.#restore(selection);
    return start;
  }

  undo() {
    this.#replay(this.history.undo());
  }

  redo() {
    this.#replay(this.history.redo());
  }

  /** Mark a range as the place of suggestions; with none, take the mark away. */
  mark(range) {
    const selection = this.selection;
    if (range) this.sheet.mark(range.start, range.end);
    else this.sheet.unmark();
    this.#restore(selection);
    this.dispatchEvent(new Event("redraw"));
  }

  #restore({ start, end }) {
    this.#selection = { start, end };
    if (document.activeElement === this.root) {
      getSelection().setBaseAndExtent(...this.sheet.pointAt(start), ...this.sheet.pointAt(end));
    } else if (this.root.contains(getSelection().anchorNode)) {
      getSelection().removeAllRanges();
    }
  }

  #offsets(range) {
    return {
      start: this.sheet.offsetOf(range.startContainer, range.startOffset),
      end: this.sheet.offsetOf(range.endContainer, range.endOffset),
    };
  }

  #record(start, end, text, kind, isShown) {
    // A copy, since a slice would keep the whole of this text alive.
    this.history.record({ start, removed: structuredClone(this.text.slice(start, end)), text }, kind);
    this.#apply(start, end, text, isShown);
  }

  #apply(start, end, text, isShown = false) {
    this.sheet.splice(start, end, text, isShown);
    this.#selection = { start: start + text.length, end: start + text.length };
    this.dispatchEvent(new CustomEvent("change", { detail: { start, end, text } }));
  }

  #replay(changes) {
    for (const { start, removed, text } of changes) this.#apply(start, start + removed.length, text);
    const last = changes.at(-1);
    if (last) this.select(last.start + (changes.length > 1 ? last.text.length : 0), last.start + last.text.length);
  }

  #beforeInput(event) {
    const type = event.inputType;
    const [range] = event.getTargetRanges();
    const { start, end } = range ? this.#offsets(range) : this.selection;
    const line = this.sheet.lineAt(start);
    const text = event.data ?? event.dataTransfer?.getData("text/plain") ?? "";
    const isTyping = type === "insertText" && start === end && !/[\r\n]/.test(text) && !this.sheet.isMarked(line);
    this.#typedLine = null;
    if (isTyping || !event.cancelable) {
      if (line === this.sheet.lineAt(end)) this.#typedLine = line;
      return;
    }
    event.preventDefault();
    if (document.activeElement !== this.root && type.startsWith("history")) return; // meant for another field
    if (type === "historyUndo") this.undo();
    else if (type === "historyRedo") this.redo();
    else if (type === "insertParagraph" || type === "insertLineBreak") this.replace(start, end, "\n", "typing");
    else if (type.startsWith("delete")) this.replace(start, end, "", "deleting");
    else if (text) this.replace(start, end, text, type === "insertText" ? "typing" : null);
  }

  #readBack(event) {
    const { sheet } = this;
    const line = this.#typedLine;
    const typed = sheet.typedIn(line);
    this.#typedLine = null;
    if (typed !== null && typed === plain(typed) && !typed.includes("\n")) {
      const from = sheet.startOf(line);
      const { start, end, text } = difference(sheet.lines[line], typed, Math.max(this.selection.end - from, 0));
      const kind = event.isComposing ? "composing" : "typing";
      if (text || start < end) this.#record(from + start, from + end, structuredClone(text), kind, true);
      return;
    }
    // An extension, say, has changed the page in a way of its own.
    const whole = plain(sheet.shown());
    const { start, end, text } = difference(this.text, whole);
    const caret = this.#selection;
    sheet.reset(this.text);
    this.#restore(caret);
    this.replace(start, end, text);
  }

  /** Nothing may be redrawn while an input method is at work, so what would need that is done first. */
  #beforeComposing() {
    const { start, end } = this.selection;
    if (this.sheet.lineAt(start) !== this.sheet.lineAt(end)) this.replace(start, end, "", "composing");
    this.dispatchEvent(new Event("composing"));
  }

  #onKey(event) {
    const key = /^[a-z]$/i.test(event.key) ? event.key.toLowerCase() : event.code.replace("Key", "").toLowerCase();
    if (!hasCommandKey(event) || !["z", "y"].includes(key)) return;
    event.preventDefault();
    if (key === "z" && !event.shiftKey) this.undo();
    else this.redo();
  }

  #copy(event) {
    const { start, end } = this.selection;
    if (start === end) return;
    event.preventDefault();
    event.clipboardData.setData("text/plain", this.text.slice(start, end));
    if (event.type === "cut") this.replace(start, end, "");
  }

  #paste(event) {
    const { start, end } = this.selection;
    const text = event.clipboardData.getData("text/plain");
    event.preventDefault();
    if (text) this.replace(start, end, text);
  }
}
