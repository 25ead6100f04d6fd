// The sandbox's part of a form: a list shows only while its choice puts it in force.
import { gettext } from "../interlock/i18n.js";

const form = document.querySelector(".sandbox-fields")?.closest("form");
let isEdited = Boolean(document.querySelector(".errornote, .errorlist"));

function showWhatApplies() {
  for (const list of form.querySelectorAll("[data-narrows]")) {
    list.closest(".form-row").hidden = form.elements[list.dataset.narrows].value !== "named";
  }
}

function keepEdits(event) {
  if (!isEdited || !event.target.matches(".refused-hosts")) return;
  if (!confirm(gettext("This reloads the page, and what you have not saved is lost. Go on?"))) event.preventDefault();
}

if (form) {
  showWhatApplies();
  form.addEventListener("change", showWhatApplies);
  form.addEventListener("input", () => (isEdited = true));
  document.addEventListener("submit", keepEdits);
}
