// Decides the cards that are ticked. Only a person's own click ticks one, so a card that comes later is left out.
import { gettext, interpolate } from "../interlock/i18n.js";

const TICK = "[data-approval] [name=selected]";

export class SelectionBar {
  #bar;
  #root;
  #decide;

  // decide(cards, decision, comment) answers whether all were decided.
  constructor(bar, root, decide) {
    this.#bar = bar;
    this.#root = root;
    this.#decide = decide;
    root.addEventListener("change", ({ target }) => {
      if (target === this.#part("[name=all]")) for (const tick of this.#ticks) tick.checked = target.checked;
      this.#draw();
    });
    bar.addEventListener("click", ({ target }) => target.matches("button") && this.#send(target.value));
    // Cards come and go by themselves.
    new MutationObserver(() => this.#draw()).observe(root, { childList: true, subtree: true });
    this.#draw();
  }

  #part(selector) {
    return this.#bar.querySelector(selector);
  }

  get #ticks() {
    return [...this.#root.querySelectorAll(TICK)];
  }

  #draw() {
    const total = this.#ticks.length;
    const count = this.#ticks.filter(({ checked }) => checked).length;
    const isOfUse = total > 1 || count > 0;
    this.#root.classList.toggle("has-several", isOfUse);
    this.#bar.hidden = !isOfUse;
    this.#part(".approval-actions").hidden = !count;
    this.#part("[name=all]").checked = count > 0 && count === total;
    this.#part("[name=all]").indeterminate = count > 0 && count < total;
    const text = interpolate(gettext("%(count)s of %(total)s selected"), { count, total }, true);
    // Writing it again would wake the observer for ever.
    if (this.#part("output").value !== text) this.#part("output").value = text;
  }

  async #send(decision) {
    const cards = this.#ticks.filter(({ checked }) => checked).map((tick) => tick.closest("[data-approval]"));
    const box = this.#part("[name=comment]");
    const buttons = this.#bar.querySelectorAll("button");
    for (const button of buttons) button.disabled = true;
    if (await this.#decide(cards, decision, box.value)) box.value = "";
    for (const button of buttons) button.disabled = false;
  }
}
