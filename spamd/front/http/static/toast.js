// Changes run one after another, and each reports in the bar at the foot of the page. The bar's Undo takes
// back the change that the bar shows, and never any other.

import { events } from "./daemon.js";
import { byId } from "./dom.js";

// So a quick "s" then "u" undoes that very mark.
let queue = Promise.resolve();
let offer = null;
let onRecovery = null;

// If a failure leaves the outcome unknown, `findOut` is called once spamd is back.
export function inTurn(step, findOut = null) {
  queue = queue.then(step).catch((error) => {
    const outcome = error.mayBeSaved ? "This may or may not have been saved." : "Not saved.";
    tell([`${outcome} ${error.message}`]);
    byId("toast").className = "failed";
    const later = error.mayBeSaved
      ? "Connected again. Refresh to see whether that was saved."
      : "Connected again. That was not saved, so please repeat it.";
    if (error.passes) onRecovery = (error.mayBeSaved && findOut) || (() => tell([later]));
  });
  return queue;
}

// An offer has the `step` that takes the change back. It may have a `findOut`, and a `name` for the change.
export function tell(parts, offered = null) {
  [offer, onRecovery] = [offered, null];
  Object.assign(byId("toast"), { hidden: false, className: "" });
  byId("toast-text").replaceChildren(...parts);
  byId("undo").hidden = !offer;
}

// A change that is asked for twice should keep the Undo of the first time.
export const isShown = (name) => offer?.name === name;

export function undo() {
  let taken;
  inTurn(
    () => {
      [taken, offer] = [offer, null];
      return taken ? taken.step() : tell(["Nothing to undo. Earlier marks can be undone on the Teaching page."]);
    },
    () => (taken.findOut ? taken.findOut() : tell(["Connected again. Refresh to see whether that was undone."])),
  );
}

events.addEventListener("recovered", () => {
  const step = onRecovery;
  onRecovery = null;
  if (step) inTurn(step, step);
});
byId("undo").onclick = undo;
byId("dismiss").onclick = () => {
  offer = null;
  byId("toast").hidden = true;
};
// By the second click of a double click, another row's button may be under the pointer.
document.addEventListener(
  "click",
  (event) => event.detail > 1 && event.target.closest(".table button, .identity button") && event.stopPropagation(),
  { capture: true },
);
