import { call } from "../api.js";
import { byId, counted, entry, make, when } from "../dom.js";
import { difference, excerpt } from "./text.js";

const AROUND = 400; // characters beside the part that differs
const MOST_SHOWN = 20_000;

/** The dialog of earlier versions. */
export function offerVersions(editor, saver) {
  const dialog = byId("versions");
  let chosen = null;

  const telling = (act) => (...values) =>
    act(...values).catch((error) => byId("version-text").replaceChildren(make("p", {}, error.message)));

  const choose = telling(async (element, id) => {
    for (const own of dialog.querySelectorAll(".entry")) own.ariaCurrent = own === element ? "true" : null;
    byId("restore").disabled = true;
    const { text } = await call("GET", `${saver.path}/versions/${id}`);
    if (!element.ariaCurrent) return;
    chosen = text;
    byId("restore").disabled = text === editor.text;
    byId("version-text").replaceChildren(...compared(editor.text, text));
  });

  const list = telling(async () => {
    const lines = (await call("GET", `${saver.path}/versions`)).map(({ id, saved, reason, words }) => {
      const onclick = ({ currentTarget }) => choose(currentTarget, id);
      return make("li", {}, entry("button", { onclick }, reason, `${when(saved)} · ${counted(words, "word")}`));
    });
    byId("version-list").replaceChildren(...lines);
    byId("version-text").replaceChildren(make("p", {}, lines.length ? "" : "Versions are kept as you write."));
    byId("restore").disabled = true;
    lines[0]?.firstChild.click();
  });

  byId("show-versions").onclick = async () => {
    dialog.showModal();
    await saver.save();
    list();
  };
  byId("close-versions").onclick = () => dialog.close();
  byId("keep-version").onclick = telling(() => saver.keep("Kept by you").then(list));
  byId("restore").onclick = telling(async () => {
    const text = chosen;
    await saver.keep("Before a restore");
    dialog.close();
    editor.select(editor.become(text));
  });
}

function compared(present, earlier) {
  if (present === earlier) return [make("p", {}, "The same as the present text."), shortened(earlier)];
  let { start, end } = difference(present, earlier);
  while (/\S/.test(present[start - 1] ?? " ") && end - start < MOST_SHOWN) start--;
  while (/\S/.test(present[end] ?? " ") && end - start < MOST_SHOWN) end++;
  const restored = excerpt(earlier, start, end + earlier.length - present.length);
  return [
    make("p", {}, "Restoring brings back the tinted text in the place of what is struck out. You can undo it."),
    (start > AROUND ? "… " : "") + excerpt(present, start - AROUND, start),
    make("ins", {}, shortened(restored)),
    make("del", {}, shortened(excerpt(present, start, end))),
    excerpt(present, end, end + AROUND) + (present.length > end + AROUND ? " …" : ""),
  ];
}

function shortened(text) {
  if (text.length <= MOST_SHOWN) return text;
  return `${excerpt(text, 0, MOST_SHOWN / 2)}\n\n…\n\n${excerpt(text, text.length - MOST_SHOWN / 2, text.length)}`;
}
