import { button, byId, hasCommandKey, make } from "../dom.js";

/** The list of suggestions, one of which is current. `actions` has preview, accept, more and chip. */
export class FillList {
  root = byId("fills");
  #items = new Map(); // by text
  #isChosen = false; // whether the writer picked the current one

  constructor(actions) {
    this.actions = actions;
    this.root.addEventListener("keydown", (event) => this.#onKey(event));
  }

  get current() {
    return [...this.#items.values()].find(({ element }) => element.ariaCurrent === "true");
  }

  /** The best so far. One that the writer has picked stays, even if better ones have come. */
  show(fills) {
    const held = this.#isChosen && this.current;
    const items = fills.map((fill) => this.#items.get(fill.text) ?? { fill, element: this.#element(fill) });
    if (held && !items.includes(held)) items.splice([...this.#items.values()].indexOf(held), 0, held);
    const focused = this.root.contains(document.activeElement) && document.activeElement;
    this.#items = new Map(items.map((item) => [item.fill.text, item]));
    this.root.replaceChildren(...items.map(({ element }) => element));
    this.#isChosen = Boolean(held);
    this.#setCurrent(held || items[0]);
    if (focused) (held && held.element.contains(focused) ? focused : (this.current?.element ?? this.root)).focus();
    byId("help").hidden = items.length > 0;
  }

  clear() {
    this.#isChosen = false;
    this.show([]);
  }

  #setCurrent(item) {
    for (const own of this.#items.values()) {
      own.element.ariaCurrent = String(own === item);
      own.element.tabIndex = own === item ? 0 : -1;
    }
    this.actions.preview(item?.fill ?? null);
  }

  #choose(item) {
    this.#isChosen = true;
    item.element.focus();
    this.#setCurrent(item);
  }

  #element(fill) {
    const { accept, more, chip } = this.actions;
    const pressing = (act) => (event) => {
      event.stopPropagation();
      act(fill);
    };
    return make(
      "li",
      { onclick: () => this.#choose(this.#items.get(fill.text)), onfocus: () => this.#setCurrent(this.#items.get(fill.text)) },
      make("p", { className: "prose", ondblclick: pressing(accept) }, fill.text.trim().replace(/\n+/g, " ¶ ")),
      make("div", { className: "chips" }, fill.words.map(chip)),
      make("div", { className: "row" }, button("Accept", pressing(accept), "primary"), button("More like this", pressing(more))),
    );
  }

  #onKey(event) {
    const items = [...this.#items.values()];
    const { current } = this;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!current || hasCommandKey(event)) return;
    if (step) this.#choose(items.at((items.indexOf(current) + step) % items.length));
    else if (event.key === "Enter" && event.target.tagName !== "BUTTON" && !event.repeat) this.actions.accept(current.fill);
    else if (event.key.toLowerCase() === "m") this.actions.more(current.fill);
    else return;
    event.preventDefault();
  }
}
