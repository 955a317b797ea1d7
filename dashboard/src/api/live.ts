/** Following the server's stream of events, and reading again whatever they make stale. */

import { useQueries, useQueryClient, type QueryClient } from "@tanstack/react-query";
import { useEffect, useState, useSyncExternalStore } from "react";
import { discardAllOf } from "../chat/turns";
import { dropCopiesOfForgotten } from "../detail/drafts";
import { dropAll } from "../kept";
import { ApiError, call, events } from "./client";
import type { Scope } from "./endpoints";
import { SHARED_POLL_MS } from "./queries";
import { ownerOf, useViewing } from "./viewing";

export type Connection = "connecting" | "live" | "offline" | "store failing" | "refused";

const RECONNECT_MS = 1500;

const pause = (milliseconds: number) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Return a function that refreshes some queries. Calls during a refresh become one more refresh after it. */
function refresher(client: QueryClient, owner: string, stale: (endpoint: string) => boolean) {
  const filters = {
    queryKey: [owner],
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

async function follow(client: QueryClient, scope: Scope, signal: AbortSignal, report: (state: Connection) => void) {
  const refreshMemory = refresher(client, ownerOf(scope), () => true);
  const refreshLog = refresher(client, ownerOf(scope), (endpoint) => endpoint.startsWith("GET retrievals"));
  while (!signal.aborted) {
    try {
      for await (const { name, data } of events("GET events", { scope, signal })) {
        report(name === "error" ? "store failing" : "live");
        if (name === "status") {
          void refreshMemory();
          dropCopiesOfForgotten();
        }
        if (name === "removed" && (data as { erased: boolean }).erased) {
          dropAll(ownerOf(scope));
          discardAllOf(ownerOf(scope));
        }
        if (name === "retrieval") void refreshLog();
      }
    } catch (error) {
      if (error instanceof ApiError && [400, 401, 403, 422].includes(error.status)) return report("refused");
      if (!signal.aborted) report("offline");
    }
    await pause(RECONNECT_MS);
  }
}

function onVisibility(listener: () => void) {
  document.addEventListener("visibilitychange", listener);
  return () => document.removeEventListener("visibilitychange", listener);
}

export function useLive(): Connection {
  const { scope } = useViewing();
  const client = useQueryClient();
  const [state, setState] = useState<Connection>("connecting");
  // A browser opens only six connections to a server, so hidden tabs give theirs up.
  const hidden = useSyncExternalStore(onVisibility, () => document.hidden);
  const sharedRevisions = useSharedRevisions();
  useEffect(() => {
    if (hidden) return;
    const abort = new AbortController();
    void follow(client, scope, abort.signal, setState);
    return () => abort.abort();
  }, [client, scope, hidden, sharedRevisions]); // A new stream begins with a status, which refreshes everything.
  return state;
}

/** Changes when any of the shared memories that are recalled with the user's does. */
function useSharedRevisions() {
  const { scope, isMain } = useViewing();
  const queries = (isMain ? (scope.shared ?? []) : []).map((name) => ({
    queryKey: [null, "revision", name],
    queryFn: () => call("GET status", { scope: { shared_memory: name } }),
    refetchInterval: SHARED_POLL_MS,
  }));
  return useQueries({ queries, combine: (found) => found.map(({ data }) => data?.revision).join() });
}
