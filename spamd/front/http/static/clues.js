// Why a message got its verdict: the table of clues.

import { element } from "./dom.js";

export function explanation({ clues = [], remainder = 0, score, verdict, reason }) {
  if (verdict === "unscored") {
    const text = "Not scored: the filter had too few lessons, or could not read the message.";
    return [element("p", { className: "quiet" }, text)];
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
  return [element("p", { className: "reason" }, element("b", {}, `Reason: ${reason}`)), table];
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
