import { button, byId, make } from "../dom.js";

const shown = new Map();

export function hideBanner(topic) {
  shown.get(topic)?.remove();
  shown.delete(topic);
}

/** One for each topic. `actions` maps a button's label to what it does; without any, the banner can be closed. */
export function showBanner(topic, text, { actions = { OK() {} }, isUrgent = true } = {}) {
  if (shown.get(topic)?.firstChild.textContent === text) return;
  hideBanner(topic);
  const buttons = Object.entries(actions).map(([label, act]) =>
    button(label, reporting(async () => (await act()) === false || hideBanner(topic))),
  );
  shown.set(topic, make("div", { className: isUrgent ? "banner urgent" : "banner" }, make("span", {}, text), buttons));
  byId("banners").append(shown.get(topic));
}

/** The same action, which tells the writer if it fails. */
export function reporting(act) {
  return async (...values) => {
    try {
      await act(...values);
    } catch (error) {
      showBanner("failure", error.message);
    }
  };
}
