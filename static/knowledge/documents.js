// Uploads, and the list of a base's documents with their progress.
// Some texts are joined with +, because xgettext 0.21 loses the rest of this file when they are template literals.
import { api } from "../interlock/api.js";
import { el, icon } from "../interlock/dom.js";
import { gettext, interpolate, ngettext } from "../interlock/i18n.js";

const POLL_MS = 1000;
const SHOWN = 200;
const STATUSES = {
  queued: [gettext("Queued"), "neutral"],
  indexing: [gettext("Indexing"), "info"],
  ready: [gettext("Ready"), "success"],
  failed: [gettext("Failed"), "danger"],
};

const panel = document.getElementById("documents");
const part = (name) => panel.querySelector(`[data-${name}]`);
const path = `knowledge-base/${panel.dataset.base}/documents`;
const rows = new Map();
let uploading = 0;
let timer;

function report(message) {
  part("problems").append(el("p", { class: "notice notice-error" }, message));
}

function size(bytes) {
  const [unit, value] = bytes < 1 << 20 ? ["kilobyte", Math.ceil(bytes / 1024)] : ["megabyte", bytes / (1 << 20)];
  return value.toLocaleString(document.documentElement.lang, { style: "unit", unit, maximumFractionDigits: 1 });
}

function actionButton(symbol, label, request) {
  const onclick = () => request()?.catch((error) => report(error.message)).then(refresh);
  return el("button", { type: "button", title: label, "aria-label": label, onclick }, icon(symbol));
}

function actions({ id, name }) {
  const remove = () => (confirm(interpolate(gettext("Delete %s?"), [name])) ? api("DELETE", "document/" + id) : null);
  return el(
    "span",
    { class: "document-actions" },
    actionButton("refresh", interpolate(gettext("Index %s again"), [name]), () => api("POST", `document/${id}/reindex`)),
    actionButton("delete", interpolate(gettext("Delete %s"), [name]), remove),
  );
}

function row(item) {
  const [label, tone] = STATUSES[item.status];
  const warning = item.status === "ready" && item.warning;
  const passages = interpolate(ngettext("%s passage", "%s passages", item.passageCount), [item.passageCount]);
  return el(
    "li",
    { class: "document" },
    el(
      "div",
      {},
      el("a", { class: "source", href: "/api/document/" + item.id + "/download" }, item.name),
      el("small", {}, item.passageCount ? `${size(item.size)} · ${passages}` : size(item.size)),
    ),
    el("span", { class: "badge badge-" + (warning ? "warning" : tone) }, label),
    "editable" in panel.dataset && actions(item),
    item.status === "indexing" && el("progress", { max: 100, value: item.progress, "aria-label": label }),
    item.error ? el("p", { class: "problem" }, item.error) : null,
    warning ? el("p", { class: "caution" }, warning) : null,
  );
}

// Rows that did not change stay as they are, so that polling takes nobody's focus or selection.
function show(items) {
  const list = part("list");
  const wanted = new Map(items.map((item) => [JSON.stringify(item), item]));
  for (const [key, element] of rows) {
    if (!wanted.has(key) && rows.delete(key)) element.remove();
  }
  [...wanted].forEach(([key, item], position) => {
    if (rows.has(key)) return;
    rows.set(key, row(item));
    list.insertBefore(rows.get(key), list.children[position] ?? null);
  });
}

function summary(total) {
  if (uploading) return interpolate(ngettext("Uploading %s file…", "Uploading %s files…", uploading), [uploading]);
  if (total > SHOWN) return interpolate(gettext("The newest %s of %s"), [SHOWN, total]);
  return total ? String(total) : gettext("None yet");
}

async function refresh() {
  let again = true;
  try {
    const { items, total } = await api("GET", `${path}?size=${SHOWN}`);
    show(items);
    part("summary").textContent = summary(total);
    again = items.some((item) => ["queued", "indexing"].includes(item.status));
  } catch (error) {
    part("summary").textContent = error.message;
    again = !(error.status < 500);
  }
  clearTimeout(timer);
  if (again) timer = setTimeout(refresh, POLL_MS);
}

async function send(file) {
  const limit = Number(panel.dataset.maxMegabytes);
  if (file.size > limit * 2 ** 20) {
    throw new Error(interpolate(gettext("%s is larger than %s MB. Split it into several files."), [file.name, limit]));
  }
  const form = new FormData();
  form.append("file", file);
  await api("POST", path, form);
}

// One request a file, so that a bad one fails alone.
async function upload(files) {
  part("problems").replaceChildren();
  uploading += files.length;
  for (const file of files) {
    part("summary").textContent = summary();
    await send(file).catch(({ message }) => report(message.includes(file.name) ? message : `${file.name}: ${message}`));
    uploading -= 1;
    await refresh();
  }
}

const input = panel.querySelector("input[type=file]");

function chosen(event) {
  // Unfold listens on every file input, and fails on one that is not its own widget.
  event.stopPropagation();
  upload([...input.files]);
  input.value = "";
}

panel.addEventListener("change", chosen, { capture: true });
for (const type of ["dragenter", "dragleave", "drop"]) {
  input?.addEventListener(type, () => input.parentElement.classList.toggle("dragging", type === "dragenter"));
}
window.addEventListener("beforeunload", (event) => uploading && event.preventDefault());
refresh();
