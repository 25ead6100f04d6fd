// What Explain is to assume of the conversation. Run takes no notice of it.
import { el } from "../interlock/dom.js";
import { gettext } from "../interlock/i18n.js";

export function trailFields() {
  const untrusted = el("input", { type: "checkbox", name: "untrusted", checked: true });
  const labels = el("input", { class: "plain-field", name: "labels", autocomplete: "off", placeholder: "web, payroll" });
  const message = el("textarea", { class: "plain-field", name: "message", rows: 2 });
  const fields = el(
    "div",
    { class: "panel" },
    el("label", { class: "badges" }, untrusted, gettext("It has seen untrusted text")),
    el("label", { class: "stacked" }, gettext("Labels of the tools whose results it has seen"), labels),
    el("label", { class: "stacked" }, gettext("The person's message"), message),
  );
  return {
    element: el("details", { class: "trail-fields" }, el("summary", {}, gettext("The conversation that Explain assumes")), fields),
    value: () => ({ trail: { untrusted: untrusted.checked, labels: labels.value.match(/[^\s,，、]+/g) ?? [] }, message: message.value }),
  };
}
