// The review of a server's flow. Filters only hide rows, so the footer counts all that a save would change.
import { fill } from "../agents/flow.js";
import { interpolate, ngettext } from "../interlock/i18n.js";

const part = (name) => document.getElementById(`flow-${name}`);
const rows = [...part("tools").querySelectorAll("article")];
const tick = (row, name) => row.querySelector(`[name^=${name}_]`);
const flowOf = (row) => [...row.querySelectorAll(".flow-widget [name]")].map((input) => (input.type === "checkbox" ? input.checked : input.value)).join("\n");
const drawn = new Map(rows.map((row) => [row, flowOf(row)]));

function changes(row) {
  const isMarked = tick(row, "read_only").checked !== JSON.parse(tick(row, "opened").value).read_only;
  return isMarked || (tick(row, "save")?.checked ?? ("edited" in row.dataset || flowOf(row) !== drawn.get(row)));
}

function count() {
  const total = rows.filter((row) => row.classList.toggle("changes", changes(row))).length;
  part("count")?.replaceChildren(interpolate(ngettext("Saving changes %s tool.", "Saving changes %s tools.", total), [total]));
}

function filter() {
  const [words, status] = [part("search").value.trim().toLowerCase(), part("status").value];
  for (const row of rows) row.hidden = !row.querySelector("a").textContent.toLowerCase().includes(words) || ![row.dataset.status, ""].includes(status);
  part("nothing").hidden = rows.some((row) => !row.hidden);
}

part("tools").addEventListener("input", ({ target }) => {
  const save = target.closest(".flow-widget") && tick(target.closest("article"), "save");
  if (save) save.checked = true;
  count();
});
part("tools").addEventListener("click", ({ target }) => {
  if (target.dataset.proposal) fill(target.closest("article"), JSON.parse(target.dataset.proposal));
});
for (const button of document.querySelectorAll("[data-ticks]")) {
  button.addEventListener("click", () => {
    for (const box of part("tools").querySelectorAll(button.dataset.ticks)) box.checked = true;
    count();
  });
}
part("search").addEventListener("input", filter);
part("status").addEventListener("change", filter);
// Enter in a box would save every row.
document.getElementById("flow_form").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target.matches("input")) event.preventDefault();
});
count();
