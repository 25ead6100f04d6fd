// Edits an agent's starters as rows of fields. They travel as JSON in a hidden input.
import { api } from "../interlock/api.js";
import { el, icon } from "../interlock/dom.js";
import { gettext } from "../interlock/i18n.js";
import { parseJson } from "../interlock/json.js";
import { schemaForm } from "../interlock/schema-form.js";

const MAX_STARTERS = 12;
const MAX_SCRIPT_STEPS = 30;

const labelled = (text, control) => el("label", { class: "stacked" }, text, control);

function toolSelect(chosen, schemas) {
  const names = [...new Set([...schemas.keys(), chosen].filter(Boolean))];
  const options = names.map((name) => el("option", { selected: name === chosen }, name));
  return el("select", {}, el("option", { value: "" }, gettext("None")), options);
}

// Rows that can be added and removed. draw(value) gives {fields, value()}.
function rowList(values, draw, { most, addText, removeText }) {
  const rows = new Set();
  const onclick = () => append({}).querySelector("input, textarea").focus();
  const add = el("button", { type: "button", class: "button", onclick }, icon("add"), addText);
  const element = el("div", { class: "starter-list" }, add);
  function append(initial) {
    const row = draw(initial);
    function remove() {
      rows.delete(row);
      box.remove();
      add.hidden = false;
      add.focus();
    }
    const button = el("button", { type: "button", class: "icon-button", "aria-label": removeText, onclick: remove }, icon("delete"));
    const box = el("div", { class: row.kind }, row.fields, button);
    add.before(box);
    add.hidden = rows.add(row).size >= most;
    return box;
  }
  values.forEach(append);
  return { element, value: () => [...rows].map((row) => row.value()).filter((each) => Object.values(each).some(Boolean)) };
}

// Arguments are JSON here, because a reference to an earlier result may stand where the schema wants a number.
function stepRow(step, schemas) {
  const written = typeof step.arguments === "string" ? step.arguments : JSON.stringify(step.arguments);
  const controls = {
    say: el("textarea", { rows: 2 }, step.say),
    tool: toolSelect(step.tool, schemas),
    id: el("input", { type: "text", maxlength: 40, value: step.id }),
    arguments: el("textarea", { rows: 2, spellcheck: "false", placeholder: '{"amount": "${order.amount}"}' }, written),
    ifRefused: el("textarea", { rows: 2 }, step.ifRefused),
  };
  function value() {
    const given = Object.entries(controls).filter(([, control]) => control.value.trim());
    const typed = Object.fromEntries(given.map(([name, control]) => [name, control.value]));
    try {
      return typed.arguments ? { ...typed, arguments: parseJson(typed.arguments) } : typed;
    } catch {
      // The server names the step, and the text comes back as it was typed.
      return typed;
    }
  }
  const fields = [
    labelled(gettext("Tool"), controls.tool),
    labelled(gettext("Id, by which later steps refer to its result"), controls.id),
    labelled(gettext("Says, before the call"), controls.say),
    labelled(gettext("Arguments, as JSON"), controls.arguments),
    labelled(gettext("Last words, if the call is refused"), controls.ifRefused),
  ];
  return { kind: "starter-step", fields, value };
}

function starterRow(starter, schemas) {
  const label = el("input", { type: "text", maxlength: 100, value: starter.label });
  const message = el("textarea", { rows: 1 }, starter.message);
  const tool = toolSelect(starter.tool, schemas);
  const script = rowList(starter.script ?? [], (step) => stepRow(step, schemas), {
    most: MAX_SCRIPT_STEPS,
    addText: gettext("Add a scripted step"),
    removeText: gettext("Remove this step"),
  });
  const slot = el("div", { class: "starter-arguments" });
  let fields;
  function showArguments(initial) {
    // A tool that is not bound at present keeps the arguments that it has.
    fields = tool.value && schemaForm(schemas.get(tool.value) ?? { additionalProperties: true }, initial);
    slot.replaceChildren(...(fields ? [fields.element] : []));
  }
  tool.addEventListener("change", () => showArguments({}));
  showArguments(starter.arguments ?? {});
  const value = () => ({
    label: label.value.trim(),
    ...(message.value.trim() && { message: message.value }),
    ...(fields && { tool: tool.value, arguments: fields.value() }),
    ...(script.value().length > 0 && { script: script.value() }),
  });
  // An untouched row is saved as it came, whatever its fields would make of it.
  const untouched = JSON.stringify(value());
  return {
    kind: "starter",
    fields: [
      labelled(gettext("Label"), label),
      labelled(gettext("Message"), message),
      labelled(gettext("Tool"), tool),
      slot,
      script.element,
    ],
    value: () => (JSON.stringify(value()) === untouched ? starter : value()),
  };
}

async function edit(root) {
  const input = root.querySelector("input");
  const agent = document.querySelector("[data-agent]")?.dataset.agent;
  const tools = agent ? await api("GET", `agent/${agent}/offered-tools`) : [];
  const schemas = new Map(tools.map((tool) => [tool.wireName, tool.inputSchema]));
  const starters = rowList(parseJson(input.value) ?? [], (starter) => starterRow(starter, schemas), {
    most: MAX_STARTERS,
    addText: gettext("Add a starter"),
    removeText: gettext("Remove this starter"),
  });
  root.append(starters.element);
  input.form.addEventListener("submit", () => (input.value = JSON.stringify(starters.value())));
}

// The editor needs the schema of every tool, so it waits until its tab is opened.
const opened = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    opened.unobserve(target);
    edit(target);
  }
});
document.querySelectorAll("[data-starters]").forEach((root) => opened.observe(root));
