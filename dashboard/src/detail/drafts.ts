import type { Memory } from "../memories";

/** A draft follows its memory from version to version, so that it is still there after someone else's change. */
export function draftName(memory: Memory): string {
  if ("line" in memory) return `fact ${memory.line}`;
  if ("steps" in memory) return `procedure ${memory.name}`;
  return `memory ${memory.id}`;
}
