// Whether the console is the postmaster's or one domain's. The daemon keeps a domain to its own data, and
// this only takes out of the page what it would refuse.

import { byId } from "./dom.js";

const DOMAIN = "spamd-domain";

export const domain = localStorage.getItem(DOMAIN);

// The page is built for one scope, so it must be loaded again if this says that the scope has changed.
export function changeScope(newDomain) {
  if (newDomain) localStorage.setItem(DOMAIN, newDomain);
  else localStorage.removeItem(DOMAIN);
  return newDomain !== domain;
}

if (domain) {
  for (const each of document.querySelectorAll("[data-site-only]")) each.remove();
  for (const each of document.querySelectorAll("[data-in-domain]")) {
    each[each.placeholder ? "placeholder" : "textContent"] = each.dataset.inDomain.replace("DOMAIN", domain);
  }
  byId("activity").hidden = byId("report-domain").parentElement.hidden = true;
  document.title = `spamd: ${domain}`;
}
