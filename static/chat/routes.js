// The address says what is on screen: /chat?agent=CODE or /chat/SESSION. Parts of the page meet through these events.

export const page = new EventTarget();

export const openSessionId = () => location.pathname.split("/")[2] || null;

export function go(address, state = null) {
  if (address !== location.pathname + location.search) history.pushState(state, "", address);
  page.dispatchEvent(new Event("route"));
}

export const sessionsChanged = () => page.dispatchEvent(new Event("sessions"));

addEventListener("popstate", () => page.dispatchEvent(new Event("route")));

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-route]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(link.getAttribute("href"), { sought: link.dataset.sought });
});
