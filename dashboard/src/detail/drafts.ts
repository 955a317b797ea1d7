import { call, isGone } from "../api/client";
import type { Scope } from "../api/endpoints";
import type { Removal } from "../api/schema";
import type { Values } from "../forms/Fields";
import { keep, kept, keptKeys } from "../kept";
import type { Memory } from "../memories";

const nameById = (id: string) => `memory ${id}`;

/** A draft follows its memory from version to version, so that it is still there after someone else's change. */
export function draftName(memory: Memory): string {
  if ("line" in memory) return `fact ${memory.line}`;
  if ("steps" in memory) return `procedure ${memory.name}`;
  return nameById(memory.id);
}

/** Marks a draft that begins as a memory's words. */
export const copyOf = (id: string, scope: Scope): Values => ({ copyOf: JSON.stringify({ scope, params: { id } }) });

/** Such a draft would keep the words in the browser after they were forgotten elsewhere. */
export function dropCopiesOfForgotten() {
  for (const key of keptKeys()) {
    const original = kept<Values>(key)?.copyOf;
    if (original) call("GET memory", JSON.parse(original)).catch((error) => isGone(error) && keep(key, undefined));
  }
}

/** After the viewer's own removal, not even an edit of a reference text is worth keeping. */
export function dropDraftsOf(owner: string, { knowledge = [] }: Removal) {
  for (const id of knowledge) keep(owner + nameById(id), undefined);
  dropCopiesOfForgotten();
}
