import { api } from "../interlock/api.js";
import { showProblem } from "../interlock/live.js";
import { showAddress } from "./address.js";

const form = document.getElementById("automation");
const box = (name) => form.elements.namedItem(name);
const typed = () => ({
  name: box("name").value,
  agentId: Number(box("agent").value),
  message: box("message").value,
  cron: box("cron").value,
  timeZone: box("time_zone").value,
  webhook: box("webhook").checked,
  enabled: box("enabled").checked,
});
// A browser may have put back what was typed before a reload.
form.reset();
const opened = typed();

function save() {
  if (!form.dataset.id) return api("POST", "automation", typed());
  // Only what was changed here, so that saving does not switch on what has switched itself off meanwhile.
  const changes = Object.entries(typed()).filter(([name, value]) => value !== opened[name]);
  return api("PATCH", `automation/${form.dataset.id}`, Object.fromEntries(changes));
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const button = document.getElementById("save");
  button.disabled = true;
  try {
    const { id, webhookUrl } = await save();
    if (!webhookUrl) return location.assign(`/automations/${id}`);
    form.hidden = true;
    showAddress(webhookUrl, `/automations/${id}`);
  } catch (error) {
    button.disabled = false;
    showProblem(error);
  }
});
