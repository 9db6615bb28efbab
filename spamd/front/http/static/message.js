// One message: its verdict, its buttons and its clues.

import { events } from "./daemon.js";
import { clock, day, element } from "./dom.js";
import { mark } from "./marks.js";

const messages = new WeakMap();

export const messageOf = (row) => messages.get(row);

export function messageRow(message, open = false) {
  const details = element("div", { className: "details", hidden: !open }, ...explanation(message));
  const opener = element(
    "button",
    { className: "opener", ariaExpanded: open },
    element(
      "span",
      { className: `verdict ${message.verdict}` },
      element("b", {}, message.verdict),
      chance(message),
    ),
    element("bdi", { className: "subject" }, message.subject || "(no subject)"),
    element("span", { className: "sender quiet" }, ...parties(message)),
    message.time && time(new Date(message.time * 1000)),
  );
  opener.onclick = () => {
    details.hidden = !details.hidden;
    opener.ariaExpanded = !details.hidden;
  };
  const buttons = element(
    "div",
    { className: "marks" },
    button(message, "ham", "Ham"),
    button(message, "spam", "Spam"),
  );
  const row = element("article", { className: "message" }, opener, buttons, details);
  messages.set(row, message);
  showMark(row, message.mark);
  return row;
}

function button(message, label, text) {
  return element("button", { className: label ?? "forget", onclick: () => mark(message, label) }, text);
}

function showMark(row, label) {
  messageOf(row).mark = label;
  for (const choice of row.querySelectorAll(".marks button")) choice.ariaPressed = choice.className === label;
  row.querySelector(".forget").hidden = !label;
}

function chance({ probability }) {
  if (probability === null) return "";
  const percent = Math.round(probability * 100);
  const text = percent === 0 ? "<1%" : percent === 100 ? ">99%" : `${percent}%`;
  return element("small", { title: "Probability of spam" }, text);
}

function parties({ sender, users = [] }) {
  const named = users.filter((user) => user);
  const to = named.slice(0, 2).join(", ") + (named.length > 2 ? " and others" : "");
  return [element("bdi", {}, sender || "(no sender)"), to && " → ", to && element("bdi", {}, to)];
}

function time(date) {
  const text = date.toDateString() === new Date().toDateString() ? clock(date) : day(date);
  return element(
    "time",
    { className: "quiet", dateTime: date.toISOString(), title: date.toLocaleString() },
    text,
  );
}

function explanation(message) {
  const { clues = [], remainder = 0, score, verdict, id } = message;
  const identity = element(
    "p",
    { className: "identity quiet" },
    element("code", {}, id),
    button(message, null, "Forget mark"),
  );
  if (verdict === "unscored") {
    const reason = "Not scored: the filter had too few lessons, or could not read the message.";
    return [element("p", { className: "quiet" }, reason), identity];
  }
  const longest = Math.max(...clues.map(({ weight }) => Math.abs(weight))) || 1;
  const lines = clues
    .toSorted((a, b) => b.weight - a.weight)
    .map(({ token, weight }) => line(element("bdi", {}, token), weight, bar(weight / longest)));
  const headings = ["Clue", "ham · spam", "Weight"].map((text) => element("th", { scope: "col" }, text));
  const table = element(
    "table",
    { className: "clues", ariaLabel: "Clues, in log-odds of spam" },
    element("thead", {}, element("tr", {}, ...headings)),
    element("tbody", {}, ...lines),
    element("tfoot", {}, line("Everything else", remainder), line("Score", score)),
  );
  return [table, identity];
}

function bar(share) {
  const node = element("i", { className: share > 0 ? "spam" : "ham" });
  node.style.width = `${50 * Math.abs(share)}%`;
  return node;
}

function line(name, weight, picture) {
  return element(
    "tr",
    {},
    element("th", { scope: "row" }, name),
    element("td", { className: picture ? "bar" : "" }, picture),
    element("td", { className: "weight" }, `${weight < 0 ? "−" : "+"}${Math.abs(weight).toFixed(2)}`),
  );
}

events.addEventListener("marked", ({ detail: { id, user, label } }) => {
  for (const row of document.querySelectorAll(".message")) {
    if (messageOf(row).id === id && messageOf(row).user === user) showMark(row, label);
  }
});
