// The list of recent mail. Rows move only when asked to, so a click never lands on the wrong message.

import { call, events } from "./daemon.js";
import { byId, count, element } from "./dom.js";
import { messageOf, messageRow } from "./message.js";

const TYPING_PAUSE_MS = 200;
const list = byId("messages");
let page = 0;
let latestRequest = 0;
let keepsRecent = true;
let queuedElsewhere = 0;
let typing;

export const chosenUser = () => byId("user").value.trim();

export const rows = () => [...list.children];

export async function loadRecent(wanted = 0) {
  clearTimeout(typing);
  const request = ++latestRequest;
  const query = {
    q: byId("search").value.trim(),
    verdict: byId("kinds").querySelector(":checked").value,
    user: chosenUser(),
  };
  const answer = await call("console/recent", { ...query, page: wanted }).catch((error) => error);
  if (request !== latestRequest) return;
  if (answer instanceof Error) show({ messages: [], page: 0, pages: 1, found: 0 }, query, answer.message);
  else show(answer, query, whyEmpty(query));
}

// Takes the daemon's state at each poll. An empty list fills itself; a full one offers to.
export function noteOverview(overview, hasNewMail) {
  keepsRecent = overview.keeps_recent;
  if (!rows().length) loadRecent();
  else if (hasNewMail) Object.assign(byId("refresh"), { className: "primary", textContent: "Show new mail" });
}

function whyEmpty({ q, verdict }) {
  if (!keepsRecent) return "Recent mail is not recorded. Set [recent] max_messages above 0 to see it here.";
  if (q) return "No recent mail matches. Search looks at subjects, senders, users and ids.";
  return verdict ? `No recent mail is ${verdict}.` : "No mail yet. Messages appear here as spamd scans them.";
}

function show({ messages, pages, found, queued, page: number }, { user }, emptyText) {
  const idsOf = (selector) => [...list.querySelectorAll(selector)].map((row) => messageOf(row).id);
  const [opened, focused] = [idsOf(".message:has([aria-expanded=true])"), idsOf(".message:focus-within")];
  list.inert = false;
  list.replaceChildren(
    ...messages.map((message) => messageRow({ ...message, user }, opened.includes(message.id))),
  );
  rows()
    .find((row) => focused.includes(messageOf(row).id))
    ?.querySelector(".opener")
    .focus();
  page = number;
  byId("no-messages").textContent = messages.length ? "" : emptyText;
  byId("summary").textContent = found ? count(found, "message") : "";
  byId("summary").append(element("span", { id: "queued" }));
  showQueued(queued);
  Object.assign(byId("refresh"), { className: "", textContent: "Refresh" });
  byId("pages").hidden = pages < 2;
  byId("page").textContent = `Page ${page + 1} of ${pages}`;
  byId("previous").disabled = page === 0;
  byId("next").disabled = page === pages - 1;
  const users = new Set(messages.flatMap((message) => message.users).filter((name) => name));
  byId("users").replaceChildren(...[...users].sort().map((value) => element("option", { value })));
}

const unmarkedHere = () =>
  rows()
    .map(messageOf)
    .filter(({ verdict, mark }) => verdict === "unsure" && !mark).length;

function showQueued(queued = 0) {
  queuedElsewhere = queued - unmarkedHere();
  byId("queued").textContent = queued > 0 ? ` · ${queued} unsure to mark` : "";
}

async function turnTo(wanted) {
  await loadRecent(wanted);
  list.querySelector(".opener")?.focus();
}

events.addEventListener("marked", () => showQueued(queuedElsewhere + unmarkedHere()));
byId("search").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(loadRecent, TYPING_PAUSE_MS);
};
byId("search").onkeydown = ({ key, isComposing }) => {
  if (key === "Enter" && !isComposing) turnTo(0);
};
// At once, and not on leaving the box: the click that leaves it may be the one that marks a message.
byId("user").oninput = () => {
  list.inert = true;
  loadRecent(page);
};
byId("kinds").onchange = byId("refresh").onclick = () => loadRecent();
byId("previous").onclick = () => turnTo(page - 1);
byId("next").onclick = () => turnTo(page + 1);
