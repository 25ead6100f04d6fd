// The part of a tool card where a held call is approved or rejected.
import { api } from "../interlock/api.js";
import { refreshApprovalCount } from "../interlock/approval-count.js";
import { el, icon } from "../interlock/dom.js";
import { gettext, shown } from "../interlock/i18n.js";
import { argumentList } from "./values.js";
import { explain, fill, isComposing, report, singleClick } from "./widgets.js";

const RELOAD_MS = 3000;

export function approvalCard(block) {
  const element = el("div", { class: "approval", role: "group", "aria-label": gettext("Approval needed") });
  const path = `approval/${block.approvalId}`;

  let drawn, timer;

  function reloadSoon() {
    clearTimeout(timer);
    timer = setTimeout(() => element.isConnected && load(), RELOAD_MS);
  }

  async function load() {
    try {
      draw(await api("GET", path));
    } catch (error) {
      element.replaceChildren(el("p", { class: "muted" }, explain(error)));
      drawn = null;
      if (!(error.status < 500)) reloadSoon();
    }
  }

  async function decide(verb, body) {
    for (const button of element.querySelectorAll("button")) button.disabled = true;
    // These buttons are about to go, and would take the focus with them.
    element.closest(".tool-card").querySelector("summary").focus({ preventScroll: true });
    const answer = await api("POST", `${path}/${verb}`, body).catch((error) => void report(error));
    drawn = null;
    // The stream tells only of an approval that has closed.
    if (!answer || answer.status === "pending") load();
    refreshApprovalCount();
  }

  function draw(approval) {
    const reason =
      shown(approval.reason, approval.reasonParts) || gettext("This call runs only after a person has approved it.");
    const parts = [el("p", { class: "approval-reason" }, reason), argumentList(block.input), facts(approval)];
    const others = approval.signOffs.filter(({ party, givenAt }) => party !== "requester" || givenAt);
    const state = JSON.stringify([approval.signOffs, approval.canDecide]);
    // Drawing again would take away a comment that is being typed.
    if (state !== drawn) {
      element.replaceChildren(...parts, ...others.map(signOff), approval.canReject ? choices(approval, decide) : "");
    }
    drawn = state;
    if (approval.status === "pending" && approval.signOffs.length > 1) reloadSoon();
  }

  load();
  return element;
}

function signOff({ party, groupName: group, deciderName: name, givenAt }) {
  const wanted =
    party === "group"
      ? fill(gettext("Someone else, in the group %(group)s, has to decide this."), { group })
      : gettext("An Approver or a superuser has to decide this.");
  const given = group
    ? fill(gettext("Approved by %(name)s for %(group)s."), { name, group })
    : fill(gettext("Approved by %(name)s."), { name });
  return el("p", { class: "approval-waiting" }, icon(givenAt ? "check" : "hourglass_top"), givenAt ? given : wanted);
}

function facts({ rule, requesterName, expiresAt }) {
  const time = new Date(expiresAt).toLocaleString(document.documentElement.lang, {
    dateStyle: "medium",
    timeStyle: "short",
  });
  return el(
    "div",
    { class: "approval-facts" },
    rule ? rule.split("\n").map((line) => el("p", {}, gettext("Rule:"), " ", el("code", {}, line))) : null,
    el("p", {}, fill(gettext("Requested by %(name)s. Expires %(time)s."), { name: requesterName, time })),
  );
}

function choices({ canDecide, canAlwaysAllow }, decide) {
  const button = (kind, label, action, title) =>
    el("button", { type: "button", class: `button ${kind}`, onclick: singleClick(action), title }, label);
  const label = gettext("Tell the agent why (optional)");
  const comment = el("input", { type: "text", autocomplete: "off", placeholder: label, "aria-label": label });
  const reject = () => decide("reject", { comment: comment.value });
  comment.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || isComposing(event)) return;
    // The focus moves to the card's summary, which the same key press would unfold.
    event.preventDefault();
    reject();
  });
  const swap = (from, to) => () => {
    from().replaceWith(to());
    to().firstElementChild.focus();
  };
  const always = gettext("Approve, and let everyone who uses this agent call this tool unasked wherever no rule applies.");
  const first = el(
    "div",
    { class: "approval-choices" },
    canDecide && button("button-primary", [icon("check"), gettext("Approve")], () => decide("approve", {})),
    button(
      "button-danger",
      gettext("Reject…"),
      swap(
        () => first,
        () => second,
      ),
    ),
    canAlwaysAllow &&
      button("button-quiet", gettext("Always allow"), () => decide("approve", { alwaysAllow: true }), always),
  );
  const second = el(
    "div",
    { class: "approval-choices" },
    comment,
    button("button-destructive", gettext("Reject"), reject),
    button(
      "button-quiet",
      gettext("Back"),
      swap(
        () => second,
        () => first,
      ),
    ),
  );
  return first;
}

// One sentence on how an approval ended.
export function verdict({ status, deciderName: name, comment }) {
  const sentence = {
    approved: fill(gettext("Approved by %(name)s."), { name }),
    rejected: fill(gettext("Rejected by %(name)s."), { name }),
    expired: gettext("Nobody decided in time."),
    cancelled: gettext("The approval was cancelled."),
  }[status];
  return [sentence, comment && `“${comment}”`].filter(Boolean).join(" ");
}
