// Shortcuts. The message in focus is the one that they act on.

import { byId } from "./dom.js";
import { mark } from "./marks.js";
import { messageOf } from "./message.js";
import { currentPage, goTo, reloadPage } from "./tabs.js";
import { undo } from "./toast.js";

const rows = () => [...(byId(`${currentPage()}-page`).querySelector(".messages")?.children ?? [])];
const focusedRow = () => document.activeElement.closest(".message");

let latest = null;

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
  latest = { row, leftAt: focusedRow() };
}

// The focus goes back with the mark, so that the next key acts on that message again.
function undoAndReturn() {
  if (latest && latest.leftAt === focusedRow()) latest.row.querySelector(".opener").focus();
  undo();
}

const MOVES = { j: 1, k: -1 };
const MOVES_IN_LIST = { ...MOVES, ArrowDown: 1, ArrowUp: -1 };
const ACTIONS = {
  s: () => markFocused("spam"),
  h: () => markFocused("ham"),
  f: () => markFocused(null),
  u: undoAndReturn,
  r: () => reloadPage(true),
  c: () => byId("source").focus(),
  "/": () => byId(`${currentPage()}-page`).querySelector("[type=search]")?.focus(),
  ...Object.fromEntries(Array.from({ length: 9 }, (_, index) => [index + 1, () => goTo(index)])),
  "?": () => byId("keys").showModal(),
};

document.addEventListener("keydown", (event) => {
  if (byId("console").hidden || document.querySelector("dialog[open]")) return;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("textarea, select, input:not([type=radio], [type=checkbox])")) {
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
