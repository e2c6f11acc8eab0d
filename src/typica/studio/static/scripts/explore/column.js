import { button, make } from "../dom.js";

const FULL_TINT = 9; // nats

/** One strategy, and what it wrote. `actions` has remove and inspect. */
export class Column {
  tokens = [];
  prompt = "";
  #written = ""; // the strategy that wrote the tokens
  #perplexity = 0;

  constructor(strategy, actions) {
    this.actions = actions;
    this.input = make("input", { value: strategy, ariaLabel: "Strategy", required: true, spellcheck: false });
    this.input.setAttribute("list", "examples");
    this.input.oninput = () => this.caption();
    this.text = make("div", { className: "prose", onkeydown: (event) => this.#onKey(event) });
    this.footer = make("footer");
    this.remover = Object.assign(button("×", () => actions.remove(this), "quiet"), { ariaLabel: "Remove this strategy" });
    const header = make("header", {}, this.input, this.remover);
    this.element = make("section", { className: "column" }, header, this.text, this.footer);
  }

  get strategy() {
    return this.input.value.trim();
  }

  begin(prompt) {
    [this.prompt, this.tokens, this.#written] = [prompt, [], this.strategy];
    Object.assign(this.text, { textContent: "", role: null, tabIndex: -1 });
    this.caption();
  }

  finish(tokens, perplexity) {
    [this.tokens, this.#perplexity] = [tokens, perplexity];
    Object.assign(this.text, { role: "listbox", ariaLabel: `Tokens of ${this.#written}`, tabIndex: 0 });
    this.text.replaceChildren(...tokens.map((token, place) => this.#token(token, place)));
    this.caption();
  }

  caption() {
    const by = this.strategy === this.#written ? "" : ` · written by ${this.#written}`;
    this.footer.textContent = this.tokens.length ? `Perplexity ${this.#perplexity.toFixed(1)}${by}` : "";
  }

  #token({ text, surprisal, ends }, place) {
    const className = text.includes("\n") ? "token break" : "token";
    const style = { "--tint": `${Math.min(surprisal / FULL_TINT, 1) * 100}%` };
    const properties = { className, style, role: "option", id: `token-${crypto.getRandomValues(new Uint32Array(1))}` };
    return make("span", { ...properties, onclick: () => this.#choose(place) }, ends ? " ∎" : text);
  }

  #choose(place) {
    for (const token of document.querySelectorAll(".token[aria-selected]")) token.ariaSelected = null;
    this.text.children[place].ariaSelected = "true";
    this.text.setAttribute("aria-activedescendant", this.text.children[place].id);
    this.actions.inspect(this, place);
  }

  #onKey(event) {
    const now = [...this.text.children].findIndex((token) => token.ariaSelected);
    const last = this.tokens.length - 1;
    const place = { ArrowRight: now + 1, ArrowLeft: now - 1, Home: 0, End: last, Enter: now }[event.key];
    if (place === undefined || last < 0) return;
    event.preventDefault();
    this.#choose(Math.min(Math.max(place, 0), last));
  }
}
