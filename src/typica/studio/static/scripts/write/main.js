import { call, introduceModel } from "../api.js";
import { byId, counted, hasCommandKey, say } from "../dom.js";
import { reporting, showBanner } from "./banners.js";
import { Editor } from "./editor.js";
import { currentStory, offerLibrary } from "./library.js";
import { Saver } from "./saver.js";
import { Suggestions } from "./suggestions.js";
import { Tints } from "./tints.js";
import { offerVersions } from "./versions.js";

function offerTools(editor, saver) {
  const update = () => {
    byId("count").textContent = counted(editor.sheet.words, "word");
    byId("undo").disabled = !editor.history.done.length;
    byId("redo").disabled = !editor.history.undone.length;
  };
  editor.addEventListener("change", update);
  update();
  byId("undo").onclick = () => editor.undo();
  byId("redo").onclick = () => editor.redo();
  byId("title").onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    editor.select(editor.selection.end);
  };
  addEventListener("keydown", (event) => {
    if (!hasCommandKey(event) || event.key !== "s") return;
    event.preventDefault();
    saver.save();
  });
  if (navigator.platform.startsWith("Mac")) {
    for (const key of document.querySelectorAll("kbd.command")) key.textContent = "⌘";
  }
}

/** A writer comes back to where they were. */
function resume(editor, story) {
  const key = `typica:caret:${story.id}`;
  const caret = Math.min(Number(localStorage.getItem(key)), editor.text.length);
  editor.select(caret - (editor.text.codePointAt(caret - 1) > 0xffff));
  addEventListener("pagehide", () => localStorage.setItem(key, editor.selection.end));
}

await reporting(async () => {
  const story = await currentStory();
  const editor = new Editor(byId("editor"), story.text);
  const saver = new Saver(story, editor);
  new Suggestions(editor);
  new Tints(editor);
  offerTools(editor, saver);
  offerVersions(editor, saver);
  say(byId("saving"), "Saved");
  if (story.notice) {
    showBanner("notice", story.notice, { isUrgent: false, actions: { OK: () => call("PATCH", saver.path, { notice: "" }) } });
  }
  introduceModel((message) => showBanner("model", message));
  const ready = Promise.all([saver.recover(story), offerLibrary(story, saver)]);
  resume(editor, story);
  await ready;
})();
