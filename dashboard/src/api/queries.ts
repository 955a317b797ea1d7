/** Reads and writes of the memory on show. Every cache key starts with its owner, then the endpoint. */

import { keepPreviousData, useMutation, useQuery, useQueryClient } from "@tanstack/react-query";
import { call } from "./client";
import type { Endpoint, Input, Params, Result } from "./endpoints";
import { useViewing } from "./viewing";

/** A user's stream says nothing of shared memories, and streams are scarce, so those are asked again this often. */
export const SHARED_POLL_MS = 3000;

interface ReadOptions<T> {
  enabled?: boolean;
  /** Whether a result holds text of a shared memory that is not the one on show. */
  borrows?: (result: T) => boolean;
}

export function useRead<E extends Endpoint>(endpoint: E, params?: Params<E>, options: ReadOptions<Result<E>> = {}) {
  const { enabled = true, borrows } = options;
  const { owner, scope } = useViewing();
  return useQuery<Result<E>>({
    queryKey: [owner, endpoint, params, scope],
    queryFn: ({ signal }) => call(endpoint, { scope, params, signal }),
    placeholderData: enabled ? keepPreviousData : undefined,
    refetchInterval: ({ state }) => (state.data && !state.error && borrows?.(state.data) ? SHARED_POLL_MS : false),
    enabled,
  });
}

/** A read that is about no one memory, such as the list of users. */
export function useServerRead<E extends Endpoint>(endpoint: E, params?: Params<E>, refetchInterval?: number) {
  return useQuery<Result<E>>({
    queryKey: [null, endpoint, params],
    queryFn: ({ signal }) => call(endpoint, { params, signal }),
    placeholderData: keepPreviousData,
    refetchInterval,
  });
}

/** A change, after which everything on show is read again. A failed one may have stored a part, so then too. */
export function useWrite<E extends Endpoint>(endpoint: E, onDone?: (result: Result<E>) => void) {
  const { scope } = useViewing();
  const client = useQueryClient();
  return useMutation({
    mutationFn: (input: Input<E>) => call(endpoint, { scope, ...input }),
    onSuccess: (result) => onDone?.(result),
    onSettled: () => void client.invalidateQueries(),
  });
}
