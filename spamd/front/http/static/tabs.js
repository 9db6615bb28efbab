// The console's pages. The address names the one in view, so it survives a reload and Back works.

import { events } from "./daemon.js";
import { byId } from "./dom.js";

const links = [...byId("tabs").children];
const loaders = new Map();

export const currentPage = () => (links.find(({ hash }) => hash === location.hash) ?? links[0]).hash.slice(1);

export const whenOpened = (name, load) => loaders.set(name, load);

export const reloadPage = (isAfresh) => loaders.get(currentPage())(isAfresh);

export const goTo = (number) => links[number]?.click();

export function showPage() {
  for (const link of links) {
    const name = link.hash.slice(1);
    byId(`${name}-page`).hidden = name !== currentPage();
    link.ariaCurrent = name === currentPage() ? "page" : null;
  }
  if (!byId("console").hidden) reloadPage(false);
}

// Loads a page's data. Only the newest request is shown, and an error gives way to the data once spamd is back.
export function loader(name, ask, show) {
  let latest = 0;
  let hasFailed = false;
  async function load() {
    const request = ++latest;
    byId(`${name}-page`).ariaBusy = true;
    const answer = await ask().catch((error) => error);
    if (request !== latest) return;
    hasFailed = answer instanceof Error;
    byId(`${name}-page`).ariaBusy = false;
    byId(`${name}-problem`).textContent = hasFailed ? answer.message : "";
    if (!hasFailed) show(answer);
  }
  events.addEventListener("recovered", () => hasFailed && currentPage() === name && load());
  return load;
}

// Pages through a list that is newest first. Each starts at a time, so changes to one shift no other.
export function pager(name, load) {
  let starts = [];
  let last;
  const [newer, older] = byId(`${name}-pages`).querySelectorAll("button");
  newer.onclick = () => {
    starts.pop();
    load();
  };
  older.onclick = () => {
    if (starts.at(-1) !== last) starts.push(last);
    load();
  };
  return {
    before: () => starts.at(-1),
    reset: () => (starts = []),
    show(items, hasOlder) {
      last = items.at(-1)?.time;
      [newer.disabled, older.disabled] = [!starts.length, !hasOlder];
      byId(`${name}-pages`).hidden = !starts.length && !hasOlder;
    },
  };
}

window.addEventListener("hashchange", showPage);
