// Calls to the daemon. Paths are relative, so the console also works under a reverse proxy's prefix.

import { sentence } from "./dom.js";
import { changeScope } from "./scope.js";

// One proxy may serve several daemons, each under its own path.
const PROOF = `spamd-proof ${location.pathname}`;
const PATIENCE_MS = 60_000;

const NOT_ANSWERING = "spamd is not answering. Check that it is running.";
// The daemon words these for a program. Its other errors are shown as they come.
const IN_PLAIN_WORDS = {
  401: "The session has ended. Sign in again.",
  408: "The upload was too slow. Try again.",
  413: "This is larger than the biggest message that spamd accepts.",
  500: "Something went wrong in spamd. Its log has the details.",
  503: "spamd is busy or cannot reach its store or journal just now.",
};

// Fires "signed-out", "marked", "mark-for-chosen", "overview" at each poll, "failed" when a call fails for a
// cause that may pass, and "recovered" when it has.
export const events = new EventTarget();

export const announce = (name, detail) => events.dispatchEvent(new CustomEvent(name, { detail }));

export const hasSession = () => localStorage.getItem(PROOF) !== null;

// Says whether the page must be loaded again.
export async function signIn(token) {
  const answer = await send("console/sign-in", {}, token).catch((error) => {
    throw [401, 413].includes(error.status) ? new Error("That is not this daemon's token.") : error;
  });
  localStorage.setItem(PROOF, answer.proof);
  return changeScope(answer.domain);
}

export async function signOut() {
  // The cookie is useless without the proof, so signing out also works while the daemon is away.
  const told = send("console/sign-out", {}, "").catch(() => {});
  localStorage.removeItem(PROOF);
  await told;
}

// A GET, or a POST if there is a body. A failure's message is fit to show.
export async function call(path, query = {}, body = undefined) {
  const proof = localStorage.getItem(PROOF);
  try {
    return await send(path, query, body);
  } catch (error) {
    // A late refusal of an earlier session says nothing about the one that has begun since.
    const isCurrent = [proof, null].includes(localStorage.getItem(PROOF));
    if (isCurrent && (error.status === 401 || (error.status === 403 && !error.isOutOfScope))) {
      localStorage.removeItem(PROOF);
      announce("signed-out");
    }
    if (error.passes) announce("failed");
    throw error;
  }
}

// A call that changes something. Only a refusal says that nothing changed: a lost answer leaves it unknown.
export function save(path, query, body = "") {
  return call(path, query, body).catch((error) => {
    throw Object.assign(error, { mayBeSaved: !(error.status < 500) });
  });
}

async function send(path, query, body) {
  const given = Object.entries(query).filter(([, value]) => value);
  let response, answer;
  try {
    response = await fetch(given.length ? `${path}?${new URLSearchParams(given)}` : path, {
      method: body === undefined ? "GET" : "POST",
      headers: { "X-CSRF-Token": localStorage.getItem(PROOF) ?? "" },
      body,
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    answer = await response.json();
  } catch {
    // A proxy's own page of error is not JSON.
    if (!(response?.status >= 400 && response.status < 500)) {
      throw Object.assign(new Error(NOT_ANSWERING), { passes: true });
    }
  }
  if (response.ok) return answer;
  const { status } = response;
  const reason = IN_PLAIN_WORDS[status] ?? sentence(answer?.error ?? `the request was refused (${status})`);
  const isOutOfScope = response.headers.get("WWW-Authenticate")?.includes("insufficient_scope");
  throw Object.assign(new Error(reason), { status, isOutOfScope, passes: status === 409 || status >= 500 });
}
