/** Where the viewer is. It is kept in the URL's fragment, which carries any string and reaches no server. */

import { useMemo, useSyncExternalStore } from "react";
import { signIn } from "./api/token";

export interface Route {
  user?: string;
  view?: string;
  tab?: string;
  entity?: string;
  /** The id of the memory whose details are open. */
  open?: string;
}

const parse = (hash: string) => Object.fromEntries(new URLSearchParams(hash.slice(1)));

export function href(route: Route): string {
  return `#${new URLSearchParams(Object.entries(route).filter(([, value]) => value))}`;
}

/** Change a part of the route. */
export function go(change: Route, { replace = false } = {}) {
  const to = href({ ...parse(location.hash), ...change });
  if (replace) location.replace(to);
  else location.assign(to);
}

/** Take the token out of a printed link, so that it is not bookmarked or seen on a shared screen. */
export function adoptToken() {
  const { token, ...route } = parse(location.hash);
  if (token === undefined) return;
  history.replaceState(null, "", href(route));
  signIn(token);
}

function subscribe(listener: () => void) {
  addEventListener("hashchange", listener);
  return () => removeEventListener("hashchange", listener);
}

export function useRoute(): Route {
  const hash = useSyncExternalStore(subscribe, () => location.hash);
  return useMemo(() => parse(hash), [hash]);
}
