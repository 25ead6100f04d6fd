// Offers the known paths of a flow widget as buttons. Its text boxes stay the values that are posted.
import { el } from "../interlock/dom.js";
import { gettext } from "../interlock/i18n.js";

const FIRST_SHOWN = 10;

function offerPaths(part) {
  const box = part.querySelector(".plain-field");
  const nowhere = part.querySelector("[type=checkbox]");
  const known = JSON.parse(part.dataset.paths);
  const offered = new Set(known.slice(0, FIRST_SHOWN));
  const buttons = el("div", { class: "flow-paths" });
  const chosen = () => box.value.split(/[,，、]/).map((path) => path.trim()).filter(Boolean);

  function toggle(path) {
    const paths = new Set(chosen());
    if (!paths.delete(path)) paths.add(path);
    box.value = [...paths].join(", ");
    offered.add(path);
    box.dispatchEvent(new Event("input", { bubbles: true }));
    [...buttons.children].find((button) => button.value === path).focus();
  }

  function showAll() {
    known.forEach((path) => offered.add(path));
    box.hidden = false;
    // What is typed next is another path, and must not run into one that is there.
    box.value = [...chosen(), ""].join(", ");
    draw();
    box.focus();
    box.setSelectionRange(box.value.length, box.value.length);
  }

  function draw() {
    const paths = chosen();
    const button = (path) => el("button", { type: "button", value: path, "aria-pressed": String(paths.includes(path)), onclick: () => toggle(path) }, path);
    const more = box.hidden ? [el("button", { type: "button", class: "flow-more", onclick: showAll }, gettext("Add…"))] : [];
    buttons.replaceChildren(...[...new Set([...offered, ...paths])].map(button), ...more);
    if (nowhere) {
      nowhere.checked &&= !paths.length;
      nowhere.parentElement.hidden = paths.length > 0;
    }
  }

  box.hidden = true;
  box.before(buttons);
  box.addEventListener("input", draw);
  draw();
}

export function fill(widget, flow) {
  const input = (part) => widget.querySelector(`[name$=_${part}]`);
  input("targets").value = flow.targets?.join(", ") ?? "";
  input("nowhere").checked = flow.targets?.length === 0;
  input("voucher").value = flow.vouchedBy ?? "any";
  input("trusted").value = flow.trustedFields?.join(", ") ?? "";
  for (const part of ["targets", "trusted"]) input(part).dispatchEvent(new Event("input", { bubbles: true }));
}

document.querySelectorAll(".flow-widget [data-paths]").forEach(offerPaths);
