// Marking and undoing. A message has `id`, `subject`, `mark`, the `user` that the mark is for, and a
// `source` if it was pasted.

import { call, events } from "./daemon.js";
import { byId, element } from "./dom.js";

const done = [];
// Steps run one after another, so a quick "s" then "u" undoes that very mark.
let queue = Promise.resolve();

// The label is "ham", "spam", or null to forget.
export function mark(message, label) {
  inTurn(async () => {
    const before = message.mark;
    if (before === label) return;
    await teach(message, label);
    done.push({ message, before });
    tell(label ? `Marked as ${label}` : "Forgot the mark", message);
  });
}

export function undo() {
  inTurn(async () => {
    if (!done.length) return toast("Nothing to undo.");
    const { message, before } = done.at(-1);
    try {
      await teach(message, before);
    } catch (error) {
      // The message has left the record, so trying again cannot help.
      if (error.status === 404) done.pop();
      throw error;
    }
    done.pop();
    tell(before ? `Undone, back to ${before}` : "Undone", message);
  });
}

function inTurn(step) {
  queue = queue.then(step).catch((error) => toast(`Not saved. ${error.message}`, null, true));
}

async function teach({ id, user, source }, label) {
  const path = source ? "v1/feedback" : `v1/messages/${id}`;
  await call(`${path}/${label ?? "forget"}`, { user }, source ?? "");
  events.dispatchEvent(new CustomEvent("marked", { detail: { id, user, label } }));
}

function tell(what, { subject, user }) {
  toast(`${what}${user ? ` for ${user}` : ""}: `, element("bdi", {}, subject || "(no subject)"));
}

function toast(text, subject = null, failed = false) {
  Object.assign(byId("toast"), { hidden: false, className: failed ? "failed" : "" });
  byId("toast-text").replaceChildren(text, subject ?? "");
  byId("undo").hidden = failed || !done.length;
}

byId("undo").onclick = undo;
byId("dismiss").onclick = () => (byId("toast").hidden = true);
