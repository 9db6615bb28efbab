// The users who have sent spam-like mail in the last hour, and lifting their limits.

import { call, save } from "./daemon.js";
import { byId, count, element, fillTable } from "./dom.js";
import { domain } from "./scope.js";
import { loader, whenOpened } from "./tabs.js";
import { inTurn, tell } from "./toast.js";
import { loadUsers, nameOf } from "./users.js";

const STATES = {
  limited: { tone: "spam", changes: ["lift", "exempt"] },
  sending: { tone: "unscored", changes: ["exempt"] },
  lifted: { tone: "unsure", changes: ["reset", "exempt"] },
  exempt: { tone: "ham", changes: ["reset"] },
};
const CHANGES = {
  lift: { button: "Lift for an hour", outcome: "All mail passes for the next hour" },
  exempt: { button: "Exempt", outcome: "Exempt from the limits" },
  reset: { button: "Limit again", outcome: "The limits apply, counting from now" },
};

const load = loader("accounts", () => call("console/accounts"), show);

function show({ accounts, total, max_spam_recipients, max_recipients }) {
  const limits = [
    max_spam_recipients && `${count(max_spam_recipients, "recipient")} of spam-like mail`,
    max_recipients && `${count(max_recipients, "recipient")} in all`,
  ].filter((text) => text);
  const advice = domain
    ? "Only the postmaster can lift a limit."
    : "If an account was stolen, change its password and delete its mail from the queue before you lift its limit.";
  byId("accounts-note").textContent = limits.length
    ? `A user’s mail is deferred after ${limits.join(", or ")} in an hour. ${advice}`
    : "The limits on outgoing mail are off.";
  byId("accounts-summary").textContent = accounts.length < total ? `the first ${accounts.length} of ${total}` : "";
  fillTable("outgoing", accounts.map(cells));
}

function cells({ user, state, spam_recipients, recipients }) {
  const button = (name) => element("button", { onclick: () => change(name, user) }, CHANGES[name].button);
  return [
    nameOf(user),
    element("span", { className: `toned ${STATES[state].tone}` }, state),
    spam_recipients.toLocaleString(),
    recipients?.toLocaleString() ?? "not counted",
    !domain && element("span", { className: "buttons" }, ...STATES[state].changes.map(button)),
  ];
}

function change(name, user) {
  return inTurn(async () => {
    await save(`console/accounts/${name}`, { user });
    await load();
    tell([`${CHANGES[name].outcome}: `, nameOf(user)]);
  });
}

byId("exempt-form")?.addEventListener("submit", (event) => {
  event.preventDefault();
  change("exempt", byId("exempt-user").value.trim());
  event.target.reset();
});
byId("refresh-accounts").onclick = load;
whenOpened("accounts", () => Promise.all([loadUsers(), load()]));
