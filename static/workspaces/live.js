import { api } from "../interlock/api.js";
import { onButtons } from "../interlock/live.js";

onButtons("[data-post]", (button) => api("POST", button.dataset.post));
document.querySelector(".task-search")?.addEventListener("change", ({ target }) => {
  if (target.matches("select")) target.form.requestSubmit();
});
document.querySelector(".lineage [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
