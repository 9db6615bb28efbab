// Why a message got its verdict: the reason in words, and the table of clues.

import { element, sentence } from "./dom.js";

const REASONS = {
  model: "the lessons that the filter has learned",
  marked: "this user marked this message",
  allowed: "the sender is on an allow list",
  blocked: "the sender is on a block list",
  exempt: "the recipient is exempt from filtering",
  reply: "it answers mail that the site sent",
  upstream: "another filter had flagged it",
  correspondent: "this user has written to the sender",
  impersonation: "it forges an own domain or a protected name",
  test: "it holds the GTUBE test string",
};

export function explanation({ clues = [], remainder = 0, score, verdict, reason, cause }) {
  if (verdict === "unscored") {
    const text = "Not scored: the filter had too few lessons, or could not read the message.";
    return [element("p", { className: "quiet" }, text)];
  }
  const why = element("bdi", {}, sentence(cause || REASONS[reason] || reason));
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
  return [element("p", { className: "reason" }, element("b", {}, `Reason: ${reason}. `), why), table];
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
