// Calls to the daemon. Paths are relative, so the console also works under a reverse proxy's prefix.

import { sentence } from "./dom.js";

const PROOF = "spamd-proof";
const PATIENCE_MS = 60_000;

// Fires "signed-out" when the session ends, and "marked" when a message's mark changes.
export const events = new EventTarget();

export const hasSession = () => localStorage.getItem(PROOF) !== null;

export async function signIn(token) {
  localStorage.setItem(PROOF, (await send("console/sign-in", {}, token)).proof);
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
    if (isCurrent && (error.status === 401 || error.status === 403)) {
      localStorage.removeItem(PROOF);
      events.dispatchEvent(new Event("signed-out"));
    }
    throw error;
  }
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
    throw new Error("spamd is not answering. Check that it is running.");
  }
  if (response.ok) return answer;
  const reason = sentence(answer.error ?? `the answer was ${response.status}`);
  throw Object.assign(new Error(reason), { status: response.status });
}
