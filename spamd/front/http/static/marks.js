// Marking and undoing. A message has `id`, `subject`, the `user` that the mark is for, and a `source` if it
// was pasted.

import { announce, call, save } from "./daemon.js";
import { element } from "./dom.js";
import { inTurn, isShown, tell } from "./toast.js";
import { isPersonal } from "./users.js";

// The label is "ham", "spam", or null to forget.
export function mark(message, label) {
  const { id, user, source } = message;
  const personal = Boolean(user) && isPersonal();
  const findOut = async () => report(`Connected again. ${await standing(message)}`, message);
  inTurn(async () => {
    const query = { id: !source && id, label: label ?? "forget", user, personal };
    const { event } = await save("console/mark", query, source);
    announce("marked", { id, user, mark: label, personal: Boolean(label) && personal });
    const name = JSON.stringify([id, user, label, personal]);
    if (!event && isShown(name)) return;
    const what = label
      ? `${event ? "Marked" : "Already marked"} as ${label}${reach(user, personal)}`
      : `${event ? "Forgot the mark" : "There was no mark"} of ${user || "the whole site"}`;
    report(what, message, event && { name, step: () => undo(event, message), findOut });
  }, findOut);
}

// The daemon takes back that one change, so the lesson before it returns as it was, whatever this page showed.
async function undo(event, message) {
  const { undone, changed } = await save("console/undo", { event });
  const failure = changed ? "the mark has been changed elsewhere since" : "it is undone already, or too old";
  const outcome = undone ? "Undone" : `Not undone, as ${failure}`;
  report(await standing(message).then((now) => `${outcome}. ${now}`, () => outcome), message);
}

async function standing({ id, user }) {
  const { mark, personal } = await call("console/current-mark", { id, user });
  announce("marked", { id, user, mark, personal });
  return mark ? `It is marked as ${mark}${reach(user, personal)}` : "It has no mark";
}

const reach = (user, personal) => (user ? ` for ${user} (${personal ? "personal" : "shared"})` : " for the whole site");

function report(what, { subject }, offer = null) {
  tell([`${what}: `, element("bdi", {}, subject || "(no subject)")], offer);
}
