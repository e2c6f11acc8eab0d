import { call } from "../api.js";
import { button, byId, make, say } from "../dom.js";
import { guide, passages, scales, thanks } from "./screens.js";

const path = `${location.pathname}/tasks`;
const stage = byId("stage");
const { form, tasks } = await call("GET", path).catch((error) => {
  stage.append(make("h1", {}, "Nothing to rate"), make("p", {}, error.message));
  return {};
});

const firstOpen = () => [...tasks, {}].findIndex(({ answer }) => !answer);
const steps = (...children) => make("div", { className: "row steps" }, children);

function show(...elements) {
  const done = tasks.filter(({ answer }) => answer).length;
  Object.assign(byId("bar"), { hidden: false, max: tasks.length, value: done });
  byId("count").textContent = `${done} of ${tasks.length} done`;
  stage.replaceChildren(...elements);
  stage.focus();
  scrollTo(0, 0);
}

function showGuide(position) {
  show(...guide(form, tasks.length), steps(button(firstOpen() ? "Go on" : "Begin", () => showTask(position), "primary")));
  byId("show-guide").hidden = true;
}

function showTask(position) {
  const task = tasks[position];
  const back = position > 0 && button("Back", () => showTask(position - 1));
  Object.assign(byId("show-guide"), { hidden: false, onclick: () => showGuide(position) });
  if (!task) return show(...thanks(tasks.length), steps(back));

  const next = make("button", { className: "primary" }, "Next");
  const status = make("span", { className: "faint", role: "status" }, "Number keys answer, and Enter goes on.");
  const onsubmit = async (event) => {
    event.preventDefault();
    const levels = [...new FormData(event.target).values()].map(Number);
    next.disabled = true;
    try {
      await call("PUT", `${path}/${position}`, { levels });
      task.answer = levels;
      if (next.isConnected) showTask(position + 1);
    } catch (error) {
      say(status, `Not saved. ${error.status ? error.message : "Check your connection, and press Next again."}`, "error");
      next.disabled = false;
    }
  };
  const onpointerup = ({ target }) => {
    const following = target.closest("fieldset")?.nextElementSibling?.querySelector("input");
    if (following) setTimeout(() => following.focus({ preventScroll: true }));
  };
  show(passages(form, task), make("form", { onsubmit, onpointerup }, scales(form, task.answer), steps(next, back, status)));
}

/** A number answers a question, and moves on to the next. */
function onKey(event) {
  const fields = [...stage.querySelectorAll("fieldset")];
  if (!fields.length || event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  if (event.key === "Enter" && event.target === stage) return stage.querySelector("form").requestSubmit();
  const field = event.target.closest("fieldset") ?? fields[0];
  const inputs = field.querySelectorAll("input");
  const input = inputs[event.key - 1] ?? (inputs.length === 2 && inputs["ab".indexOf(event.key.toLowerCase())]);
  if (!input) return;
  input.checked = true;
  const next = fields[fields.indexOf(field) + 1] ?? field;
  (next.querySelector(":checked") ?? next.querySelector("input")).focus();
}

if (form) {
  document.title = byId("heading").textContent = form.title;
  addEventListener("keydown", onKey);
  if (firstOpen()) showTask(firstOpen());
  else showGuide(0);
}
