import { call } from "../api.js";
import { byId, make, say } from "../dom.js";
import { hideBanner, showBanner } from "./banners.js";
import { difference } from "./text.js";

const QUIET = 400; // milliseconds without a key, before a save
const LONGEST_WAIT = 2000;
const RETRY = 1500;
const MOST_AT_CLOSING = 15_000; // characters; browsers send 64 KiB at most from a page that is closing

/** Autosave. Until the server has a text, a copy stays in the browser's own storage. */
export class Saver extends EventTarget {
  #writer = crypto.getRandomValues(new Uint32Array(2)).join("-");
  #timer = null;
  #waitingSince = null;
  #sending = null;
  #isInConflict = false;
  #isInDoubt = false;
  #hasFailed = false;

  constructor(story, editor) {
    super();
    this.editor = editor;
    this.path = `/api/stories/${story.id}`;
    this.prefix = `typica:draft:${story.id}:`;
    this.#adopt(story);
    editor.addEventListener("change", () => this.#schedule());
    addEventListener("pagehide", () => this.save());
    addEventListener("beforeunload", (event) => (this.#stash() && !this.#hasFailed) || event.preventDefault());
    addEventListener("focus", () => this.#refresh());
    document.addEventListener("visibilitychange", () => (document.hidden ? this.save() : this.#refresh()));
  }

  get isSaved() {
    return this.editor.text === this.base && !this.#sending;
  }

  /** Take up what a closed tab never got to the server. */
  async recover(story) {
    for (const key of Object.keys(localStorage).filter((own) => own.startsWith(this.prefix))) {
      const stored = localStorage.getItem(key);
      const draft = JSON.parse(stored);
      if (!draft || key === this.prefix + this.#writer) continue;
      const followsOn = draft.revision === story.revision || key === this.prefix + story.writer;
      if (followsOn && this.editor.text === story.text) {
        this.editor.become(draft.text);
        if (!this.#stash()) await this.keep("From a closed tab");
      } else if (draft.text !== this.editor.text && (await this.keep("From a closed tab", draft.text)).is_new) {
        showBanner("recovered", "Another tab had changes that never reached this text. They are under Versions.");
      }
      if (localStorage.getItem(key) === stored) localStorage.removeItem(key);
    }
  }

  keep(reason, text = this.editor.text) {
    return call("POST", `${this.path}/versions`, { text, reason });
  }

  /** Resolves once the text is saved, or has failed to be. */
  async save() {
    clearTimeout(this.#timer);
    this.#waitingSince = null;
    this.#stash();
    if (!this.#isInConflict) await (this.#sending ??= this.#sendAll().finally(() => (this.#sending = null)));
  }

  download() {
    const href = URL.createObjectURL(new Blob([this.editor.text], { type: "text/plain" }));
    make("a", { href, download: `${byId("title").value} (Typica).txt` }).click();
  }

  #adopt({ text, revision }) {
    this.base = text;
    this.revision = revision;
  }

  #schedule() {
    if (!byId("saving").classList.contains("error")) say(byId("saving"), "Saving…");
    clearTimeout(this.#timer);
    this.#waitingSince ??= Date.now();
    this.#timer = setTimeout(() => this.save(), Math.min(QUIET, this.#waitingSince + LONGEST_WAIT - Date.now()));
  }

  /** Whether the text is safe if the page closes now. */
  #stash() {
    const key = this.prefix + this.#writer;
    try {
      if (this.isSaved && !this.#isInDoubt) localStorage.removeItem(key);
      else localStorage.setItem(key, JSON.stringify({ revision: this.revision, text: this.editor.text }));
      return true;
    } catch {
      localStorage.removeItem(key); // the storage is full, and an older draft must not come back
      return false;
    }
  }

  async #sendAll() {
    try {
      while ((this.editor.text !== this.base || this.#isInDoubt) && !this.#isInConflict) await this.#send();
    } catch (error) {
      this.#tell(error);
      this.#timer = setTimeout(() => this.save(), RETRY);
      return;
    }
    this.#hasFailed = false;
    hideBanner("saving");
    if (this.#isInConflict) return;
    localStorage.removeItem(this.prefix + this.#writer);
    say(byId("saving"), "Saved");
    this.dispatchEvent(new Event("saved"));
  }

  #tell(error) {
    const isGone = error.status === 404;
    const where = this.#stash() && !isGone ? "Your text is kept in this browser meanwhile." : "Keep this tab open.";
    const actions = { "Download a copy": () => (this.download(), false) };
    if (isGone) actions["Save as a new story"] = () => this.#saveAsNew();
    this.#hasFailed = true;
    say(byId("saving"), "Not saved", "error");
    showBanner("saving", `${error.message} ${where}`, { actions });
  }

  async #saveAsNew() {
    const { text } = this.editor;
    const file = encodeURIComponent(`${byId("title").value.replaceAll("/", " ")}.txt`);
    const { id } = await call("POST", `/api/stories?file=${file}`, new Blob([text]));
    [this.base, this.#isInDoubt, this.#hasFailed] = [text, false, false];
    location.assign(`/?story=${id}`);
  }

  async #send() {
    const { text } = this.editor;
    const change = { ...difference(this.base, text), revision: this.revision, writer: this.#writer };
    this.#isInDoubt = true; // without an answer, the server may have the change or not
    try {
      const keepalive = change.text.length < MOST_AT_CLOSING;
      this.#adopt({ text, ...(await call("PATCH", `${this.path}/text`, change, { keepalive })) });
    } catch (error) {
      if (error.status !== 409) throw error;
      const stored = await call("GET", this.path);
      if (stored.writer === this.#writer || [this.base, text].includes(stored.text)) this.#adopt(stored);
      else await this.#askWhich();
    }
    this.#isInDoubt = false;
  }

  async #askWhich() {
    const [mine, theirs] = ["This tab's, in a conflict", "The other tab's, in a conflict"];
    await this.keep(mine);
    const settle = async (keepsMine) => {
      const stored = await call("GET", this.path);
      await (keepsMine ? this.keep(theirs, stored.text) : this.keep(mine));
      this.#adopt(stored);
      if (!keepsMine) this.editor.become(stored.text);
      this.#isInConflict = false;
      this.save();
    };
    this.#isInConflict = true;
    say(byId("saving"), "Not saved", "error");
    showBanner("conflict", "This story was changed in another tab. Whichever you choose, the other stays under Versions.", {
      actions: { "Keep this one": () => settle(true), "Use the other": () => settle(false) },
    });
  }

  /** A tab with nothing unsaved follows the others. */
  async #refresh() {
    const stored = this.isSaved && (await call("GET", this.path).catch(() => null));
    if (!stored || !this.isSaved || stored.revision <= this.revision) return;
    this.#adopt(stored);
    this.editor.become(stored.text);
  }
}
