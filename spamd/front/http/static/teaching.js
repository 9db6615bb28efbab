// Who taught what, approving held lessons, and taking it back by user, time, batch or single change.

import { call, events, save } from "./daemon.js";
import { byId, count, element, fillTable, moment, sentence } from "./dom.js";
import { domain } from "./scope.js";
import { currentPage, loader, pager, whenOpened } from "./tabs.js";
import { inTurn, tell } from "./toast.js";
import { loadUsers, nameOf, whose } from "./users.js";

const STOPS_FILTERING = " Too few lessons would be left, so filtering would stop and mail would pass unscored.";
const dialog = byId("undoing");
// The daemon's clock decides what "the last 24 hours" are.
let clockOffset = 0;
let since;

const load = loader(
  "teaching",
  () => {
    const seconds = Number(byId("teaching-period").querySelector(":checked").value);
    since = seconds && Date.now() / 1000 + clockOffset - seconds;
    return call("console/teaching", { ...whose(byId("teacher")), since, before: pages.before() });
  },
  show,
);
const pages = pager("teaching", load);

function show({ users, user_count, batches, batch_count, changes, has_older, held, held_count }) {
  const part = (shown, all) => (shown.length < all ? `the first ${shown.length} of ${all.toLocaleString()}` : "");
  byId("teachers-summary").textContent = part(users, user_count) || "most contradictions first";
  byId("batches-summary").textContent = part(batches, batch_count);
  byId("held-summary").textContent = part(held, held_count) || "each counts only for its user until others agree";
  fillTable("held", held.map(heldCells));
  fillTable("teachers", users.map(userCells));
  fillTable("batches", batches.map(batchCells));
  fillTable("changes", changes.map(changeCells));
  pages.show(changes, has_older);
}

function userCells({ name, ham, spam, forgotten, contradictions, last }) {
  const share = contradictions ? ` (${Math.round((100 * contradictions) / (ham + spam))}%)` : "";
  const selection = { user: name, site: !name, since };
  return [
    nameOf(name),
    contradictions.toLocaleString() + share,
    ...[spam, ham, forgotten].map((number) => number.toLocaleString()),
    moment(last),
    undoButton(ham + spam + forgotten, "Undo…", () => confirmUndo(selection)),
  ];
}

function batchCells({ name, users, source, ham, spam, forgotten, last }) {
  const named = users.map((user, index) => (index < 3 ? user || "the site" : "others"));
  return [
    element("code", {}, name),
    element("bdi", {}, named.join(", ")),
    source,
    ...[spam, ham, forgotten].map((number) => number.toLocaleString()),
    moment(last),
    undoButton(ham + spam + forgotten, "Undo…", () => confirmUndo({ batch: name, ...whose(byId("teacher")) })),
  ];
}

function changeCells({ event, id, time, user, source, actor, was, label, contradicts, undone, subject }) {
  const what = !label ? `forgot ${was}` : was && was !== label ? `${was} → ${label}` : label;
  return [
    messageCell(id, subject),
    nameOf(user),
    element("span", { className: `toned ${label ?? "unscored"}` }, what, contradicts && ", against the model"),
    source,
    element("bdi", {}, actor),
    moment(time),
    undoButton(!undone, "Undo", () => undoAll({ event }, `“${what}” by ${user || "the site"} on ${subject ?? id.slice(0, 12)}`)),
  ];
}

function heldCells({ id, user, label, time, subject }) {
  return [
    messageCell(id, subject),
    nameOf(user),
    element("span", { className: `toned ${label}` }, label),
    moment(time),
    !domain && element("button", { onclick: () => approve(user, id) }, "Approve"),
  ];
}

const messageCell = (id, subject) =>
  subject ? element("bdi", {}, subject) : element("code", { title: id }, id.slice(0, 12));

function approve(user, id) {
  const findOut = () => finish("Connected again. The list shows what is still held.");
  inTurn(async () => {
    const { batch } = await save("console/approve", { user, id });
    const step = async () => {
      const answer = await undoInSteps({ batch });
      await finish(answer.undone ? "The lesson is held again." : `Nothing was undone.${leftAlone(answer)}`);
    };
    await finish(`Approved. The lesson of ${user} now counts for everyone.`, { step });
  }, findOut);
}

const undoButton = (hasAny, text, onclick) =>
  hasAny ? element("button", { onclick }, text) : element("span", { className: "quiet" }, "undone");

function inWords({ user, site, since, until, batch }) {
  const when = (seconds) => new Date(seconds * 1000).toLocaleString();
  return [
    user || site ? `by ${user || "the site"}` : "by anyone",
    batch && `in batch ${batch}`,
    since && `from ${when(since)}`,
    until && `until ${when(until)}`,
  ]
    .filter((part) => part)
    .join(", ");
}

function leftAlone({ changed, too_old }) {
  const reasons = [
    changed && `${count(changed, "change")} to a mark that has changed again since`,
    too_old && `${count(too_old, "lesson")} older than the history`,
  ].filter((reason) => reason);
  return reasons.length ? ` Left alone: ${reasons.join(", and ")}.` : "";
}

async function confirmUndo(selection, what = `teaching ${inWords(selection)}`) {
  const [confirm, plan] = [byId("confirm-undo"), byId("undo-plan")];
  const request = (dialog.request = {});
  byId("undo-selection").textContent = sentence(what);
  plan.textContent = "Counting…";
  Object.assign(confirm, { disabled: true, textContent: "Undo" });
  dialog.showModal();
  const answer = await call("console/undo", { ...selection, dry_run: 1 }, "").catch((error) => error);
  if (request !== dialog.request) return;
  if (answer instanceof Error) {
    plan.textContent = answer.message;
    return;
  }
  const changes = count(answer.undone, "change");
  const outlook = answer.undone ? `${changes} would be undone.` : "There is nothing to undo.";
  plan.textContent = outlook + leftAlone(answer) + (answer.stops_filtering ? STOPS_FILTERING : "");
  Object.assign(confirm, { disabled: !answer.undone, textContent: `Undo ${changes}` });
  // What is taught while the dialog is open was not counted, so it stays.
  const until = Math.min(selection.until || Infinity, answer.now);
  confirm.onclick = () => undoAll({ ...selection, until }, what);
}

function undoAll(selection, what) {
  const findOut = () => finish("Connected again. It is safe to undo what is left.");
  inTurn(async () => {
    const { batch, undone, ...rest } = await undoInSteps(selection);
    // Undoing this would bring lessons back, so it asks first too.
    const offer = batch && undone ? { step: () => confirmUndo({ batch }, `the undoing of ${what}`) } : null;
    await finish(`Undid ${count(undone, "change")}: ${what}.${leftAlone(rest)}`, offer);
  }, findOut);
}

async function undoInSteps(selection) {
  let [answer, undone] = [{}, 0];
  do {
    answer = await save("console/undo", { ...selection, into: answer.batch });
    undone += answer.undone;
    if (answer.left) tell([`Undoing, with ${count(answer.left, "change")} to go…`]);
  } while (answer.left);
  return { ...answer, undone };
}

async function finish(text, offer = null) {
  await load();
  tell([text], offer);
}

function reload() {
  pages.reset();
  loadUsers();
  return load();
}

byId("undo-span").onsubmit = (event) => {
  event.preventDefault();
  const [from, until] = ["undo-from", "undo-until"].map((id) => new Date(byId(id).value) / 1000);
  // The box has whole minutes, and the last one counts in full.
  confirmUndo({ ...whose(byId("teacher")), since: from, until: until + 59.999 });
};
byId("teacher").onchange = byId("teaching-period").onchange = byId("refresh-teaching").onclick = reload;
events.addEventListener("overview", ({ detail }) => (clockOffset = detail.now - Date.now() / 1000));
events.addEventListener("marked", () => currentPage() === "teaching" && load());
whenOpened("teaching", (isAfresh) => (isAfresh ? reload() : Promise.all([loadUsers(), load()])));
