import { api } from "../interlock/api.js";
import { onButtons } from "../interlock/live.js";
import { showAddress } from "./address.js";

const path = document.getElementById("header").dataset.path;
const actions = {
  run: () => api("POST", `${path}/run`),
  enable: () => api("PATCH", path, { enabled: true }),
  disable: () => api("PATCH", path, { enabled: false }),
  renew: async () => showAddress((await api("POST", `${path}/renew-webhook`)).webhookUrl, location.pathname),
  delete: () => api("DELETE", path),
};

onButtons("[data-action]", (button) => actions[button.dataset.action]());
