// The allow and block lists: their page, and the changes that a message's buttons make.

import { call, save } from "./daemon.js";
import { byId, count, element, fillTable, moment, sentence } from "./dom.js";
import { currentPage, loader, whenOpened } from "./tabs.js";
import { inTurn, isShown, tell } from "./toast.js";
import { loadUsers, nameOf, whose } from "./users.js";

const [PAGE, TYPING_PAUSE_MS] = [50, 200];
const TONES = { allow: "ham", block: "spam", excuse: "unsure" };
let offset = 0;
let typing;

const load = loader(
  "lists",
  () => call("v1/lists", { ...whose(byId("list-owner")), q: byId("list-search").value, offset, limit: PAGE }),
  show,
);

function show({ entries, total }) {
  if (offset && !entries.length) return turnTo(Math.max(0, offset - PAGE));
  byId("lists-summary").textContent = total ? count(total, "entry", "entries") : "";
  fillTable("entries", entries.map(cells));
  byId("lists-pages").hidden = total <= PAGE;
  byId("newer-entries").disabled = !offset;
  byId("older-entries").disabled = offset + PAGE >= total;
}

function cells(listed) {
  const { entry, action, user, unauthenticated, time } = listed;
  const rule = unauthenticated ? "allow, even unauthenticated" : action;
  return [
    element("bdi", {}, entry),
    element("span", { className: `toned ${TONES[action]}` }, rule),
    nameOf(user),
    moment(time),
    element("button", { ariaLabel: `Remove ${entry}`, onclick: () => inTurn(() => remove(listed)) }, "Remove"),
  ];
}

const put = ({ action, entry, user, unauthenticated }) =>
  save(`v1/lists/${action}`, { entry, user, unauthenticated });

// An entry such as "top" is taken only as it was typed, with a dot before it. Other domains may have one too.
const putBack = (listed) => put(/[@:]|^[\d./]+$/.test(listed.entry) ? listed : { ...listed, entry: `.${listed.entry}` });

const unlist = ({ action, entry, user }) => save("v1/lists/unlist", { action, entry, user });

// `note` follows the daemon's own warnings.
export async function add(wanted, note = "") {
  const { listed, replaced, warnings } = await put(wanted);
  const name = JSON.stringify([listed.action, listed.entry, listed.user, listed.unauthenticated]);
  const isSame = replaced?.action === listed.action && replaced.unauthenticated === listed.unauthenticated;
  if (isSame) return isShown(name) || report("Already listed", listed, note);
  const step = () => (replaced ? putBack(replaced) : unlist(listed)).then(() => report("Undone", listed));
  const what = { allow: "Allowed", block: "Blocked", excuse: "Excused" }[listed.action];
  await report(what, listed, [...warnings.map(sentence), note].join(" ").trim(), { name, step });
}

// A sender may change the tag with each mailing, so the entry leaves it out.
export const withoutTag = (address) => address.replace(/^([^+]+)\+.*@/, "$1@");

// It never narrows an allow that is there, and names the blocks that still come first.
export async function allowSender(address, user, note) {
  const [entry, owner] = [withoutTag(address), user || null];
  const { entries } = await call("v1/lists", { q: address });
  const unauthenticated = entries.some((each) => each.entry === entry && each.user === owner && each.unauthenticated);
  const comesFirst = (each) =>
    each.entry === entry ? !owner && each.user : each.entry === address && (!owner || [null, owner].includes(each.user));
  const blocks = entries.filter((each) => each.action === "block" && comesFirst(each));
  const named = blocks.slice(0, 3).map((each) => `${each.entry} for ${each.user ?? "the site"}`);
  const more = blocks.length > named.length ? ", and others" : "";
  const warning = blocks.length ? `A block still wins: ${named.join(", ")}${more}. Remove it on the Lists page.` : "";
  await add({ action: "allow", entry, user, unauthenticated }, `${warning} ${unauthenticated ? "" : note}`.trim());
}

async function remove(listed) {
  const { removed } = await unlist(listed);
  const step = () => putBack(removed).then(() => report("Put back", removed));
  await report(removed ? "Removed" : "Already removed", listed, "", removed && { step });
}

async function report(what, { entry, user }, note = "", offer = null) {
  if (currentPage() === "lists") await load();
  tell([`${what} for `, nameOf(user), ": ", element("bdi", {}, entry), note && `. ${note}`], offer);
}

function turnTo(start) {
  offset = start;
  return load();
}

const chosenAction = () => byId("list-action").querySelector(":checked").value;

byId("list-form").onsubmit = (event) => {
  event.preventDefault();
  const [action, entry, problem] = [chosenAction(), byId("list-entry"), byId("entry-problem")];
  const unauthenticated = action === "allow" && byId("unauthenticated").checked;
  const wanted = { action, entry: entry.value, user: byId("list-user").value.trim(), unauthenticated };
  problem.textContent = "";
  inTurn(async () => {
    try {
      await add(wanted);
      if (entry.value === wanted.entry) [entry.value, byId("unauthenticated").checked] = ["", false];
    } catch (error) {
      if (error.status !== 400) throw error;
      problem.textContent = error.message;
    }
  });
};
byId("list-entry").oninput = () => (byId("entry-problem").textContent = "");
byId("list-action").onchange = () => (byId("unauthenticated").disabled = chosenAction() !== "allow");
byId("list-search").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(turnTo, TYPING_PAUSE_MS, 0);
};
byId("list-owner").onchange = () => turnTo(0);
byId("newer-entries").onclick = () => turnTo(Math.max(0, offset - PAGE));
byId("older-entries").onclick = () => turnTo(offset + PAGE);
whenOpened("lists", (isAfresh) => {
  loadUsers();
  turnTo(isAfresh ? 0 : offset);
});
