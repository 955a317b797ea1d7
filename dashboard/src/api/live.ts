/** Following the server's stream of events, and reading again whatever they make stale. */

import { useQueryClient, type QueryClient } from "@tanstack/react-query";
import { useEffect, useState, useSyncExternalStore } from "react";
import { ApiError, events } from "./client";

export type Connection = "connecting" | "live" | "offline" | "store failing" | "refused";

const RECONNECT_MS = 1500;
// A search is itself logged as a retrieval, so running it again is left to the viewer.
const KEPT = ["search", "reply"];

const pause = (milliseconds: number) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Return a function that refreshes some queries. Calls during a refresh become one more refresh after it. */
function refresher(client: QueryClient, user: string, stale: (path: string) => boolean) {
  const filters = {
    queryKey: [user],
    predicate: ({ queryKey }: { queryKey: readonly unknown[] }) => stale(String(queryKey[1])),
  };
  let wanted = false;
  let running = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    while (wanted) {
      wanted = false;
      // A read that is under way may have begun before the change, so it is shown first, and then made again.
      await client.refetchQueries({ ...filters, fetchStatus: "fetching" }, { cancelRefetch: false });
      const started = performance.now();
      await client.invalidateQueries(filters);
      // Reads hold the user's lock, so a watcher of a large, busy memory leaves it free half of the time.
      await pause(Math.min(performance.now() - started, RECONNECT_MS));
    }
    running = false;
  };
}

async function follow(client: QueryClient, user: string, signal: AbortSignal, report: (state: Connection) => void) {
  const refreshMemory = refresher(client, user, (path) => !KEPT.includes(path));
  const refreshLog = refresher(client, user, (path) => path.startsWith("retrievals"));
  while (!signal.aborted) {
    try {
      for await (const { name } of events("events", { params: { user }, signal })) {
        report(name === "error" ? "store failing" : "live");
        if (name === "status") void refreshMemory();
        if (name === "retrieval") void refreshLog();
      }
    } catch (error) {
      if (error instanceof ApiError && error.status >= 400 && error.status < 500) return report("refused");
      if (!signal.aborted) report("offline");
    }
    await pause(RECONNECT_MS);
  }
}

function onVisibility(listener: () => void) {
  document.addEventListener("visibilitychange", listener);
  return () => document.removeEventListener("visibilitychange", listener);
}

export function useLive(user: string): Connection {
  const client = useQueryClient();
  const [state, setState] = useState<Connection>("connecting");
  // A browser opens only six connections to a server, so hidden tabs give theirs up.
  const hidden = useSyncExternalStore(onVisibility, () => document.hidden);
  useEffect(() => {
    if (hidden) return;
    const abort = new AbortController();
    void follow(client, user, abort.signal, setState);
    return () => abort.abort();
  }, [client, user, hidden]);
  return state;
}
