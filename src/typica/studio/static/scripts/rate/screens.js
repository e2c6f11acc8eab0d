import { counted, make } from "../dom.js";

const paragraph = (text) => make("p", {}, text);
const capitalised = (word) => word[0].toUpperCase() + word.slice(1);

export function guide(form, count) {
  const level = ({ label, meaning, example }, at) =>
    make("tr", {}, make("th", { scope: "row" }, `${at + 1}  ${label}`), make("td", {}, meaning), make("td", { className: "example" }, example));
  const scale = ({ key, text, levels }) => [
    make("h2", {}, capitalised(key)),
    make("div", { className: "faint" }, text),
    make("table", { className: "guide" }, make("tbody", {}, levels.map(level))),
  ];
  return [
    make("h1", {}, form.title),
    ...form.instructions.map(paragraph),
    paragraph(`You have ${counted(count, "task")}. Each answer is saved, so you can stop and come back by the same link.`),
    ...form.questions.filter(({ levels }) => levels[0].meaning).flatMap(scale),
  ];
}

export function passages(form, { before, texts, after }) {
  const passage = (text, at) => {
    const [, lead, core, trail] = text.match(/^(\s*)(.*?)(\s*)$/s);
    // After a line break, more white space would show which row a text is from.
    const marked = make("mark", {}, core);
    const title = texts.length > 1 && make("h2", {}, "AB"[at]);
    return make("div", { className: "passage prose" }, title, form.reads_on ? [before.endsWith("\n") ? before : before + lead, marked, trail + after] : marked);
  };
  const source = make("div", { className: "source prose", tabIndex: 0, role: "region", ariaLabel: "Source" }, before);
  return make("div", {}, !form.reads_on && source, make("div", { className: "passages" }, texts.map(passage)));
}

export function scales(form, answer) {
  return form.questions.map(({ key, text, levels }, question) => {
    const option = ({ label, meaning }, at) =>
      make(
        "label",
        {},
        make("input", { type: "radio", name: key, value: at + 1, required: true, checked: answer?.[question] === at + 1 }),
        make("b", {}, meaning ? `${at + 1}  ${label}` : `${at + 1}  Text ${label}`),
        make("small", {}, meaning),
      );
    const legend = make("legend", {}, form.questions.length > 1 ? `${capitalised(key)}. ${text}` : text);
    return make("fieldset", {}, legend, make("div", { className: "levels" }, levels.map(option)));
  });
}

export const thanks = (count) => [
  make("h1", {}, "Thank you"),
  paragraph(`Your ${counted(count, "answer")} ${count === 1 ? "is" : "are"} saved. You can close this page.`),
];
