/** The token lives in this tab alone. Unlike a cookie, it is never sent to another port of the same host. */

import { useSyncExternalStore } from "react";

const KEY = "agent-memory.token";
const listeners = new Set<() => void>();

/** `refusal` says why the last token was let go. */
let held: { token: string | null; refusal?: string } = { token: sessionStorage.getItem(KEY) };

export const currentToken = () => held.token;

export function setToken(token: string | null, refusal?: string) {
  if (token) sessionStorage.setItem(KEY, token);
  else sessionStorage.removeItem(KEY);
  held = { token, refusal };
  listeners.forEach((listener) => listener());
}

export function signIn(token: string) {
  if (/^[!-~]+$/.test(token)) setToken(token);
  else setToken(null, "That is not a token: it has spaces or unusual characters.");
}

function subscribe(listener: () => void) {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export const useToken = () => useSyncExternalStore(subscribe, () => held);
