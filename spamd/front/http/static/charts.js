// Stacked bars of verdicts and of corrections, by hour or by local day.

import { byId, clock, day, element } from "./dom.js";

const HOUR = 3600;
export const VERDICTS = ["ham", "unsure", "spam", "unscored"].map((key) => ({ key, colour: key, name: key }));
const CORRECTIONS = [
  { key: "corrected_spam", colour: "spam", name: "missed spam" },
  { key: "corrected_ham", colour: "ham", name: "wrongly flagged" },
];
let latest;

export function drawCharts(overview) {
  latest = overview;
  const { activity, now } = overview;
  if (!activity) {
    byId("charts").replaceChildren(element("p", { className: "empty" }, "No figures while the journal is away."));
    return;
  }
  const periods = byId("period").querySelector(":checked").value === "hours" ? hours(now) : days(now);
  for (const [hour, counts] of Object.entries(activity)) {
    periods.findLast(({ start }) => start <= Number(hour))?.counts.push(counts);
  }
  byId("charts").replaceChildren(
    chart("Verdicts", VERDICTS, periods),
    chart("Corrections", CORRECTIONS, periods),
  );
}

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

function hours(now) {
  return Array.from({ length: 24 }, (_, index) => {
    const start = (Math.floor(now / HOUR) - 23 + index) * HOUR;
    return { start, name: clock(new Date(start * 1000)), counts: [] };
  });
}

function days(now) {
  const today = new Date(now * 1000);
  return Array.from({ length: 14 }, (_, index) => {
    const date = new Date(today.getFullYear(), today.getMonth(), today.getDate() - 13 + index);
    return { start: date / 1000, name: day(date), counts: [] };
  });
}

// Each period has a `name`, and `counts` to add up.
export function chart(title, series, periods) {
  const values = periods.map((period) =>
    series.map(({ key }) => sum(period.counts.map((counts) => counts[key] ?? 0))),
  );
  const totals = series.map((_, index) => sum(values.map((column) => column[index])));
  const peak = Math.max(...values.map(sum));
  const words = (numbers) =>
    numbers.map((number, index) => `${number.toLocaleString()} ${series[index].name}`);
  const columns = values.map((numbers, index) => {
    const pieces = numbers.map((number, kind) => number && piece(series[kind].colour, number / peak));
    return element("div", { title: `${periods[index].name}: ${words(numbers).join(", ")}` }, ...pieces);
  });
  const legend = words(totals).map((text, index) => {
    const isWorthNaming = totals[index] || series[index].key !== "unscored";
    return isWorthNaming && element("li", { className: series[index].colour }, text);
  });
  const ticks = [0, periods.length >> 1, periods.length - 1].map((index) =>
    element("span", {}, periods[index].name),
  );
  return element(
    "figure",
    { className: `chart ${title.toLowerCase().replace(" ", "-")}` },
    element(
      "figcaption",
      {},
      title,
      element("span", { className: "quiet" }, peak ? `peak ${peak.toLocaleString()}` : "none"),
    ),
    element(
      "div",
      { className: "plot", role: "img", ariaLabel: `${title}: ${words(totals).join(", ")}` },
      ...columns,
    ),
    element("div", { className: "ticks quiet", ariaHidden: true }, ...ticks),
    element("ul", {}, ...legend),
  );
}

function piece(colour, share) {
  const node = element("i", { className: colour });
  node.style.height = `${share * 100}%`;
  return node;
}

byId("period").onchange = () => latest && drawCharts(latest);
