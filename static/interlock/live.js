// Keeps the parts marked data-live current while something is unfinished, and runs the page's buttons.
import { gettext } from "./i18n.js";

const REFRESH_MS = 1000;
const IDLE_REFRESH_MS = 10_000;
const TOKEN = "meta[name=csrf-token]";
const liveParts = () => document.querySelectorAll("[data-live]");
const served = new Map([...liveParts()].map((part) => [part.id, part.outerHTML]));

export function showProblem(error) {
  const signedOut = gettext("You are signed out. Sign in again in another tab, then try again here.");
  const textContent = error?.status === 401 ? signedOut : (error?.message ?? "");
  Object.assign(document.getElementById("problem"), { textContent, hidden: !error });
}

async function fetchAgain() {
  const response = await fetch(location.href, { redirect: "error" });
  return response.ok ? new DOMParser().parseFromString(await response.text(), "text/html") : null;
}

// Signing in again ends this page's token, and a reload would lose what was typed.
export async function withPresentLogin(write) {
  try {
    return await write();
  } catch (error) {
    const fresh = error.status === 403 && error.message.startsWith("CSRF") && (await fetchAgain());
    if (!fresh) throw error;
    document.querySelector(TOKEN).content = fresh.querySelector(TOKEN).content;
    return write();
  }
}

async function refresh() {
  const fresh = await fetchAgain();
  if (!fresh) return;
  for (const part of liveParts()) {
    const next = fresh.getElementById(part.id);
    if (!next || next.outerHTML === served.get(part.id)) continue;
    served.set(part.id, next.outerHTML);
    const { scrollLeft, scrollTop } = part;
    const focused = part.contains(document.activeElement) && document.activeElement.getAttribute("href");
    part.replaceWith(next);
    next.scrollTo(scrollLeft, scrollTop);
    if (focused) next.querySelector(`[href="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
  }
}

async function keepCurrent() {
  while (served.size) {
    const pause = document.querySelector("[data-unfinished]") ? REFRESH_MS : IDLE_REFRESH_MS;
    await new Promise((resolve) => setTimeout(resolve, pause));
    // A server that is restarting is asked again next time.
    if (!document.hidden) await refresh().catch(() => {});
  }
}

// A button may ask first (data-confirm), and may lead to another page (data-then).
export function onButtons(selector, act) {
  document.addEventListener("click", async (event) => {
    const button = event.target.closest(selector);
    if (!button || (button.dataset.confirm && !confirm(button.dataset.confirm))) return;
    button.disabled = true;
    try {
      await withPresentLogin(() => act(button));
      showProblem(null);
      if (button.dataset.then) return location.assign(button.dataset.then);
      await refresh();
    } catch (error) {
      showProblem(error);
    }
    button.disabled = false;
  });
}

keepCurrent();
