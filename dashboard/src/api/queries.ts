/** Reads and writes of the chosen user's memory. Every cache key starts with the user, then the route. */

import { keepPreviousData, useMutation, useQuery, useQueryClient } from "@tanstack/react-query";
import { createContext, use, useState } from "react";
import { call, type Params } from "./client";
import type { Me, Page } from "./types";

export const Viewing = createContext<{ user: string; me: Me } | null>(null);
export const useViewing = () => use(Viewing)!;

export function useRead<T>(path: string, params: Params = {}) {
  const { user } = useViewing();
  return useQuery({
    queryKey: [user, path, params],
    queryFn: ({ signal }) => call<T>(path, { params: { user, ...params }, signal }),
    placeholderData: keepPreviousData,
  });
}

/** One page at a time, so that the document stays small however much is stored. */
export function usePages<T>(path: string, params: Params, limit: number) {
  const filter = JSON.stringify(params);
  const [trail, setTrail] = useState({ filter, cursors: [] as (string | number)[] });
  const cursors = trail.filter === filter ? trail.cursors : [];
  const cursorName = path === "messages" ? "before" : "offset";
  const query = useRead<Page<T, string | number>>(path, { ...params, limit, [cursorName]: cursors.at(-1) });
  const next = query.data?.next;
  const move = (to: typeof cursors) => setTrail({ filter, cursors: to });
  return {
    query,
    start: cursors.length * limit,
    back: cursors.length ? () => move(cursors.slice(0, -1)) : undefined,
    forward: next == null ? undefined : () => query.isPlaceholderData || move([...cursors, next]),
  };
}

export type Pages<T> = ReturnType<typeof usePages<T>>;

interface Write {
  path: string;
  method?: "POST" | "DELETE";
  params?: Params;
  body?: unknown;
}

/** A change, after which everything on show is read again. A failed one may have stored a part, so then too. */
export function useWrite<T>(onDone?: (result: T) => void) {
  const { user } = useViewing();
  const client = useQueryClient();
  return useMutation({
    mutationFn: ({ path, method = "POST", params, body }: Write) =>
      call<T>(path, { method, params: { user, ...params }, body }),
    onSuccess: (result) => onDone?.(result),
    onSettled: (_result, _error, { method }) => {
      if (method === "DELETE") void client.resetQueries({ queryKey: [user, "reply"] });
      void client.invalidateQueries({ queryKey: [user] });
    },
  });
}
