import { introduceModel, work } from "../api.js";
import { byId, hasCommandKey, say } from "../dom.js";
import { Column } from "./column.js";
import { Inspector } from "./inspector.js";

const USUAL = ["greedy", "top-p:0.95", "typical:0.5", "typical:0.95", "min-p:0.05", "temperature:0.7+top-k:40"];
const MEMORY = "typica:explore";

const columns = [];
const inspector = new Inspector(columns, remember);
let request = null;

function remember() {
  localStorage.setItem(MEMORY, JSON.stringify({ prompt: byId("prompt").value, strategies: columns.map((own) => own.strategy) }));
}

function arrange() {
  byId("add").disabled = columns.length === USUAL.length;
  for (const column of columns) column.remover.disabled = columns.length === 1;
  remember();
}

function add(strategy) {
  const column = new Column(strategy, { remove, inspect: (...place) => inspector.open(...place) });
  column.input.addEventListener("change", () => inspector.redraw());
  columns.push(column);
  byId("columns").append(column.element);
  arrange();
  return column;
}

function remove(column) {
  columns.splice(columns.indexOf(column), 1);
  column.element.remove();
  inspector.close(column);
  arrange();
  byId("add").focus();
}

async function generate() {
  request?.abort();
  const { signal } = (request = new AbortController());
  const [prompt, running] = [byId("prompt").value.toWellFormed(), [...columns]];
  const [tokens, seed] = [byId("tokens").valueAsNumber, byId("seed").valueAsNumber];
  inspector.close();
  for (const column of running) column.begin(prompt);
  byId("stop").hidden = false;
  try {
    const order = { prompt, tokens, seed, strategies: running.map((column) => column.strategy) };
    for await (const event of work("/continuations", order, signal)) {
      if ("status" in event) say(byId("progress"), event.status || "Writing", "working");
      else if (event.tokens) running[event.column].finish(event.tokens, event.perplexity);
      else running[event.column].text.append(event.text);
    }
    if (signal === request.signal) say(byId("progress"), "");
  } catch (error) {
    say(byId("progress"), error.message, "error");
  }
  if (signal === request.signal) byId("stop").hidden = true;
}

const remembered = JSON.parse(localStorage.getItem(MEMORY));
if (remembered) byId("prompt").value = remembered.prompt;
(remembered?.strategies ?? USUAL.slice(0, 3)).forEach(add);

byId("add").onclick = () => {
  add(USUAL.find((strategy) => columns.every((column) => column.strategy !== strategy))).input.select();
  inspector.redraw();
};
byId("stop").onclick = () => request.abort();
byId("form").oninput = remember;
byId("form").onsubmit = (event) => {
  event.preventDefault();
  generate();
};
addEventListener("keydown", (event) => event.key === "Enter" && hasCommandKey(event) && byId("form").requestSubmit());
introduceModel((message) => say(byId("progress"), message, "error"));
