// Offers the paths among a server's arguments as those of its sandbox.
import { el } from "../interlock/dom.js";
import { gettext } from "../interlock/i18n.js";

// The whole argument, or what follows an option's name or the scheme of a file.
const PATH = /^(?:\[plain\])?(?:--?[\w-]+=)?(?:\[plain\])?(?:file:\/\/|sqlite:\/\/\/)?(\/[^/*][^*]*)$/;
// A script needs the modules beside it, and SQLite writes its journal there.
const SCRIPT = /\.(py|[cm]?js|ts|sh|rb|jar)$/;
const DATABASE = /\.(db|sqlite3?|duckdb)$/;

const linesOf = (box) => box.value.split("\n").map((line) => line.trim()).filter(Boolean);
const folderOf = (path) => path.slice(0, path.lastIndexOf("/")) || path;

export function proposePaths(form) {
  const { args, sandbox_files: files, sandbox_paths: writable, sandbox_read_paths: readable } = form.elements;
  const offer = el("div", { class: "notice proposed-paths" });

  function missing() {
    const named = files.value === "named" ? [...linesOf(writable), ...linesOf(readable)] : [];
    const isCovered = (path) => named.some((folder) => `${path}/`.startsWith(folder.replace(/\/?$/, "/")));
    const paths = linesOf(args).map((argument) => PATH.exec(argument)?.[1]);
    const boxes = new Map();
    for (const path of paths.filter((path) => path && !path.includes("[secret") && !isCovered(path))) {
      const needed = SCRIPT.test(path) || DATABASE.test(path) ? folderOf(path) : path;
      if (boxes.get(needed) !== writable) boxes.set(needed, SCRIPT.test(path) ? readable : writable);
    }
    return [...boxes];
  }

  function accept() {
    for (const [path, box] of missing()) box.value = [...new Set([...linesOf(box), path])].join("\n");
    files.value = "named";
    for (const type of ["input", "change"]) files.dispatchEvent(new Event(type, { bubbles: true }));
    writable.focus();
  }

  function show() {
    const paths = missing().map(([path]) => path);
    offer.hidden = !paths.length;
    // Leaving a box to click the button must not replace that button.
    if (offer.dataset.paths === paths.join("\n")) return;
    offer.dataset.paths = paths.join("\n");
    offer.replaceChildren(
      el("p", {}, gettext("The arguments name these paths:"), paths.map((path) => el("code", {}, path))),
      el("button", { class: "button", type: "button", onclick: accept }, gettext("Use these paths")),
    );
  }

  files.closest(".form-row").querySelector(".grow").append(offer);
  form.addEventListener("input", show);
  show();
}
