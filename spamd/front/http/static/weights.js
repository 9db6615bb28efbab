// The Checks page: each check's prior, its counts on this site's mail, and its weight now.

import { call } from "./daemon.js";
import { byId, fillTable } from "./dom.js";
import { loader, whenOpened } from "./tabs.js";

const signed = (number) =>
  number.toLocaleString([], { signDisplay: "exceptZero", minimumFractionDigits: 1, maximumFractionDigits: 1 });
const share = (found, checked) => `${found.toLocaleString()} of ${checked.toLocaleString()}`;

function show({ checks }) {
  const rows = checks.map(({ name, prior, spam_found, spam_checked, ham_found, ham_checked, weight }) => [
    name,
    signed(prior),
    share(spam_found, spam_checked),
    share(ham_found, ham_checked),
    signed(weight),
  ]);
  fillTable("weights", rows);
  byId("no-weights").textContent = rows.length ? "" : "No check that has a weight is on.";
}

const load = loader("checks", () => call("console/checks"), show);
byId("refresh-checks").onclick = load;
whenOpened("checks", load);
