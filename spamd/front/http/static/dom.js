// Builds the page from text nodes only, so nothing in a message can become markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter((child) => child));
  return node;
}

export const count = (number, noun, plural = `${noun}s`) =>
  `${number.toLocaleString()} ${number === 1 ? noun : plural}`;

// A first word that is an address, a domain or a name in quotes keeps its case.
export const sentence = (text) => `${text.replace(/^[a-z](?=[a-z']*[ ,:;])/, (first) => first.toUpperCase())}.`;

export const clock = (date) => date.toLocaleTimeString([], { hour: "numeric", minute: "2-digit" });

export const day = (date) => date.toLocaleDateString([], { day: "numeric", month: "short" });

export function moment(seconds) {
  const date = new Date(seconds * 1000);
  const isToday = date.toDateString() === new Date().toDateString();
  const text = isToday ? clock(date) : `${day(date)}, ${clock(date)}`;
  return element("time", { className: "quiet", dateTime: date.toISOString(), title: date.toLocaleString() }, text);
}

// Each row is a list of texts or nodes. A cell takes its column's class, and its name for narrow screens.
export function fillTable(id, rows) {
  const table = byId(id);
  const columns = [...table.tHead.rows[0].cells];
  const focused = [...table.tBodies[0].rows].findIndex((row) => row.matches(":focus-within"));
  const cell = (content, index) => {
    const { className, textContent, children } = columns[index];
    const node = element(index ? "td" : "th", { className, scope: "row" }, content);
    if (!children.length) node.dataset.column = textContent;
    return node;
  };
  table.tBodies[0].replaceChildren(...rows.map((cells) => element("tr", {}, ...cells.map(cell))));
  if (focused < 0) return;
  const later = [...table.tBodies[0].rows].slice(Math.min(focused, rows.length - 1));
  later.map((row) => row.querySelector("button")).find((button) => button)?.focus();
}
