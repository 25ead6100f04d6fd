// Says in words who must approve, from the `approvers` of Explain and Replay.
import { api } from "../interlock/api.js";
import { el } from "../interlock/dom.js";
import { interpolate, ngettext } from "../interlock/i18n.js";

const names = new Map();

function groupName(id) {
  if (!names.has(id)) names.set(id, api("GET", `group/${id}`).then(({ name }) => name, () => `#${id}`));
  return names.get(id);
}

export function approversNeeded({ groupId, count }) {
  const badge = el("span", { class: "badge" }, interpolate(ngettext("%s approval", "%s approvals", count), [count]));
  const fromGroup = ngettext("%(count)s approval from %(group)s", "%(count)s approvals from %(group)s", count);
  if (groupId) groupName(groupId).then((group) => (badge.textContent = interpolate(fromGroup, { count, group }, true)));
  return badge;
}
