import { call } from "../api.js";
import { button, byId, counted, entry, make, when } from "../dom.js";
import { reporting } from "./banners.js";

const MOST_BYTES = 32 * 2 ** 20;

const addressOf = (id) => `/?story=${id}`;

/** The story that the address names, or else the latest, or else a new one. */
export async function currentStory() {
  const asked = Number(new URLSearchParams(location.search).get("story"));
  const stories = await call("GET", "/api/stories");
  const found = stories.find(({ id }) => id === asked) ?? stories.find(({ archived }) => !archived);
  const { id } = found ?? (await call("POST", "/api/stories"));
  history.replaceState(null, "", addressOf(id));
  return call("GET", `/api/stories/${id}`);
}

/** The list of stories, and all that is done to a story as a whole. */
export function offerLibrary(story, saver) {
  const leaveFor = async (address) => {
    await saver.save();
    location.assign(address);
  };

  const describe = async (id, fields) => {
    await call("PATCH", `/api/stories/${id}`, fields);
    await (id === story.id && fields.archived ? leaveFor("/") : list());
  };

  const remove = async ({ id, title }) => {
    if (!confirm(`Delete “${title}” and all its versions? This can't be undone.`)) return;
    await call("DELETE", `/api/stories/${id}`);
    await (id === story.id ? leaveFor("/") : list());
  };

  function line(own) {
    const link = { href: addressOf(own.id), ariaCurrent: own.id === story.id ? "true" : null };
    const action = (label, act) => Object.assign(button(label, reporting(act), "quiet"), { ariaLabel: `${label} ${own.title}` });
    return make(
      "li",
      {},
      entry("a", link, own.title, `${counted(own.words, "word")} · ${when(own.saved)}`),
      action(own.archived ? "Restore" : "Archive", () => describe(own.id, { archived: !own.archived })),
      own.archived && action("Delete", () => remove(own)),
    );
  }

  async function list() {
    const stories = await call("GET", "/api/stories");
    byId("stories").replaceChildren(...stories.filter((own) => !own.archived).map(line));
    byId("archived").replaceChildren(...stories.filter((own) => own.archived).map(line));
    byId("archive").hidden = !byId("archived").children.length;
  }

  const open = reporting(async (file) => {
    if (file?.size > MOST_BYTES) throw new Error(`${file.name} is larger than 32 MiB; save its text alone.`);
    const { id } = await call("POST", file ? `/api/stories?file=${encodeURIComponent(file.name)}` : "/api/stories", file);
    await leaveFor(addressOf(id));
  });

  byId("new-story").onclick = () => open();
  byId("open-file").onclick = () => byId("file").click();
  byId("file").onchange = ({ target }) => target.files[0] && open(target.files[0]).then(() => (target.value = ""));
  addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
  addEventListener("drop", (event) => {
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    open(event.dataTransfer.files[0]);
  });

  const showTitle = (title) => (document.title = `${(byId("title").value = title)} · Typica`);
  byId("title").onchange = reporting(({ target }) => {
    showTitle(target.value.trim().toWellFormed() || "Untitled");
    return describe(story.id, { title: target.value });
  });

  byId("exports").onclick = async ({ target: { dataset } }) => {
    if (!dataset.kind) return;
    byId("exports").hidePopover();
    await saver.save();
    if (saver.isSaved) make("a", { href: `${saver.path}/export/${dataset.kind}`, download: "" }).click();
    else saver.download();
  };

  const show = (isShown) => (byId("toggle-library").ariaExpanded = String(!(byId("library").hidden = !isShown)));
  byId("toggle-library").onclick = () => show(byId("library").hidden);
  show(matchMedia("(width >= 75rem)").matches);
  showTitle(story.title);
  saver.addEventListener("saved", () => byId("library").matches(":hover, :focus-within") || list().catch(() => {}));
  return list();
}
