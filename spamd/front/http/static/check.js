// The box for a pasted or dropped message.

import { call, events } from "./daemon.js";
import { byId } from "./dom.js";
import { messageOf, messageRow } from "./message.js";
import { currentPage, goTo } from "./tabs.js";

const STARTS_LIKE_HEADER = /^(>?From |[!-9;-~]+[ \t]*:(?!\/\/))/;
const HEADER_OF_MAIL = /^(from|to|subject|date|received|return-path|message-id|content-type|mime-version)[ \t]*:/im;
const HTML = /^<(!doctype html|[a-z][a-z0-9]*)(\s[^>]*)?>/i;
let latestRequest = 0;
let retry = null;

// A file is sent as it is, so its bytes and therefore its id are those of the delivered message.
async function check(source, isAgain = false) {
  const [request, user] = [++latestRequest, isAgain ? checked().user : byId("check-user").value.trim()];
  retry = null;
  if (!isAgain) byId("checked").replaceChildren();
  byId("check-problem").textContent = source.size ? "" : "There is nothing to check: it is empty.";
  if (!source.size) return;
  const answer = await call("console/check", { user }, source).catch((error) => error);
  if (request !== latestRequest) return;
  if (answer instanceof Error) {
    byId("check-problem").textContent = answer.message;
    if (answer.passes) retry = () => check(source, isAgain);
    return;
  }
  const buttons = () => [...byId("checked").querySelectorAll("button")];
  const focused = buttons().indexOf(document.activeElement);
  if (answer.mark === "unknown") retry = () => check(source, true);
  byId("checked").replaceChildren(messageRow({ ...answer, user, source }, true));
  buttons()[focused]?.focus();
}

const checked = () => messageOf(byId("checked").firstChild);

// Text without headers is a body. Read as a broken header, it would count as evidence of spam.
function asMessage(text) {
  if (!text) return text;
  if (HTML.test(text)) return `Content-Type: text/html; charset=utf-8\n\n${text}`;
  if (!STARTS_LIKE_HEADER.test(text) || !HEADER_OF_MAIL.test(text.split("\n\n")[0])) return `\n${text}`;
  return text.includes("\n") ? text : `${text}\n`;
}

function checkFiles(files) {
  if (currentPage() !== "mail") goTo(0);
  if (files.length > 1) {
    byId("check-problem").textContent = 'Give one message at a time. "spamd learn" takes many.';
  } else if (files.length) {
    byId("source").value = "";
    check(files[0]);
  }
  byId("check").scrollIntoView({ block: "nearest" });
}

byId("check-form").onsubmit = (event) => {
  event.preventDefault();
  check(new Blob([asMessage(byId("source").value.trimStart())]));
};
byId("source").onkeydown = ({ key, ctrlKey, metaKey }) => {
  if (key === "Enter" && (ctrlKey || metaKey)) byId("check-form").requestSubmit();
};
byId("choose").onclick = () => byId("file").click();
byId("file").onchange = ({ target }) => {
  checkFiles([...target.files]);
  target.value = "";
};
byId("check-user").onchange = () => checked() && check(checked().source);
events.addEventListener("marked", () => checked() && check(checked().source, true));
events.addEventListener("recovered", () => retry?.());

// The whole page takes a file: one that missed the box would otherwise replace the console.
for (const name of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(name, (event) => {
    if (byId("console").hidden || !event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    byId("check").classList.toggle("awaiting", name === "dragover");
    if (name === "drop") checkFiles([...event.dataTransfer.files]);
  });
}
