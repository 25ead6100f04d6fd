// Keeps the banner true on a page that stays open. The server draws it.
import { fetchHtml } from "../interlock/api.js";

const POLL_MS = 5000;

const banner = document.querySelector("[data-pause-banner]");

async function refresh() {
  if (document.hidden) return;
  // While the server is away, or the login has ended, the banner stands as it is.
  const page = await fetchHtml("/pauses/banner").catch(() => null);
  if (!page) return;
  const fresh = page.querySelector("[data-pause-banner]");
  if (fresh.innerHTML !== banner.innerHTML) banner.replaceChildren(...fresh.childNodes);
}

setInterval(refresh, POLL_MS);
document.addEventListener("visibilitychange", refresh);
