// Shortcuts. The message in focus is the one that they act on.

import { byId } from "./dom.js";
import { mark, undo } from "./marks.js";
import { messageOf } from "./message.js";
import { loadRecent, rows } from "./recent.js";

const focusedRow = () => document.activeElement.closest(".message");

function move(step) {
  const index = rows().indexOf(focusedRow());
  const row = rows()[index < 0 ? 0 : index + step];
  row?.querySelector(".opener").focus({ preventScroll: true });
  row?.scrollIntoView({ block: "nearest" });
}

function markFocused(label) {
  const row = focusedRow();
  if (!row) return;
  mark(messageOf(row), label);
  if (label && rows().includes(row)) move(1);
}

const MOVES = { j: 1, k: -1 };
const MOVES_IN_LIST = { ...MOVES, ArrowDown: 1, ArrowUp: -1 };
const ACTIONS = {
  s: () => markFocused("spam"),
  h: () => markFocused("ham"),
  f: () => markFocused(null),
  u: undo,
  r: () => loadRecent(),
  c: () => byId("source").focus(),
  "/": () => byId("search").focus(),
  "?": () => byId("keys").showModal(),
};

document.addEventListener("keydown", (event) => {
  if (byId("console").hidden || byId("keys").open || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("textarea, input:not([type=radio])")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  const step = (rows().includes(focusedRow()) ? MOVES_IN_LIST : MOVES)[event.key];
  const action = ACTIONS[event.key];
  if (step || action) event.preventDefault();
  if (step) move(step);
  // A held key must not mark a page of mail unseen.
  else if (!event.repeat) action?.();
});

byId("show-keys").onclick = ACTIONS["?"];
