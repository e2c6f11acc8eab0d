import { byId, counted, make } from "../dom.js";

const WORDS_A_TOKEN = 0.78;
const MOST_WORDS = 20;

/** The words and the length that the writer asks for. A change sends a "change" event. */
export class Steering extends EventTarget {
  kept = [];
  offered = [];
  length = null; // in tokens; null leaves it to the span

  constructor() {
    super();
    const input = byId("new-word");
    input.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || event.isComposing || !input.value.trim()) return;
      this.takeTyped();
      this.#changed();
    });
    byId("length").addEventListener("input", ({ target }) => this.#setLength(target.valueAsNumber));
    byId("length").addEventListener("change", () => this.#changed());
    byId("auto-length").addEventListener("click", () => {
      byId("length").focus();
      this.#setLength(null);
      this.#changed();
    });
    this.#setLength(null);
  }

  /** A word that was typed and never entered counts too. */
  takeTyped() {
    const typed = byId("new-word").value.split(/(?<!\d),|,(?!\d)/).map((word) => word.trim().toWellFormed());
    byId("new-word").value = "";
    this.keep([...this.kept, ...typed.filter(Boolean)]);
  }

  keep(words) {
    this.kept = [...new Set(words)].slice(0, MOST_WORDS);
    this.#draw();
  }

  /** What the model found in the span. */
  offer(words, length) {
    this.offered = words;
    if (this.length === null && length) byId("length").value = length;
    this.#draw();
  }

  reset() {
    this.offered = [];
    this.keep([]);
  }

  chip(word) {
    const ariaPressed = String(this.kept.includes(word));
    const title = this.kept.includes(word) ? "Drop this word" : "Keep this word";
    const onclick = (event) => {
      const hadFocus = byId("words").contains(event.target);
      event.stopPropagation();
      this.keep(this.kept.includes(word) ? this.kept.filter((own) => own !== word) : [...this.kept, word]);
      if (hadFocus) ([...byId("words").children].find((own) => own.textContent === word) ?? byId("new-word")).focus();
      this.#changed();
    };
    return make("button", { className: "chip", ariaPressed, title, onclick }, word);
  }

  #draw() {
    byId("words").replaceChildren(...[...new Set([...this.offered, ...this.kept])].map((word) => this.chip(word)));
  }

  #setLength(tokens) {
    this.length = tokens;
    const shown = tokens ? `about ${counted(Math.round(tokens * WORDS_A_TOKEN), "word")}` : "as the place suggests";
    byId("length-shown").value = byId("length").ariaValueText = shown;
    byId("auto-length").hidden = !tokens;
  }

  #changed() {
    this.dispatchEvent(new Event("change"));
  }
}
