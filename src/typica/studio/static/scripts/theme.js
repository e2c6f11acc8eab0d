// No module, so that it runs before the first paint.
{
  const root = document.documentElement;
  root.dataset.theme = localStorage.getItem("typica:theme") ?? "";
  addEventListener("click", ({ target }) => {
    if (target.id !== "theme") return;
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    const chosen = (root.dataset.theme || system) === "dark" ? "light" : "dark";
    root.dataset.theme = chosen === system ? "" : chosen;
    localStorage.setItem("typica:theme", root.dataset.theme);
  });
}
