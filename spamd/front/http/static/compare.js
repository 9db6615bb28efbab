// Shadow mode: where spamd and the other filter disagree, and which of them the marks bear out.

import { call, events } from "./daemon.js";
import { byId, count, element, fillTable } from "./dom.js";
import { messageOf, messageRow } from "./message.js";
import { currentPage, loader, pager, whenOpened } from "./tabs.js";

const RIGHT = { spamd: "spamd was right", other: "the other filter was right", unknown: "not marked yet" };
const NO_SHADOW = "Shadow mode is off. To compare, put spamd after your other filter and set [policy] shadow = true.";
const NO_HEADERS = "No message has had another filter’s verdict. Check that it runs first and adds its headers.";
const list = byId("disagreements");
const chosenRight = () => byId("compare-right").querySelector(":checked").value;
const ask = (right, ids) => call("console/disagreements", { right, ids, before: pages.before() });
const load = loader("compare", () => ask(chosenRight()), show);
const pages = pager("compare", load);
// After a mark the figures change, but the rows stay where they are.
const recount = loader("compare", () => ask("", [...list.children].map((row) => messageOf(row).id).join()), showMarks);

function showMarks({ counts, messages }) {
  showCounts(counts);
  const latest = new Map(messages.map(({ id, right }) => [id, right]));
  for (const row of list.children) {
    const right = latest.get(messageOf(row).id);
    if (right) row.querySelector(".right").textContent = RIGHT[right];
  }
}

function show({ messages, counts, has_older }) {
  showCounts(counts);
  list.replaceChildren(
    ...messages.map((message) => {
      const row = messageRow(message);
      row.querySelector(".tags").append(element("span", { className: "right" }, RIGHT[message.right]));
      return row;
    }),
  );
  byId("no-disagreements").textContent = messages.length ? "" : "No disagreements here.";
  pages.show(messages, has_older);
}

function showCounts(counts) {
  const figure = (by, right) => (counts[`${by}_${right}`] ?? 0).toLocaleString();
  const line = (name, by) => [name, ...Object.keys(RIGHT).map((right) => figure(by, right))];
  fillTable("outcomes", [line("Only spamd flagged", "spamd"), line("Only the other flagged", "other")]);
  showAgreement(counts);
}

function showAgreement({ all: compared, disputed, tagged, shadow }) {
  const agreed = compared - disputed;
  const percent = Math.floor((1000 * agreed) / compared) / 10;
  byId("agreement").textContent = compared
    ? `They agreed on ${agreed.toLocaleString()} of ${count(compared, "message")} (${percent}%) in the last 14 days.`
    : "No scored mail has been compared in the last 14 days.";
  const advice = !shadow ? NO_SHADOW : compared && !tagged ? NO_HEADERS : "";
  if (byId("compare-advice").textContent !== advice) byId("compare-advice").textContent = advice;
}

function reload() {
  pages.reset();
  load();
}

byId("compare-right").onchange = byId("refresh-compare").onclick = reload;
events.addEventListener("marked", () => currentPage() === "compare" && recount());
whenOpened("compare", (isAfresh) => (isAfresh ? reload() : load()));
