import { call } from "../api.js";
import { button, byId, counted, entry, make } from "../dom.js";

const DESIGNS = { likert: "Five-point scales", ab: "A/B", huse: "HUSE" };

function table([header, ...rows]) {
  const row = ([name, ...cells]) => make("tr", {}, make("th", { scope: "row" }, name), cells.map((cell) => make("td", {}, cell)));
  const headings = header.map((title) => make("th", { scope: "col" }, title));
  return make("table", {}, make("thead", {}, make("tr", {}, headings)), make("tbody", {}, rows.map(row)));
}

function raterRow({ name, secret, done, tasks }, url) {
  const progress = [`${done} of ${tasks}`, make("progress", { max: tasks, value: done, ariaLabel: `${name}'s progress` })];
  if (!secret) return [name, counted(done, "answer"), "from a file"];
  const link = make("input", { readOnly: true, value: `${url ?? location.origin}/rate/${secret}`, ariaLabel: `${name}'s link` });
  const copy = async ({ target }) => {
    link.select();
    await navigator.clipboard?.writeText(link.value);
    target.textContent = navigator.clipboard ? "Copied" : "Selected";
  };
  return [name, progress, [link, button("Copy", copy)]];
}

async function show({ name, design, source }) {
  const path = `/api/studies/${encodeURIComponent(name)}`;
  const { report, raters, url } = await call("GET", path);
  const sheet = (kind, label) => make("a", { className: "button", href: `${path}/${kind}.csv`, download: "" }, label);
  const reach = url ? "" : " They work on this machine only; for others, start the studio with --host 0.0.0.0.";
  return [
    make("h1", {}, name),
    make("p", { className: "faint" }, `${DESIGNS[design]} · ${source} · ${report.headline.slice(name.length + 2)}`),
    make("div", { className: "row" }, sheet("tasks", "Tasks as CSV"), sheet("ratings", "Ratings as CSV")),
    make("h2", {}, "Findings"),
    report.grid.length ? table(report.grid) : make("p", {}, "There are not enough ratings yet."),
    make("p", { className: "faint" }, report.legend.join(" ")),
    ...report.notes.map((note) => make("p", { className: "note" }, note)),
    make("h2", {}, "Raters"),
    make("p", { className: "faint" }, raters.some(({ secret }) => secret) && `Give each person one link.${reach}`),
    table([["Rater", "Done", "Link"], ...raters.map((rater) => raterRow(rater, url))]),
  ];
}

try {
  const studies = await call("GET", "/api/studies");
  const current = studies.find(({ name }) => name === new URLSearchParams(location.search).get("study")) ?? studies[0];
  const line = (own) => {
    const link = { href: `?study=${encodeURIComponent(own.name)}`, ariaCurrent: own === current ? "true" : null };
    const detail = `${DESIGNS[own.design]} · ${own.done.toLocaleString("en")} of ${own.tasks.toLocaleString("en")}`;
    return make("li", {}, entry("a", link, own.name, detail));
  };
  byId("studies").append(...studies.map(line));
  [byId("empty").hidden, byId("study").hidden] = [Boolean(current), !current];
  if (current) byId("study").append(...(await show(current)));
} catch (error) {
  byId("study").append(make("p", { className: "error" }, error.message));
}
