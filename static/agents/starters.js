// Edits an agent's starters as rows of fields. They travel as JSON in a hidden input.
import { api } from "../interlock/api.js";
import { el, icon } from "../interlock/dom.js";
import { gettext } from "../interlock/i18n.js";
import { parseJson } from "../interlock/json.js";
import { schemaForm } from "../interlock/schema-form.js";

const MAX_STARTERS = 12;

const labelled = (text, control) => el("label", { class: "stacked" }, text, control);

function starterRow(starter, schemas, onRemove) {
  const label = el("input", { type: "text", maxlength: 100, value: starter.label });
  const message = el("textarea", { rows: 1 }, starter.message);
  const names = [...new Set([...schemas.keys(), starter.tool].filter(Boolean))];
  const options = names.map((name) => el("option", { selected: name === starter.tool }, name));
  const tool = el("select", {}, el("option", { value: "" }, gettext("None")), options);
  const slot = el("div", { class: "starter-arguments" });
  let fields;
  function showArguments(initial) {
    // A tool that is not bound at present keeps the arguments that it has.
    fields = tool.value && schemaForm(schemas.get(tool.value) ?? { additionalProperties: true }, initial);
    slot.replaceChildren(...(fields ? [fields.element] : []));
  }
  tool.addEventListener("change", () => showArguments({}));
  showArguments(starter.arguments ?? {});
  const remove = { type: "button", class: "icon-button", "aria-label": gettext("Remove this starter"), onclick: onRemove };
  const element = el(
    "div",
    { class: "starter" },
    labelled(gettext("Label"), label),
    labelled(gettext("Message"), message),
    labelled(gettext("Tool"), tool),
    el("button", remove, icon("delete")),
    slot,
  );
  const value = () => ({
    label: label.value.trim(),
    ...(message.value.trim() && { message: message.value }),
    ...(fields && { tool: tool.value, arguments: fields.value() }),
  });
  // An untouched row is saved as it came, whatever its fields would make of it.
  const untouched = JSON.stringify(value());
  return { element, value: () => (JSON.stringify(value()) === untouched ? starter : value()) };
}

async function edit(root) {
  const input = root.querySelector("input");
  const agent = document.querySelector("[data-agent]")?.dataset.agent;
  const tools = agent ? await api("GET", `agent/${agent}/offered-tools`) : [];
  const schemas = new Map(tools.map((tool) => [tool.wireName, tool.inputSchema]));
  const rows = new Set();
  const onclick = () => append({}).querySelector("input").focus();
  const add = el("button", { type: "button", class: "button", onclick }, icon("add"), gettext("Add a starter"));

  function append(starter) {
    const row = starterRow(starter, schemas, () => {
      rows.delete(row);
      row.element.remove();
      add.hidden = false;
      add.focus();
    });
    add.before(row.element);
    add.hidden = rows.add(row).size >= MAX_STARTERS;
    return row.element;
  }

  root.append(add);
  (parseJson(input.value) ?? []).forEach(append);
  input.form.addEventListener("submit", () => {
    const starters = [...rows].map((row) => row.value());
    input.value = JSON.stringify(starters.filter(({ label, message, tool }) => label || message || tool));
  });
}

// The editor needs the schema of every tool, so it waits until its tab is opened.
const opened = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    opened.unobserve(target);
    edit(target);
  }
});
document.querySelectorAll("[data-starters]").forEach((root) => opened.observe(root));
