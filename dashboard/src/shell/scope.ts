/** Whose memory the address names, and the address of a memory. */

import type { Scope } from "../api/endpoints";
import type { CallerInfo } from "../api/schema";
import type { Route } from "../route";

function namesIn(json: string | undefined): string[] | undefined {
  try {
    return JSON.parse(json!).map(String);
  } catch {
    return undefined;
  }
}

/** A user's token always opens its own memory, whatever an earlier token left in the address. */
export function scopeOf({ user, memory, agent, with: shared }: Route, me: CallerInfo): Scope | null {
  if (me.user !== null)
    return { user: me.user, agent: me.agent ?? (user === me.user ? agent : undefined), shared: me.shared };
  if (memory) return { shared_memory: memory };
  return user ? { user, agent, shared: namesIn(shared) } : null;
}

export const routeOf = ({ user, shared_memory, agent, shared }: Scope): Route => ({
  user: user ?? undefined,
  memory: shared_memory ?? undefined,
  agent: agent ?? undefined,
  with: shared?.length ? JSON.stringify(shared) : undefined,
});
