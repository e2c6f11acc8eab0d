import { work } from "../api.js";
import { byId, hasCommandKey, say } from "../dom.js";
import { FillList } from "./fills.js";
import { Steering } from "./steering.js";
import { excerpt } from "./text.js";

const CONTEXT = 3000; // characters that the model is sent from each side
const NEAR = 300; // an edit this close to the place makes its suggestions stale
const LONGEST_SPAN = 1200;
const WORDS_OF_A_LIKE = 2; // more seldom leave room for sense

/** Asks for suggestions at one place, which it follows through edits elsewhere. */
export class Suggestions {
  #place = null; // { start, end, continues }
  #like = "";
  #request = null;

  constructor(editor) {
    this.editor = editor;
    this.steering = new Steering();
    this.list = new FillList({
      preview: (fill) => this.#preview(fill),
      accept: (fill) => this.#accept(fill),
      more: (fill) => this.#more(fill),
      chip: (word) => this.steering.chip(word),
    });
    this.steering.addEventListener("change", () => this.#place && this.#ask());
    byId("suggest").addEventListener("click", () => this.#begin(false));
    byId("continue").addEventListener("click", () => this.#begin(true));
    editor.addEventListener("change", ({ detail }) => this.#follow(detail));
    editor.addEventListener("composing", () => this.#place && this.#end());
    editor.addEventListener("select", () => this.#label());
    // Only once the click is over, or the text would move under it.
    editor.root.addEventListener("click", () => this.#preview(null));
    editor.root.addEventListener("keydown", () => this.#preview(null));
    addEventListener("keydown", (event) => this.#onKey(event), { capture: true });
  }

  #onKey(event) {
    if (document.querySelector("dialog[open], :popover-open") || event.isComposing) return;
    const isLetter = event.key?.length === 1 && !hasCommandKey(event) && event.target.matches("#fills, #fills li");
    if (isLetter && !(this.list.current && event.key.toLowerCase() === "m")) {
      const { end } = this.#place ?? this.editor.selection; // the writer has gone on writing
      this.#end();
      return this.editor.select(end);
    }
    if (event.key === "Enter" && hasCommandKey(event)) {
      this.#begin(event.shiftKey);
    } else if (event.key === "Escape" && (this.#place || byId("panel").contains(event.target))) {
      const { start, end } = this.editor.selection;
      this.#end();
      this.editor.select(start, end);
    } else {
      return;
    }
    event.preventDefault();
    event.stopPropagation();
  }

  #label() {
    const { start, end } = this.editor.selection;
    const isAgain = this.#place && !this.#place.continues && start === this.#place.start && end === this.#place.end;
    const label = isAgain ? "Suggest again" : start < end ? "Rewrite selection" : "Fill in here";
    if (byId("suggest").textContent !== label) byId("suggest").textContent = label;
  }

  #begin(continues) {
    const { selection, text } = this.editor;
    const place = { start: continues ? selection.end : selection.start, end: selection.end, continues };
    // A click on a paragraph selects its line break too, which a suggestion must not take away.
    while (place.start < place.end && text[place.end - 1] === "\n") place.end--;
    while (place.start < place.end && text[place.start] === "\n") place.start++;
    if (!(text.slice(0, place.start) + (continues ? "" : text.slice(place.end))).trim()) {
      return say(byId("progress"), "Suggestions need some text beside them. Write a few words first.", "error");
    }
    if (place.end - place.start > LONGEST_SPAN) {
      return say(byId("progress"), "That is too much to rewrite at once. Select a sentence or two.", "error");
    }
    if (this.#place && (place.start !== this.#place.start || place.end !== this.#place.end)) this.steering.reset();
    this.#place = place;
    this.#like = "";
    this.list.root.focus();
    this.editor.mark(place);
    this.#label();
    this.#ask();
  }

  #more(fill) {
    this.#like = fill.text;
    this.steering.keep(fill.words.slice(0, Math.max(this.steering.kept.length, WORDS_OF_A_LIKE)));
    this.#ask();
  }

  async #ask() {
    this.#request?.abort();
    const { signal } = (this.#request = new AbortController());
    const { steering, editor } = this;
    const { start, end, continues } = this.#place;
    steering.takeTyped();
    const span = editor.text.slice(start, end);
    const order = {
      left: excerpt(editor.text, start - CONTEXT, start),
      right: continues ? "" : excerpt(editor.text, end, end + CONTEXT),
      span,
      like: this.#like || (steering.kept.some((word) => steering.offered.includes(word)) ? span : ""),
      words: steering.kept,
      length: steering.length,
      seed: crypto.getRandomValues(new Uint32Array(1))[0],
    };
    this.list.clear();
    say(byId("progress"), "Writing", "working");
    try {
      for await (const { status, offered, length, fills } of work("/suggestions", order, signal)) {
        if (status !== undefined) say(byId("progress"), status || "Writing", "working");
        if (offered) steering.offer(offered, length);
        if (fills) this.list.show(fills);
      }
      if (!signal.aborted) say(byId("progress"), "↑ ↓ to try each, Enter to accept, Esc to leave");
    } catch (error) {
      say(byId("progress"), error.message, "error");
    }
  }

  /** A continuation didn't see what follows it, and may need a space before that. */
  #fitted(fill) {
    const following = this.editor.text[this.#place.end] ?? " ";
    return fill.text + (this.#place.continues && /\S/.test(following) && /\S$/.test(fill.text) ? " " : "");
  }

  #preview(fill) {
    const isWriting = document.activeElement === this.editor.root;
    this.editor.sheet.preview(fill && this.#place && !isWriting ? this.#fitted(fill) : null);
  }

  #accept(fill) {
    const { start, end } = this.#place;
    const text = this.#fitted(fill);
    this.#end();
    this.editor.replace(start, end, text);
  }

  #end(message = "") {
    this.#request?.abort();
    this.#place = null;
    this.list.clear();
    this.steering.reset();
    this.editor.mark(null);
    this.#label();
    say(byId("progress"), message);
  }

  #follow({ start, end, text }) {
    const place = this.#place;
    if (!place) return;
    const [from, to] = end <= place.start ? [start + text.length, place.start + text.length - (end - start)] : [place.end, start];
    const between = this.editor.text.slice(from, Math.max(from, to));
    if (between.length < NEAR || !between.includes("\n")) {
      this.#end("The text there has changed, so its suggestions were put away.");
    } else if (end <= place.start) {
      [place.start, place.end] = [to, to + place.end - place.start];
    }
  }
}
