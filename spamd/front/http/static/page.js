// Signing in and out, and the daemon's state, which is polled while the page is in view.

import "./accounts.js";
import { drawCharts } from "./charts.js";
import "./check.js";
import "./compare.js";
import { announce, call, events, hasSession, signIn, signOut } from "./daemon.js";
import { byId, element, sentence } from "./dom.js";
import "./keys.js";
import { noteOverview } from "./recent.js";
import "./report.js";
import { domain } from "./scope.js";
import { showPage } from "./tabs.js";
import "./teaching.js";
import "./weights.js";

const [POLL_MS, RETRY_MS] = [5000, 2000];
let newest;
let nextPoll;
let hasFailed = false;

async function poll() {
  if (byId("console").hidden || document.hidden) return;
  try {
    const overview = await call("console/overview");
    showState(overview);
    drawCharts(overview);
    showJournal(overview);
    noteOverview(overview.newest > newest);
    newest = overview.newest ?? newest;
    announce("overview", overview);
    if (hasFailed && overview.store_up) {
      hasFailed = false;
      announce("recovered");
    }
  } catch (error) {
    setState("spam", "Not connected", error.message);
  }
  pollIn(hasFailed ? RETRY_MS : POLL_MS);
}

function pollIn(delay) {
  clearTimeout(nextPoll);
  nextPoll = setTimeout(poll, delay);
}

function showState({ store_up, trained, lessons, version }) {
  const taught = domain ?? `${lessons.ham.toLocaleString()} ham and ${lessons.spam.toLocaleString()} spam lessons`;
  byId("version").textContent = `spamd ${version}`;
  if (!store_up) {
    const meanwhile = trained ? "Mail is still scored" : "Mail passes unscored";
    setState(
      "spam",
      "Store away",
      `The store is away. ${meanwhile}, and marking has to wait until it is back.`,
    );
  } else if (!trained) {
    const advice = domain
      ? "Mail passes unscored until the filter has been taught enough ham and spam."
      : `Mail passes unscored until there are ${lessons.needed} lessons each of ham and spam. ` +
        'Mark mail here, or teach whole mailboxes with "spamd learn".';
    setState("unsure", `Learning · ${taught}`, advice);
  } else {
    setState("ham", `Filtering · ${taught}`, "");
  }
}

function showJournal({ journal_failure, gaps, keeps_content }) {
  const notice = [
    journal_failure && `${sentence(journal_failure)} Mail goes on, and its rows wait to be written.`,
    ...gaps.map(sentence),
    !keeps_content && "The settings keep no subjects or clues, so mail cannot be marked from this list.",
  ]
    .filter((text) => text)
    .join(" ");
  if (byId("journal-notice").textContent !== notice) byId("journal-notice").textContent = notice;
}

function setState(colour, text, notice) {
  byId("state").replaceChildren(element("i", { className: colour }), text);
  // Screen readers announce each write.
  if (byId("notice").textContent !== notice) byId("notice").textContent = notice;
}

function show(isSignedIn, problem = "") {
  byId("console").hidden = !isSignedIn;
  byId("door").hidden = isSignedIn;
  byId("sign-in-problem").textContent = problem;
  if (isSignedIn) {
    showPage();
    poll();
  } else {
    for (const each of document.querySelectorAll(".messages, .table tbody, #report-chart")) each.replaceChildren();
    document.querySelector("dialog[open]")?.close();
    byId("toast").hidden = true;
    byId("token").select();
  }
}

byId("sign-in").onsubmit = async (event) => {
  event.preventDefault();
  try {
    if (await signIn(byId("token").value)) return location.reload();
    byId("token").value = "";
    show(true);
  } catch (error) {
    show(false, error.message);
  }
};
byId("sign-out").onclick = () => signOut().then(() => location.reload());
events.addEventListener("signed-out", () => show(false, "The session has ended. Sign in again."));
events.addEventListener("marked", () => pollIn(500));
events.addEventListener("failed", () => {
  if (!hasFailed) pollIn(RETRY_MS);
  hasFailed = true;
});
for (const link of document.querySelectorAll("[data-jump]")) {
  link.onclick = () => byId(link.dataset.jump).scrollIntoView();
}
byId("refresh").addEventListener("click", () => pollIn(0));
document.addEventListener("visibilitychange", poll);
show(hasSession());
