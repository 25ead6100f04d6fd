// Small parts of the pages that show decisions.
import { el } from "../interlock/dom.js";
import { gettext } from "../interlock/i18n.js";

const EFFECTS = {
  ALLOW: [gettext("Allow"), "success"],
  APPROVAL: [gettext("Ask for approval"), "warning"],
  DENY: [gettext("Deny"), "danger"],
};

export const badge = (text, tone = "neutral") => el("span", { class: `badge badge-${tone}` }, text);
export const effectBadge = (effect) => badge(...EFFECTS[effect]);
export const notice = (tone, ...content) => el("p", { class: `notice notice-${tone}` }, ...content);
export const link = (href, text) => el("a", { class: "text-link", href }, text);
export const count = (number) => number.toLocaleString(document.documentElement.lang, { maximumFractionDigits: 6 });

export function table(headings, rows) {
  const head = el("thead", {}, el("tr", {}, headings.map((heading) => el("th", {}, heading))));
  const body = el("tbody", {}, rows.map((cells) => el("tr", {}, cells.map((cell) => el("td", {}, cell)))));
  return el("div", { class: "scrolls", tabindex: 0 }, el("table", { class: "data-table" }, head, body));
}

// Wraps an async function that draws, so that only its newest call may do so.
export function newestOnly(load, draw) {
  let newest = 0;
  return async (...args) => {
    const mine = ++newest;
    const answer = await load(...args);
    if (mine === newest) draw(answer);
  };
}
