/** The token lives in open tabs alone. Unlike a cookie, it is never sent to another port of the same host. */

import { useSyncExternalStore } from "react";
import { signal } from "../signal";

// By page, so that a user's link that staff try out does not replace their own token.
const KEY = `agent-memory.token:${location.pathname}`;
const changed = signal();

interface Held {
  token: string | null;
  /** Why the last token was let go. */
  refusal?: { reason: string; ofUser: boolean };
}

let held: Held = { token: sessionStorage.getItem(KEY) };

function hold(next: Held) {
  if (next.token) sessionStorage.setItem(KEY, next.token);
  else sessionStorage.removeItem(KEY);
  held = next;
  changed.notify();
}

export const currentToken = () => held.token;

export const useToken = () => useSyncExternalStore(changed.subscribe, () => held);

export const dropToken = () => hold({ token: null });

export function refuseToken(reason: string) {
  hold({ token: null, refusal: { reason, ofUser: held.token?.startsWith("user.") ?? false } });
}

export function signIn(token: string) {
  if (/^[!-~]+$/.test(token)) return hold({ token });
  dropToken();
  refuseToken("That is not a token: it has spaces or unusual characters.");
}
