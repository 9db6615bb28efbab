// Builds the page from text nodes only, so nothing in a message can become markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter((child) => child));
  return node;
}

export const count = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;

export const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;

export const clock = (date) => date.toLocaleTimeString([], { hour: "numeric", minute: "2-digit" });

export const day = (date) => date.toLocaleDateString([], { day: "numeric", month: "short" });
