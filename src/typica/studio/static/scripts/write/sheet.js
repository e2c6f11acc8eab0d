import { make } from "../dom.js";
import { countWords } from "./text.js";

const LINES_A_PART = 60;
const CHARACTERS_A_ROW = 75; // about, to guess the height of a part that was never drawn

/**
 * A text as one element a line, and the way between its offsets and places in the DOM.
 * Lines are grouped in parts, which the browser skips while they are out of view, and still searches.
 */
export class Sheet {
  text = "";
  words = 0;
  lines = [];
  elements = [];
  #starts = [];
  #marked = [];

  constructor(root, text) {
    this.root = root;
    this.reset(text);
  }

  reset(text) {
    this.text = text;
    this.words = countWords(text);
    this.lines = text.split("\n");
    this.elements = this.lines.map(lineElement);
    this.#marked = [];
    this.root.replaceChildren(...inParts(this.elements));
    this.#count(0);
  }

  /** With `isShown`, the browser has made the change to one line already. */
  splice(start, end, text, isShown = false) {
    const [first, last] = [this.lineAt(start), this.lineAt(end)];
    const [from, to] = [this.startOf(first), this.startOf(last) + this.lines[last].length];
    const stretch = this.text.slice(from, start) + text + this.text.slice(end, to);
    const lines = stretch.split("\n");
    this.words += countWords(stretch) - countWords(this.text.slice(from, to));
    this.text = this.text.slice(0, start) + text + this.text.slice(end);
    this.lines = this.lines.slice(0, first).concat(lines, this.lines.slice(last + 1));
    this.#count(first);
    if (isShown) return;
    const fresh = lines.map(lineElement);
    const part = this.elements[first].parentNode;
    this.elements[first].before(fragment(fresh));
    for (const element of this.elements.slice(first, last + 1)) {
      (element.parentNode.children.length > 1 ? element : element.parentNode).remove();
    }
    if (part.children.length > 2 * LINES_A_PART) part.replaceWith(...inParts([...part.children]));
    this.elements = this.elements.slice(0, first).concat(fresh, this.elements.slice(last + 1));
  }

  /** What a line's element says now; null if the browser has changed more than its text. */
  typedIn(line) {
    const element = this.elements[line];
    const isInPlace = (sibling, step) => !sibling || sibling === this.elements[line + step];
    const isAlone = element?.isConnected && isInPlace(element.previousSibling, -1) && isInPlace(element.nextSibling, 1);
    return isAlone ? element.textContent : null;
  }

  /** All that the elements say, whatever has been done to them. */
  shown() {
    const lines = [...this.root.childNodes].flatMap((part) => (part.nodeName === "SECTION" ? [...part.childNodes] : part));
    return lines.map((line) => line.textContent).join("\n");
  }

  startOf(line) {
    return this.#starts[line];
  }

  lineAt(offset) {
    return lastWhere(this.lines.length, (line) => this.#starts[line] <= offset);
  }

  offsetOf(node, offset) {
    if (node === this.root || node.parentNode === this.root) {
      if (offset < node.childNodes.length) return this.offsetOf(node.childNodes[offset], 0);
      return this.offsetOf(node.lastChild, node.lastChild.childNodes.length);
    }
    let element = node;
    while (element.parentNode.parentNode !== this.root) element = element.parentNode;
    const before = new Range();
    before.setStart(element, 0);
    before.setEnd(node, offset);
    return this.#starts[this.elements.indexOf(element)] + before.toString().length;
  }

  /** A node, and an offset in it. */
  pointAt(offset) {
    const line = this.lineAt(offset);
    const walker = document.createTreeWalker(this.elements[line], NodeFilter.SHOW_TEXT);
    let rest = offset - this.#starts[line];
    for (let node; (node = walker.nextNode()); rest -= node.length) {
      if (rest <= node.length) return [node, rest];
    }
    return [this.elements[line], 0];
  }

  rangeOf(start, end) {
    const range = new Range();
    range.setStart(...this.pointAt(start));
    range.setEnd(...this.pointAt(end));
    return range;
  }

  /** The first and the last line that can be seen. */
  visibleLines() {
    const { top, bottom } = this.root.parentNode.getBoundingClientRect();
    const at = (edge, { children }) =>
      children[lastWhere(children.length, (index) => children[index].getBoundingClientRect().top <= edge)];
    return [top, bottom].map((edge) => this.elements.indexOf(at(edge, at(edge, this.root))));
  }

  /** Scroll no more than it takes to show a rectangle. */
  reveal({ top, bottom }) {
    const frame = this.root.parentNode;
    const box = frame.getBoundingClientRect();
    const margin = Math.min(60, box.height / 4);
    frame.scrollTop += Math.min(top - box.top - margin, Math.max(bottom - box.bottom + margin, 0));
  }

  isMarked(line) {
    return this.#marked.includes(this.elements[line]);
  }

  /** Set a range apart as the place of suggestions. */
  mark(start, end) {
    this.unmark();
    const [first, last] = [this.lineAt(start), this.lineAt(end)];
    this.#marked = this.elements.slice(first, last + 1);
    for (let line = first; line <= last; line++) {
      const text = this.lines[line];
      const [from, to] = [start, end].map((offset) => Math.max(offset - this.#starts[line], 0));
      const target = make("span", { className: line === last ? "target last" : "target" }, text.slice(from, to));
      this.elements[line].replaceChildren(text.slice(0, from), target, text.slice(to) || (text ? "" : make("br")));
      this.elements[line].className = "marked";
    }
  }

  unmark() {
    for (const element of this.#marked) {
      element.replaceChildren(element.textContent || make("br"));
      element.className = "";
    }
    this.#marked = [];
  }

  /** Show `fill` in the place of the marked range; with null, the range itself. */
  preview(fill) {
    for (const element of this.#marked) element.classList.toggle("previewing", fill !== null);
    const target = this.#marked.at(-1)?.querySelector(".last");
    if (!target || fill === null) return;
    target.dataset.fill = fill;
    this.reveal(target.getBoundingClientRect());
  }

  #count(first) {
    this.#starts.length = this.lines.length;
    for (let line = first; line < this.lines.length; line++) {
      this.#starts[line] = line && this.#starts[line - 1] + this.lines[line - 1].length + 1;
    }
    this.root.classList.toggle("empty", !this.text);
  }
}

function lineElement(text) {
  const element = document.createElement("div");
  element.append(text || document.createElement("br"));
  return element;
}

function inParts(elements) {
  return Array.from({ length: Math.ceil(elements.length / LINES_A_PART) }, (_, index) => {
    const own = elements.slice(index * LINES_A_PART, (index + 1) * LINES_A_PART);
    const rows = own.reduce((sum, { textContent }) => sum + Math.ceil(textContent.length / CHARACTERS_A_ROW || 1), 0);
    return make("section", { style: { "contain-intrinsic-block-size": `auto ${rows}lh` } }, own);
  });
}

/** A novel has more lines than a call takes arguments. */
function fragment(elements) {
  const all = new DocumentFragment();
  for (const element of elements) all.append(element);
  return all;
}

/** The last of `count` indices that passes a test which only the first few pass, or 0. */
function lastWhere(count, passes) {
  let [low, high] = [0, count - 1];
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (passes(middle)) low = middle;
    else high = middle - 1;
  }
  return low;
}
