// The list of recent mail. Rows move only when asked to, so a click never lands on the wrong message.

import { call, events } from "./daemon.js";
import { byId, count, element } from "./dom.js";
import { messageOf, messageRow } from "./message.js";
import { currentPage, whenOpened } from "./tabs.js";
import { loadUsers, markForRecipients, marksForRecipients } from "./users.js";

const [PAGE, TYPING_PAUSE_MS] = [50, 200];
const list = byId("messages");
// The numbers of all that was found. Pages are cut from these, so marks and new mail make Next skip nothing.
let order = [];
let page = 0;
let isLoading = false;
let latestRequest = 0;
let hasOlder = false;
// The rows, on any page, that were unsure and unmarked when the list was made, less those marked since.
let queued = new Set();
let shownQuery;
let searched;
let typing;

const rows = () => [...list.children];

// Without a page it searches afresh.
async function loadRecent(wanted = null) {
  clearTimeout(typing);
  const request = ++latestRequest;
  const query = {
    q: byId("search").value.trim(),
    verdict: byId("kinds").querySelector(":checked").value,
    for_recipients: marksForRecipients(),
  };
  const numbers = wanted !== null && order.slice(wanted * PAGE, (wanted + 1) * PAGE).join();
  isLoading = true;
  const answer = await call("console/recent", { ...query, numbers }).catch((error) => error);
  if (request !== latestRequest) return;
  isLoading = false;
  if (answer instanceof Error) {
    // The rows and the place among them stay, unless they answer another question.
    if (!numbers && JSON.stringify(query) !== shownQuery) {
      order = [];
      show([], "");
    }
    byId("no-messages").textContent = answer.message;
    return;
  }
  if (!numbers) {
    // Whoever looks up a recipient is answering that person's complaint.
    const isNewSearch = query.q !== searched;
    searched = query.q;
    if (isNewSearch && answer.names_recipient && !query.for_recipients) return markForRecipients();
    [order, hasOlder, shownQuery] = [answer.order, answer.has_older, JSON.stringify(query)];
    queued = new Set(order.slice(0, answer.queued));
    Object.assign(byId("refresh"), { className: "", textContent: "Refresh" });
  }
  page = numbers ? wanted : 0;
  show(answer.messages, numbers ? "The mail of this page is no longer on record." : whyEmpty(query));
}

function refresh() {
  loadUsers();
  loadRecent();
}

// Takes the daemon's state at each poll. An empty list fills itself; a full one offers to.
export function noteOverview(hasNewMail) {
  if (currentPage() !== "mail" || isLoading) return;
  if (!rows().length) refresh();
  else if (hasNewMail) Object.assign(byId("refresh"), { className: "primary", textContent: "Show new mail" });
}

function whyEmpty({ q, verdict }) {
  if (q) return "No recent mail matches. A whole address or id also finds mail whose subject is no longer kept.";
  return verdict ? `No recent mail is ${verdict}.` : "No mail yet. Messages appear here as spamd scans them.";
}

function show(messages, emptyText) {
  const [found, pages] = [order.length, Math.ceil(order.length / PAGE)];
  const numbersOf = (selector) => [...list.querySelectorAll(selector)].map((row) => messageOf(row).number);
  const [opened, focused] = [numbersOf(".message:has([aria-expanded=true])"), numbersOf(".message:focus-within")];
  list.inert = false;
  list.replaceChildren(...messages.map((message) => messageRow(message, opened.includes(message.number))));
  rows()
    .find((row) => focused.includes(messageOf(row).number))
    ?.querySelector(".opener")
    .focus();
  byId("no-messages").textContent = messages.length ? "" : emptyText;
  byId("summary").textContent = found ? `${hasOlder ? "the newest " : ""}${count(found, "message")}` : "";
  byId("summary").append(element("span", { id: "queued" }));
  showQueued();
  byId("pages").hidden = pages < 2;
  byId("page").textContent = `Page ${page + 1} of ${pages}`;
  byId("previous").disabled = page === 0;
  byId("next").disabled = page === pages - 1;
}

function showQueued() {
  for (const { number, verdict, mark, has_content } of rows().map(messageOf)) {
    if (verdict === "unsure" && has_content && !mark) queued.add(number);
    else queued.delete(number);
  }
  const place = byId("queued");
  if (place) place.textContent = order.length && queued.size ? ` · ${queued.size} unsure to mark` : "";
}

async function turnTo(wanted) {
  await loadRecent(wanted);
  list.querySelector(".opener")?.focus();
}

events.addEventListener("marked", showQueued);
byId("search").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(loadRecent, TYPING_PAUSE_MS);
};
byId("search").onkeydown = ({ key, isComposing }) => {
  if (key === "Enter" && !isComposing) turnTo(null);
};
events.addEventListener("mark-for-chosen", () => {
  // Until the rows have come again, a click would mark for whoever was chosen before.
  list.inert = true;
  loadRecent();
});
events.addEventListener("recovered", () => order.length && loadRecent(page));
byId("kinds").onchange = () => loadRecent();
byId("refresh").onclick = refresh;
// Coming back to this page keeps the place in the list.
whenOpened("mail", (isAfresh) => (isAfresh || !order.length ? refresh() : loadRecent(page)));
byId("previous").onclick = () => turnTo(page - 1);
byId("next").onclick = () => turnTo(page + 1);
