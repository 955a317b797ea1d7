/** Where the viewer is. It is kept in the URL's fragment, which carries any string and reaches no server. */

import { useSyncExternalStore } from "react";
import { signIn } from "./api/token";
import { signal } from "./signal";

/** What stays as the viewer moves between views. `memory` names a shared one, and `with` is a JSON list of those. */
type Frame = "user" | "memory" | "agent" | "with" | "chat";
type Place = "view" | "tab" | "page" | "q" | "session" | "message" | "at" | "before" | "after" | "entity" | "key";
type Filter = "state" | "day" | "budget" | "where" | "kind" | "role" | "topic" | "since" | "until";
/** `open` is the id of a memory, `from` the shared memory that has it, and `given` the id of a reply. */
type Panel = "open" | "from" | "given" | "subpage";

export type Route = { [Field in Frame | Place | Filter | Panel]?: string };

export const NO_PANEL = { open: undefined, from: undefined, given: undefined, subpage: undefined };

const parse = (): Route & { token?: string } => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const changed = signal();
let current: Route = {};
/** How many entries of the history the open panel has taken, or 0 if the viewer arrived with it open. */
let depth = 0;
let closing = false;

export function href(route: Route): string {
  return `#${new URLSearchParams(Object.entries(route).filter(([, value]) => value))}`;
}

export const frameOf = ({ user, memory, agent, with: shared, chat }: Route): Route => ({
  user,
  memory,
  agent,
  with: shared,
  chat,
});

export function visit(route: Route, { replace = false } = {}) {
  if (replace) history.replaceState(history.state, "", href(route));
  else if (href(route) !== href(current)) history.pushState(null, "", href(route));
  arrive();
}

/** Change a part of the route. */
export const go = (change: Route, options?: { replace?: boolean }) => visit({ ...current, ...change }, options);

/** Go back to where the panel was opened, so that Back then leaves the view. */
export function closePanel() {
  if (closing) return;
  if (!depth) return go(NO_PANEL, { replace: true });
  closing = true;
  history.go(-depth);
}

const hasPanel = (route: Route) => Boolean(route.open || route.given);

function depthAt(next: Route): number {
  const isSameView = href({ ...NO_PANEL, ...next, ...NO_PANEL }) === href({ ...NO_PANEL, ...current, ...NO_PANEL });
  if (!hasPanel(next) || !isSameView) return 0;
  return hasPanel(current) ? depth && depth + 1 : 1;
}

/** Take the token out of a printed link too, so that it is not bookmarked or seen on a shared screen. */
function arrive() {
  const { token, ...next } = parse();
  if (history.state === null || token !== undefined) {
    history.replaceState({ depth: token === undefined ? depthAt(next) : 0 }, "", href(next));
  }
  if (href(next) !== href(current)) current = next;
  [depth, closing] = [history.state.depth, false];
  if (token !== undefined) signIn(token);
  changed.notify();
}

export function startRouting() {
  history.replaceState(history.state ?? { depth: 0 }, "");
  arrive();
  addEventListener("popstate", arrive);
}

export const useRoute = () => useSyncExternalStore(changed.subscribe, () => current);
