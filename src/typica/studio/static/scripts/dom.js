export const byId = (id) => document.getElementById(id);

/** An element. Children that are strings stay text, and those that are false are left out. */
export function make(tag, properties = {}, ...children) {
  const { style = {}, ...others } = properties;
  const element = Object.assign(document.createElement(tag), others);
  for (const [name, value] of Object.entries(style)) element.style.setProperty(name, value);
  element.append(...children.flat().filter(Boolean));
  return element;
}

export const button = (label, onclick, className = "") => make("button", { type: "button", className, onclick }, label);

/** A line of a list at a page's side. */
export const entry = (tag, properties, title, detail) =>
  make(tag, { className: "entry", ...properties }, make("b", {}, title), make("small", {}, detail));

/** `kind` is "working" or "error". */
export function say(element, text, kind = "") {
  element.textContent = text;
  element.classList.toggle("working", kind === "working");
  element.classList.toggle("error", kind === "error");
}

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export function when(seconds) {
  const date = new Date(seconds * 1000);
  const isToday = date.toDateString() === new Date().toDateString();
  return date.toLocaleString([], { timeStyle: "short", dateStyle: isToday ? undefined : "medium" });
}

export const hasCommandKey = (event) => (event.ctrlKey || event.metaKey) && !event.altKey;
