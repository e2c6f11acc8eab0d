import { work } from "../api.js";
import { byId } from "../dom.js";
import { showBanner } from "./banners.js";
import { excerpt } from "./text.js";

const LEVELS = [["surprising", 11], ["unusual", 7], [null, 1.2], ["expected", -1]]; // a word's least surprisal, in nats
const CONTEXT = 500; // characters
const STRETCH = 1200; // read at once
const QUIET = 500; // milliseconds
const MOST_REMEMBERED = 20_000;

/** Tints the words that can be seen, as highlights, which leave the editor's elements alone. */
export class Tints {
  #words = new Map(); // by a piece's text and what precedes it
  #request = null;
  #timer = null;
  #isOn = false;

  constructor(editor) {
    this.editor = editor;
    byId("tint").hidden = !CSS.highlights;
    byId("tint").addEventListener("click", () => this.#turn(!this.#isOn));
    for (const type of ["change", "redraw"]) editor.addEventListener(type, () => this.#soon());
    byId("sheet").addEventListener("scroll", () => this.#soon(), { passive: true });
    addEventListener("resize", () => this.#soon());
  }

  #turn(isOn) {
    this.#isOn = isOn;
    byId("tint").ariaPressed = String(isOn);
    byId("tint-key").hidden = !isOn;
    this.#request?.abort();
    CSS.highlights.clear();
    if (isOn) this.#fetch();
  }

  #soon() {
    if (!this.#isOn) return;
    this.#request?.abort();
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#isOn && this.#fetch(), QUIET);
  }

  /** The lines in view, with long ones in parts. */
  #pieces() {
    const { sheet, text } = this.editor;
    const [first, last] = sheet.visibleLines();
    const frame = byId("sheet").getBoundingClientRect();
    const pieces = [];
    for (let line = first; line <= last; line++) {
      const isLong = sheet.lines[line].length > STRETCH;
      for (const found of sheet.lines[line].matchAll(new RegExp(`.{1,${STRETCH}}(?=\\s|$)|.{1,${STRETCH}}`, "gsu"))) {
        const start = sheet.startOf(line) + found.index;
        const end = start + found[0].length;
        const box = isLong ? sheet.rangeOf(start, end).getBoundingClientRect() : frame;
        if (box.bottom >= frame.top && box.top <= frame.bottom) {
          pieces.push({ start, end, key: structuredClone(text.slice(Math.max(start - 80, 0), end)) });
        }
      }
    }
    return pieces;
  }

  async #fetch() {
    const { signal } = (this.#request = new AbortController());
    const pieces = this.#pieces();
    if (this.#words.size > MOST_REMEMBERED) this.#words.clear();
    try {
      while (!signal.aborted) {
        this.#paint(pieces);
        const unread = pieces.filter(({ key }) => !this.#words.has(key));
        if (!unread.length) return;
        await this.#read(unread.filter(({ start }) => start - unread[0].start < STRETCH), signal);
      }
    } catch (error) {
      if (error.status === 429) return this.#soon();
      this.#turn(false);
      showBanner("failure", error.message);
    }
  }

  async #read(pieces, signal) {
    const [from, to] = [pieces[0].start, pieces.at(-1).end];
    const before = excerpt(this.editor.text, from - CONTEXT, from);
    // A hard-wrapped line's break is a space to a reader, and is as long.
    const whole = (before + this.editor.text.slice(from, to)).replace(/(?<=[^\n])\n(?=[^\n])/g, " ");
    const stretch = { before: whole.slice(0, before.length), text: whole.slice(before.length) };
    for await (const { words } of work("/tints", stretch, signal)) {
      for (const { start, end, key } of words ? pieces : []) {
        const own = words.map(([first, last, surprisal]) => [from + first - start, from + last - start, surprisal]);
        this.#words.set(key, own.filter(([first, last]) => first >= 0 && last <= end - start));
      }
    }
  }

  #paint(pieces) {
    const highlights = new Map(LEVELS.filter(([name]) => name).map(([name]) => [name, new Highlight()]));
    for (const { start, key } of pieces) {
      for (const [first, last, surprisal] of this.#words.get(key) ?? []) {
        const [name] = LEVELS.find(([, least]) => surprisal >= least);
        highlights.get(name)?.add(this.editor.sheet.rangeOf(start + first, start + last));
      }
    }
    for (const [name, highlight] of highlights) CSS.highlights.set(name, highlight);
  }
}
