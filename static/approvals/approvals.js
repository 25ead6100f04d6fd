// Sends decisions, and keeps the approval cards on the page up to date. The server draws the cards.
import { api } from "../interlock/api.js";
import { refreshApprovalCount } from "../interlock/approval-count.js";
import { el } from "../interlock/dom.js";
import { gettext } from "../interlock/i18n.js";

const POLL_MS = 3000;
const MAX_WATCHED = 100;

const list = document.querySelector("[data-approvals]");
const cardOf = (id) => list.querySelector(`[data-approval="${id}"]`);

async function fetchCards(parameters) {
  const query = new URLSearchParams(parameters);
  // While the server is away, or the login has ended, the cards stand as they are.
  const response = await fetch(`/approvals/changes?${query}`, { redirect: "error" }).catch(() => null);
  if (!response?.ok) return [];
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  return [...page.querySelectorAll("[data-approval]")];
}

async function refresh() {
  const cards = [...list.querySelectorAll("[data-approval]")].slice(-MAX_WATCHED);
  const shown = cards.map(({ dataset }) => `${dataset.approval}:${dataset.state}`);
  for (const card of await fetchCards({ shown, view: list.dataset.view ?? "" })) {
    const old = cardOf(card.dataset.approval);
    if (!old) list.append(card);
    else if (old.dataset.state !== card.dataset.state) replace(old, card);
  }
}

function replace(old, card) {
  // At the same height, or the next card's buttons could slide under someone's pointer.
  card.style.minHeight = `${old.offsetHeight}px`;
  card.className = old.className;
  const focused = old.contains(document.activeElement) && document.activeElement;
  // Another group's yes must not take away a comment that is being typed.
  const [typed, blank] = [old, card].map((each) => each.querySelector("[name=comment]"));
  old.replaceWith(card);
  if (typed) blank?.replaceWith(typed);
  if (focused) (focused.isConnected ? focused : card).focus({ preventScroll: true });
}

async function decide(card, decision) {
  const id = card.dataset.approval;
  const buttons = card.querySelectorAll("[data-decision]");
  const box = card.querySelector("[name=comment]");
  const comment = box.value;
  card.focus({ preventScroll: true });
  card.querySelector("[role=alert]")?.remove();
  for (const button of buttons) button.disabled = true;
  let problem;
  try {
    if (decision === "reject") await api("POST", `approval/${id}/reject`, { comment });
    else await api("POST", `approval/${id}/approve`, { comment, alwaysAllow: decision === "always" });
    box.value = "";
  } catch (error) {
    problem = error.status ? error.message : gettext("Interlock did not answer. Try again.");
    for (const button of buttons) button.disabled = false;
  }
  await Promise.all([refresh(), refreshApprovalCount()]);
  if (problem) cardOf(id).append(el("p", { class: "notice notice-error", role: "alert" }, problem));
}

async function showLinked() {
  const id = location.hash.match(/^#(\d{1,18})$/)?.[1];
  if (!id) return;
  const card = cardOf(id) ?? (await fetchCards({ whole: id }))[0];
  if (!card) {
    const text = gettext("That approval does not exist, or it is not yours to see.");
    list.before(el("p", { class: "notice notice-warning", role: "alert" }, text));
    return;
  }
  if (!cardOf(id)) list.prepend(card);
  list.querySelector(".is-linked")?.classList.remove("is-linked");
  cardOf(id).classList.add("is-linked");
  cardOf(id).focus();
}

async function showWhole(id) {
  const [card] = await fetchCards({ whole: id });
  if (card) replace(cardOf(id), card);
}

list.addEventListener("click", ({ target }) => {
  if (target.closest("[data-show-whole]")) showWhole(target.closest("[data-approval]").dataset.approval);
  const button = target.closest("[data-decision]");
  if (button) decide(button.closest("[data-approval]"), button.dataset.decision);
});
addEventListener("hashchange", showLinked);
setInterval(() => document.hidden || refresh(), POLL_MS);
showLinked();
