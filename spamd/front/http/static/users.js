// The boxes that choose a user, and whom marks are for. That choice lasts as long as the browser's tab.

import { announce, call } from "./daemon.js";
import { byId, element } from "./dom.js";
import { domain } from "./scope.js";

const [MARK_FOR, REACH] = ["spamd-mark-for", "spamd-reach"];
// No user's name starts with a space.
const SITE_ONLY = " site";
let offered;

export const marksForRecipients = () => byId("mark-for").value === "recipient";

export function markForRecipients() {
  byId("mark-for").value = "recipient";
  byId("mark-for").onchange();
}

export const isPersonal = () => byId("reach").querySelector(":checked").value === "personal";

// The query for a box that also offers everyone and the site.
export const whose = (box) => (box.value === SITE_ONLY ? { site: 1 } : { user: box.value });

export const nameOf = (user) => element("bdi", {}, user || "the site");

// If this fails, the boxes keep what they have, and the page that asked shows its own error.
export async function loadUsers() {
  const answer = await call("console/users").catch(() => null);
  if (!answer || String(answer.users) === offered) return;
  offered = String(answer.users);
  for (const box of document.querySelectorAll("select.users")) offer(box, answer.users, box.value);
  byId("users").replaceChildren(...answer.users.map((value) => element("option", { value })));
}

function offer(box, users, chosen) {
  const isNamed = chosen && chosen !== SITE_ONLY;
  const names = isNamed && !users.includes(chosen) ? [chosen, ...users] : users;
  const group = element("optgroup", { label: "Users", hidden: !names.length });
  for (const name of names) group.append(element("option", { value: name }, name));
  box.querySelector("optgroup")?.remove();
  box.append(group);
  box.value = chosen;
}

function showReach() {
  byId("reach").hidden = !marksForRecipients();
  byId("reach-note").textContent = !marksForRecipients()
    ? "A mark teaches the filter for everyone."
    : isPersonal()
      ? "A personal mark changes nobody else’s scores."
      : "A shared mark also teaches the site, as the recipient’s own reports do.";
}

byId("mark-for").value = domain ? "recipient" : (sessionStorage.getItem(MARK_FOR) ?? "site");
byId("reach").elements[sessionStorage.getItem(REACH) === "shared" ? 1 : 0].checked = true;
showReach();
byId("mark-for").onchange = () => {
  sessionStorage.setItem(MARK_FOR, byId("mark-for").value);
  sessionStorage.removeItem(REACH);
  byId("reach").elements[0].checked = true;
  showReach();
  announce("mark-for-chosen");
};
byId("reach").onchange = ({ target }) => {
  sessionStorage.setItem(REACH, target.value);
  showReach();
};
