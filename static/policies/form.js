// Checks a rule while it is being written, and replays the call log under it before it is saved.
import { api } from "../interlock/api.js";
import { el } from "../interlock/dom.js";
import { gettext, interpolate, ngettext } from "../interlock/i18n.js";
import { approversNeeded } from "./approvers.js";
import { badge, count, effectBadge, link, newestOnly, notice, table } from "./parts.js";

const TYPING_PAUSE_MS = 350;
const DAY_MS = 86_400_000;

const panel = document.querySelector("[data-rule]");
const form = panel.closest("form");
const savedId = Number(panel.dataset.rule) || null;
const part = (name) => panel.querySelector(`[data-${name}]`);

function rule() {
  const value = (name) => form.elements[name].value;
  const id = (name) => Number(value(name)) || null;
  const ticked = (name) => form.elements[name].checked;
  return {
    agentId: id("agent"),
    serverId: id("server"),
    toolName: value("tool_name").trim(),
    effect: value("effect"),
    condition: value("condition"),
    approverGroupId: id("approver_group"),
    approvalsNeeded: (value("effect") === "APPROVAL" && id("approvals_needed")) || 1,
    quota: value("quota_max") ? { max: Number(value("quota_max")), window: value("quota_window").trim(), sum: value("quota_sum"), per: value("quota_per") } : null,
    guardrail: value("effect") === "DENY" ? !ticked("allow_exceptions") : value("effect") === "APPROVAL" && ticked("guardrail"),
    enabled: ticked("enabled"),
  };
}

async function review() {
  const written = rule();
  part("replay").disabled = true;
  if (!written.toolName || !written.effect) {
    return { nodes: [el("p", { class: "muted" }, gettext("Name a tool and an effect to see what the rule would do."))] };
  }
  try {
    const { warnings, toolCount, tools } = await api("POST", "policy/review", { ...written, id: savedId });
    const covers = interpolate(ngettext("Covers %s tool:", "Covers %s tools:", toolCount), [count(toolCount)]);
    const names = el("p", { class: "badges" }, covers, tools.map((name) => badge(name)), toolCount > tools.length && "…");
    return { valid: true, nodes: [...(toolCount ? [names] : []), ...warnings.map((text) => notice("warning", text))] };
  } catch (error) {
    return { nodes: [notice("error", error.message)] };
  }
}

const showReview = newestOnly(review, ({ valid, nodes }) => {
  part("review").replaceChildren(...nodes);
  part("replay").disabled = !valid;
});

function verdict({ effect, approvers, granted, heldByFlow }) {
  if (heldByFlow) return [effectBadge(effect), badge(gettext("By flow"), "info")];
  return [effectBadge(effect), ...(granted ? [badge(gettext("By a grant"), "info")] : approvers.map(approversNeeded))];
}

function sampleRow(sample) {
  const when = new Date(sample.createdAt).toLocaleString(document.documentElement.lang);
  return [
    link(`/admin/audit/callrecord/${sample.callLogId}/change/`, when),
    sample.callerName,
    sample.agentCode,
    sample.toolName,
    el("code", { class: "mono two-lines" }, sample.arguments ? JSON.stringify(sample.arguments) : "–"),
    el("span", { class: "badges" }, verdict(sample.before), "→", verdict(sample.after)),
  ];
}

function report({ examined, changed, failed, withheld, estimated, flowMayHold, complete, transitions, samples }) {
  const figures = { examined: count(examined), changed: count(changed), failed: count(failed), withheld: count(withheld), estimated: count(estimated), checked: count(flowMayHold) };
  const say = (text) => interpolate(text, figures, true);
  const hidden = gettext(
    "Calls left out: %(withheld)s. A condition reads their arguments, which only their caller, an auditor or a superuser may read, or which retention has dropped.",
  );
  const guessed = gettext(
    "Calls whose trail was estimated: %(estimated)s. The log shows a session's own calls, but not what a fork inherited or an edit took back.",
  );
  const unchecked = gettext("Newly allowed calls that flow may still hold: %(checked)s. A replay does not check their targets again.");
  const headings = [gettext("Time"), gettext("Caller"), gettext("Agent"), gettext("Tool"), gettext("Arguments"), gettext("Change")];
  return [
    el("h2", {}, say(gettext("Decisions that would change: %(changed)s of %(examined)s"))),
    !complete && notice("warning", gettext("Time ran out, so only some of the calls were replayed.")),
    failed > 0 && notice("warning", say(gettext("Calls on which a condition failed: %(failed)s. The stricter outcome stands for those."))),
    withheld > 0 && notice("info", say(hidden)),
    estimated > 0 && notice("info", say(guessed)),
    flowMayHold > 0 && notice("info", say(unchecked)),
    ...transitions.map((step) => el("p", { class: "badges" }, effectBadge(step.before), "→", effectBadge(step.after), count(step.count))),
    samples.length > 0 && table(headings, samples.map(sampleRow)),
  ].filter(Boolean);
}

const showReport = newestOnly(
  async (wanted) => {
    if (!wanted) return [];
    part("report").replaceChildren(el("p", { class: "muted" }, gettext("Replaying…")));
    const days = part("days").value;
    const change = {
      add: [rule()],
      remove: savedId ? [savedId] : [],
      since: days ? new Date(Date.now() - days * DAY_MS).toISOString() : null,
    };
    return api("POST", "policy/replay", change).then(report, (error) => [notice("error", error.message)]);
  },
  (nodes) => part("report").replaceChildren(...nodes),
);

let pause;
form.addEventListener("input", ({ target }) => {
  if (target.name === "reason" || panel.contains(target)) return;
  // A report on the rule as it was would mislead.
  showReport(false);
  clearTimeout(pause);
  pause = setTimeout(showReview, TYPING_PAUSE_MS);
});
part("replay").addEventListener("click", () => showReport(true));
showReview();
