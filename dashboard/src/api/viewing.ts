/** Whose memory is on show. */

import { createContext, use } from "react";
import type { Scope } from "./endpoints";
import type { CallerInfo } from "./schema";

export function viewingOf(me: CallerInfo, scope: Scope) {
  const isShared = scope.shared_memory != null;
  return {
    me,
    scope,
    isShared,
    isMain: me.user === null,
    canWrite: me.user === null || !isShared,
    name: (scope.shared_memory ?? scope.user)!,
    owner: ownerOf(scope),
  };
}

/** Names a user or a shared memory, at the start of the keys of all that is cached or kept for it. */
export const ownerOf = ({ user, shared_memory }: Scope) => JSON.stringify({ user, shared_memory });

export const Viewing = createContext<ReturnType<typeof viewingOf> | null>(null);
export const useViewing = () => use(Viewing)!;
