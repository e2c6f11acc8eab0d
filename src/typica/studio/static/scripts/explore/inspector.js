import { work } from "../api.js";
import { byId, counted, make } from "../dom.js";
import { slidersFor } from "./sliders.js";

const visible = (text) => text.replaceAll("\n", "↵").replaceAll("\t", "→").replaceAll(" ", "·");

const lastWords = (text) => (text.length > 44 ? `…${text.slice(-44).replace(/^\S*(?=\s)/, "").toWellFormed()}` : text);

function percent(share) {
  if (share < 0.00005) return share ? "<0.01" : "0";
  return (100 * share).toFixed(share < 0.01 ? 2 : 1);
}

/** One token's distribution, and what each column's strategy keeps of it. */
export class Inspector {
  #asked = null; // { column, place }
  #rules = [];
  #isAsking = false;
  #isOutdated = false;

  constructor(columns, onSlide) {
    Object.assign(this, { columns, onSlide });
  }

  open(column, place) {
    this.#asked = { column, place };
    this.redraw();
  }

  close(column = this.#asked?.column) {
    if (column !== this.#asked?.column) return this.redraw();
    this.#asked = null;
    [byId("hint").hidden, byId("distribution").hidden] = [false, true];
  }

  redraw() {
    if (!this.#asked) return;
    this.#rules = this.columns.filter((column) => column.strategy).map((column) => this.#rule(column));
    byId("rules").replaceChildren(...this.#rules.map(({ element }) => element));
    this.#ask();
  }

  #rule(column) {
    const [name, bands, summary] = [make("code", {}, column.strategy), make("div", { className: "bands" }), make("small")];
    bands.title = "All the probability, from the likeliest token on the left. The coloured part is kept.";
    const sliders = slidersFor(column.strategy, (strategy) => {
      column.input.value = name.textContent = strategy;
      column.caption();
      this.onSlide();
      this.#ask();
    });
    return { name, bands, summary, element: make("div", { className: "rule" }, name, make("div", {}, sliders), bands, summary) };
  }

  /** One request at a time, and then the latest. */
  async #ask() {
    this.#isOutdated = true;
    if (this.#isAsking) return;
    this.#isAsking = true;
    while (this.#isOutdated && this.#asked) {
      this.#isOutdated = false;
      const [asked, rules] = [this.#asked, this.#rules];
      const { prompt, tokens } = asked.column;
      const strategies = rules.map(({ name }) => name.textContent);
      try {
        const body = { prompt, strategies, token_ids: tokens.map(({ id }) => id), place: asked.place };
        for await (const event of work("/distribution", body)) {
          if (event.tokens && asked === this.#asked && rules === this.#rules) this.#show(event, strategies);
        }
        byId("trouble").textContent = "";
      } catch (error) {
        byId("trouble").textContent = error.message;
      }
      [byId("hint").hidden, byId("distribution").hidden] = [Boolean(this.#asked), !this.#asked];
    }
    this.#isAsking = false;
  }

  #show({ entropy, tokens, chosen, strategies: verdicts }, strategies) {
    const { column, place } = this.#asked;
    const { text, p, rank } = tokens[chosen];
    const before = column.prompt + column.tokens.slice(0, place).map((token) => token.text).join("");
    const own = column.tokens[place];
    byId("place").replaceChildren(lastWords(before), make("mark", {}, (own.text || text).replaceAll("\n", "↵")));
    byId("figures").textContent =
      `Rank ${rank.toLocaleString("en")} · ${percent(p)} % · surprisal ${Math.abs(Math.log(p)).toFixed(2)} · entropy ${entropy.toFixed(2)} nats`;
    verdicts.forEach((verdict, at) => showRule(this.#rules[at], verdict));

    const headings = ["Rank", "Token", "Model", ...strategies].map((title) => make("th", { scope: "col", title }, title.replace(/[:+]/g, "$&\u200b")));
    const row = (token, at) =>
      make(
        "tr",
        { className: at === chosen ? "chosen" : "" },
        make("td", { className: "faint" }, String(token.rank)),
        make("th", { scope: "row", title: token.text }, visible(token.text)),
        [token.p, ...verdicts.map((verdict) => verdict?.chances[at])].map(shareCell),
      );
    byId("candidates").replaceChildren(
      make("caption", {}, "The chance of each token in percent; a dash where it is dropped."),
      make("thead", {}, make("tr", {}, headings)),
      make("tbody", {}, tokens.map(row)),
    );
  }
}

function shareCell(share) {
  if (typeof share !== "number") return make("td", { className: "faint" }, share === null ? "–" : "");
  return make("td", { className: "share", style: { "--share": `${100 * share}%` } }, percent(share));
}

function showRule({ bands, summary }, verdict) {
  const band = ([from, to]) => make("i", { style: { left: `${100 * from}%`, width: `${100 * (to - from)}%` } });
  bands.replaceChildren(...(verdict?.bands ?? []).map(band));
  if (!verdict) {
    summary.textContent = "A search chooses among whole texts, not at one token.";
    return;
  }
  const [first, last] = verdict.ranks.map((rank) => rank.toLocaleString("en"));
  const ranks = first === last ? `rank ${first}` : `ranks ${first}–${last}`;
  summary.textContent = `Keeps ${counted(verdict.count, "token")} (${ranks}), with ${percent(verdict.mass)} % of the probability`;
}
