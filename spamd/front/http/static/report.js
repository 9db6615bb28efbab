// The figures of a month or another span of days, for the site or one domain.

import { chart, VERDICTS } from "./charts.js";
import { call } from "./daemon.js";
import { byId, day, element } from "./dom.js";
import { loader, whenOpened } from "./tabs.js";

const [month, since, until, domain] = ["month", "since", "until", "domain"].map((id) => byId(`report-${id}`));
const load = loader(
  "report",
  () => call("console/report", { month: month.value, since: since.value, until: until.value, domain: domain.value }),
  show,
);

function show({ title, notes, days, sections }) {
  const periods = days.map((each) => ({ name: day(new Date(`${each.day}T00:00`)), counts: [each] }));
  byId("report-title").textContent = title;
  byId("report-chart").replaceChildren(chart("Each day", VERDICTS, periods));
  byId("report-notes").textContent = notes.join(" ");
  byId("report-tables").replaceChildren(...sections.filter(({ rows }) => rows.length).map(card));
}

function card({ title, columns, rows }) {
  const heading = (text, index) => element("th", { scope: "col", className: index ? "number" : "" }, text);
  const figure = (number, index) => {
    const cell = element("td", { className: "number" }, number.toLocaleString());
    cell.dataset.column = columns[index + 1];
    return cell;
  };
  const line = ([name, ...numbers]) =>
    element("tr", {}, element("th", { scope: "row" }, element("bdi", {}, name)), ...numbers.map(figure));
  return element(
    "section",
    { className: "card", ariaLabel: title },
    element("div", { className: "title" }, element("h2", {}, title)),
    element(
      "table",
      { className: "table" },
      element("thead", {}, element("tr", {}, ...columns.map(heading))),
      element("tbody", {}, ...rows.map(line)),
    ),
  );
}

month.oninput = () => (since.value = until.value = "");
since.oninput = until.oninput = () => (month.value = "");
byId("report-form").onsubmit = (event) => {
  event.preventDefault();
  load();
};
whenOpened("report", load);
