// The server form: only the fields that apply, and rows for variables and headers.
import { el } from "../interlock/dom.js";
import { proposePaths } from "./proposed-paths.js";

const form = document.getElementById("mcpserver_form");
const sandbox = form.querySelector(".sandbox-fields");
const rowOf = (field) => field.closest(".form-row");

function showWhatApplies() {
  const allows = (values, select) => values === undefined || values.split(" ").includes(select.value);
  for (const field of form.querySelectorAll("[data-transports]")) {
    rowOf(field).hidden = !(
      allows(field.dataset.transports, form.elements.transport_type) &&
      allows(field.dataset.auths, form.elements.auth_type)
    );
  }
  if (sandbox) sandbox.hidden = rowOf(form.elements.command).hidden;
}

function editPairs(event) {
  const pairs = event.target.closest("[data-pairs]");
  if (event.target.closest("[data-add]")) {
    const template = pairs.querySelector("template");
    template.before(template.content.cloneNode(true));
    template.previousElementSibling.querySelector("input").focus();
  } else if (event.target.closest("[data-remove]")) {
    const row = event.target.closest(".pair");
    const name = row.querySelector("input");
    if (name.readOnly) pairs.append(el("input", { type: "hidden", name: `${pairs.dataset.pairs}_removed`, value: name.value }));
    row.remove();
    pairs.querySelector("[data-add]").focus();
  }
}

if (form.elements.transport_type) {
  showWhatApplies();
  form.addEventListener("change", showWhatApplies);
  form.addEventListener("click", editPairs);
  if (sandbox) proposePaths(form);
}
