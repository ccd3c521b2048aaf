// The session is kept in this origin's storage, which unlike a cookie no other port can read.

import { redraw } from "./dom.js";

export const session = { isRefused: false };

/** @param {string} token */
export async function signIn(token) {
  const response = await fetch("/session", { method: "POST", body: token }).catch(() => null);
  // A used token is no harm to a browser that has its session already.
  if (response?.ok) localStorage.setItem("session", await response.text());
  session.isRefused = false;
}

/** The server's own refusal, as opposed to a lost connection. */
export class Refusal extends Error {}

/**
 * @param {string} url
 * @param {RequestInit} options
 */
export async function request(url, options = {}) {
  const headers = { authorization: `Bearer ${localStorage.getItem("session")}`, "content-type": "application/json" };
  const response = await fetch(url, { ...options, headers });
  if (response.status === 401) {
    session.isRefused = true;
    redraw();
  }
  if (!response.ok) throw new Refusal(await response.text());
  return response;
}

/**
 * Passes on an answer's text as it arrives.
 * @param {string} url
 * @param {AbortSignal} signal
 * @param {(text: string) => void} take
 */
export async function stream(url, signal, take) {
  const reader = (await request(url, { signal })).body?.pipeThrough(new TextDecoderStream()).getReader();
  take("");
  for (let part = await reader?.read(); part && !part.done && !signal.aborted; part = await reader?.read()) {
    take(part.value);
  }
}
