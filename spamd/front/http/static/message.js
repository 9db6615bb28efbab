// One message: its verdict, its buttons, and each recipient's explanation.

import { explanation } from "./clues.js";
import { events } from "./daemon.js";
import { element, moment } from "./dom.js";
import { add, allowSender, withoutTag } from "./lists.js";
import { mark } from "./marks.js";
import { domain } from "./scope.js";
import { inTurn } from "./toast.js";

const NOT_AUTHENTICATED =
  "This message was not authenticated, so mail like it will not match. To allow that too, use the Lists page.";
const MAY_BE_FORGED =
  "This message was not authenticated. If its address was forged, the block also stops that address’s real owner.";
const messages = new WeakMap();

const subjectOf = ({ subject }) => (subject === null ? "(subject not kept)" : subject || "(no subject)");

export const messageOf = (row) => messages.get(row);

export function messageRow(message, open = false) {
  const details = element("div", { className: "details", hidden: true });
  const opener = element(
    "button",
    { className: "opener", ariaExpanded: false },
    badge(message),
    element("bdi", { className: "subject" }, subjectOf(message)),
    element("span", { className: "sender quiet" }, ...parties(message)),
    element("span", { className: "tags" }, ...tags(message)),
    message.time && moment(message.time),
  );
  const buttons = element(
    "div",
    { className: "marks" },
    button(message, "ham", "Ham"),
    button(message, "spam", "Spam"),
  );
  const row = element("article", { className: "message" }, opener, buttons, details);
  opener.onclick = () => {
    details.hidden = !details.hidden;
    opener.ariaExpanded = !details.hidden;
  };
  details.append(
    element("div", { className: "why" }, ...whyFor(message)),
    actions(message),
  );
  messages.set(row, message);
  showMark(row, message);
  if (open) opener.onclick();
  return row;
}

const whom = ({ user }) => `for ${user || domain || "the whole site"}`;

function button(message, label, text) {
  // Without its features a message cannot be taught, though a mark on it can still be forgotten.
  const hindrance =
    (label && message.has_content === false && "Too little is kept of this message. Drop its file on this page.") ||
    (domain && !message.user && "Say for which user to check it.");
  const [title, disabled] = [hindrance || whom(message), Boolean(hindrance)];
  const onclick = () => mark(message, label);
  return element("button", { className: label ?? "forget", title, disabled, onclick }, text);
}

function showMark(row, { mark, personal }) {
  const { user } = Object.assign(messageOf(row), { mark, personal });
  for (const choice of row.querySelectorAll(".marks button")) choice.ariaPressed = choice.className === mark;
  const forget = row.querySelector(".forget");
  if (!mark && forget === document.activeElement) row.querySelector(".opener").focus();
  forget.hidden = !mark;
  const reach = user ? `${personal ? "personal" : "shared"} mark of ${user}` : "marked for the whole site";
  row.querySelector(".reach").textContent = mark === "unknown" ? "mark not known just now" : mark ? reach : "";
}

function badge({ verdict, probability }) {
  const percent = Math.round(probability * 100);
  const chance = percent === 0 ? "<1%" : percent === 100 ? ">99%" : `${percent}%`;
  return element(
    "span",
    { className: `verdict ${verdict}` },
    element("b", {}, verdict),
    probability !== null && element("small", { title: "Probability of spam" }, chance),
  );
}

function parties({ sender, recipient }) {
  const from = element("bdi", {}, sender || "(no sender)");
  return recipient ? [from, " → ", element("bdi", {}, recipient)] : [from];
}

function tags({ reason, outcome, direction, other }) {
  const texts = [
    { rejected: "rejected", deferred: "deferred", checked: "only checked" }[outcome],
    direction === "outbound" && "outgoing",
    reason !== "model" && reason,
    other && `other filter: ${other === "none" ? "not flagged" : other}`,
  ];
  const shown = texts.filter((text) => text).map((text) => element("span", {}, text));
  return [...shown, element("span", { className: "reach" })];
}

function whyFor(message) {
  const { story, envelope_sender, queue_id, client, message_id, findings } = message;
  const facts = Object.entries({
    "Envelope sender": envelope_sender === "" ? "none, as in a bounce" : envelope_sender,
    "Queue id": queue_id,
    Client: client,
    "Message-ID": message_id,
    Found: findings.map(({ name, detail }) => detail ?? name).join("; "),
  }).filter(([, value]) => value);
  return [
    story && element("p", { className: "story" }, element("bdi", {}, story)),
    ...facts.map(([name, value]) => element("p", { className: "quiet" }, `${name}: `, element("bdi", {}, value))),
    ...(message.has_content === false ? [] : explanation(message)),
  ];
}

function actions(message) {
  const { id, from, user, authenticated, reason } = message;
  const entry = from && withoutTag(from);
  const title = `${entry}, ${whom(message)}`;
  const listing = (text, step) => from && element("button", { title, onclick: () => inTurn(step) }, text);
  const block = () => add({ action: "block", entry, user }, authenticated ? "" : MAY_BE_FORGED);
  const isForged = reason === "impersonation" && !authenticated;
  return element(
    "p",
    { className: "identity quiet" },
    element("code", {}, id),
    button(message, null, "Forget mark"),
    listing("Always allow this sender", () => allowSender(from, user, authenticated ? "" : NOT_AUTHENTICATED)),
    isForged ? "The address may be forged, so a block could stop its real owner." : listing("Block this sender", block),
  );
}

events.addEventListener("marked", ({ detail }) => {
  for (const row of document.querySelectorAll(".message")) {
    if (messageOf(row).id === detail.id && messageOf(row).user === detail.user) showMark(row, detail);
  }
});
