/** What the viewer has typed and not yet stored. It outlasts any change of view, and a reload of the tab. */

import { useSyncExternalStore } from "react";
import { useViewing } from "./api/viewing";
import { signal } from "./signal";

const PREFIX = `agent-memory.kept:${location.pathname}:`;
const changed = signal();
const values = new Map<string, unknown>(
  Object.entries<string>({ ...sessionStorage })
    .filter(([key]) => key.startsWith(PREFIX))
    .map(([key, json]) => [key.slice(PREFIX.length), JSON.parse(json)]),
);

export const kept = <T>(key: string) => values.get(key) as T | undefined;

export function keep(key: string, value: unknown) {
  sessionStorage.removeItem(PREFIX + key);
  if (value === undefined) values.delete(key);
  else {
    values.set(key, value);
    try {
      sessionStorage.setItem(PREFIX + key, JSON.stringify(value));
    } catch {
      // Text past the browser's quota is still kept until the tab is reloaded.
    }
  }
  changed.notify();
}

export const keptKeys = () => [...values.keys()];

export function dropAll(start = "") {
  for (const key of keptKeys()) if (key.startsWith(start)) keep(key, undefined);
}

export const useKept = <T>(key: string) => useSyncExternalStore(changed.subscribe, () => kept<T>(key));

/** A draft that belongs to the memory on show. The third value reads it as it is later, such as after a request. */
export function useDraft<T>(name: string) {
  const key = useViewing().owner + name;
  return [useKept<T>(key), (value: T | undefined) => keep(key, value), () => kept<T>(key)] as const;
}
