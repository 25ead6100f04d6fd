import "../accounts/copy.js";

export function showAddress(address, back) {
  const panel = document.getElementById("address");
  panel.querySelector("pre").textContent = address;
  panel.querySelector("a").href = back;
  panel.hidden = false;
  panel.querySelector("[data-copy]").focus();
}
