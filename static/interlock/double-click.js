// Once a click has sent something, the rest of a double click goes nowhere: not even to what has moved under the pointer.
let hasSent = false;

export function noteSent() {
  hasSent = true;
}

function dropRepeat(event) {
  if (event.detail <= 1) hasSent = false;
  else if (hasSent) {
    event.preventDefault();
    event.stopImmediatePropagation();
  }
}

addEventListener("click", dropRepeat, { capture: true });
addEventListener("submit", (event) => event.defaultPrevented || noteSent());
